"""Write runs through MLflow's client, which works for every kind of store."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote, urlparse

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag


class Writer:
    """What is written is certain to be in the store only after `flush`."""

    def __init__(self, client: MlflowClient, experiment: str) -> None:
        self.client, self.experiment = client, experiment

    def create(self, name: str, start: int, tags: Mapping[str, str]) -> tuple[str, Path | None]:
        """The run's id, and its artifacts' folder if that is on this machine."""
        info = self.client.create_run(self.experiment, start, dict(tags), name).info
        return info.run_id, local_folder(info.artifact_uri)

    def set_tags(self, run_id: str, tags: Mapping[str, str]) -> None:
        self.client.log_batch(run_id, tags=[RunTag(key, value) for key, value in tags.items()])

    def log(self, run_id: str, metrics: Sequence[Metric], params: Sequence[Param]) -> None:
        self.client.log_batch(run_id, metrics, params)

    def log_datasets(self, run_id: str, datasets: Sequence[Dataset]) -> None:
        self.client.log_inputs(run_id, [DatasetInput(dataset) for dataset in datasets])

    def terminate(self, run_id: str, status: str, end: int) -> None:
        self.client.set_terminated(run_id, status, end)

    def flush(self) -> None:
        """The client holds nothing back."""


def local_folder(artifact_uri: str) -> Path | None:
    place = urlparse(artifact_uri)
    return Path(unquote(place.path)) if place.scheme == "file" else None

import os

import pytest

from biaslab import _progress

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A developer's own tracking server must never receive test runs.
os.environ.pop("MLFLOW_TRACKING_URI", None)
# Nor may Slurm's commands, which Snakemake calls as it starts, look for a cluster.
os.environ["SLURM_CONF"] = os.devnull
# The tests start hundreds of processes, which should not each compile the source.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since some tests mostly wait, as for Slurm's queue."""
    return (os.cpu_count() or 1) + 1


def pytest_collection_modifyitems(items):
    """The long files first, so that the short ones fill the gaps at the end."""
    items.sort(key=lambda item: "workflow" not in item.nodeid.partition("::")[0])


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("BIASLAB_TEST_SLOW"):
        pytest.skip("takes minutes; BIASLAB_TEST_SLOW=1 runs it")
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture
def curves(monkeypatch):
    monkeypatch.setattr(_progress, "_SHORTEST_GAP", 0)
    monkeypatch.setattr(_progress, "_GAP_SHARE", 0)
    found = {}
    with _progress.listening(lambda name, *point: found.setdefault(name, []).append(point)):
        yield found

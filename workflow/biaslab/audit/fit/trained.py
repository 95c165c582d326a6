"""Read back what the train stage stored."""

import json

from safetensors.numpy import load_file

from biaslab._errors import UserError
from biaslab.audit.model.encoders import State
from biaslab.audit.model.scorer import Scorer
from biaslab.pipeline.task import Task


def load_encoder(task: Task) -> State:
    return json.loads((task.inputs["models"].folder / "encoder.json").read_bytes())


def load_scorer(task: Task, method: str) -> Scorer:
    return Scorer.from_arrays(load_file(task.inputs["models"].folder / f"{method}.safetensors"))


def returned_method(task: Task) -> str:
    """The one that the user asked for, or else the one that validation chose."""
    notes = task.inputs["models"].notes
    method = task.params["method"] or notes["chosen"]
    if method not in notes["methods"]:
        raise UserError(
            f"{method} does not suit these rows: trees need larger groups or fewer classes, "
            "contrast needs more features than the smallest group has rows, and a blind method "
            "needs a group column among the inputs. Choose from "
            f"{', '.join(notes['methods'])}."
        )
    return method

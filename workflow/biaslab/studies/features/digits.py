"""A stored data set, as the digits that ColoredMNIST is made from."""

from biaslab._errors import UserError
from biaslab.data._inputs import ImageArray
from biaslab.data.synthetic.coloured import Digits
from biaslab.pipeline.task import Task
from biaslab.studies.shared.corpora.stored import load_examples


def stored_digits(task: Task) -> dict[str, Digits]:
    found = {}
    for split in ("train", "val", "test"):
        rows = load_examples(task, split, "digits")
        if not isinstance(rows.inputs, ImageArray) or rows.inputs.pixels.shape[1:] != (28, 28):
            raise UserError(
                f"features.digits: {task.inputs['digits'].record['spec']['name']} does not hold "
                "grey images of 28 × 28 pixels. Use bundled, mnist or fashion_mnist."
            )
        found[split] = (rows.inputs.pixels, rows.y)
    return found

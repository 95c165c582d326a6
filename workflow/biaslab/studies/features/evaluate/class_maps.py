"""Where in a few test images the last stage of a feature learner finds its prediction."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from biaslab._errors import UserError
from biaslab.metrics._grad_cam import grad_cam
from biaslab.metrics.saliency import input_saliency
from biaslab.models._logits import predict
from biaslab.models.classifier import Classifier
from biaslab.models.pretrained.backbone import Backbone, backbone_inputs
from biaslab.pipeline.task import Task
from biaslab.studies.features.evaluate.saliency import last_stage
from biaslab.studies.shared.backbones.stored import open_backbone
from biaslab.studies.shared.corpora.stored import load_examples

_EXAMPLES = 6


def class_maps(task: Task) -> None:
    model = last_stage(task, task.function("source")(task).model(task.seed))
    if not isinstance(model.featurizer, Backbone):
        model = Classifier(open_backbone(task), model)
    assert isinstance(model.featurizer, Backbone)
    test = load_examples(task, "test")
    rows = _spread_over(test.y if test.groups is None or test.groups.ndim > 1 else test.groups)
    x = backbone_inputs(model.featurizer, test.inputs).batch(rows).to(task.device)
    try:
        kind, maps = "Grad-CAM", grad_cam(model.featurizer, model.head, x)
    except UserError:  # A transformer has no convolutional map.
        kind, maps = "The size of the input gradient", input_saliency(model, x).abs().sum(1).cpu()
        maps /= maps.amax((1, 2), keepdim=True).clamp(min=torch.finfo(maps.dtype).tiny)
    with torch.no_grad():
        predicted = predict(model(x)).tolist()
    classes: Sequence[Any] = task.inputs["data"].notes["classes"]
    task.save_table(
        "examples",
        [
            {"row": int(row), "label": classes[test.y[row]], "prediction": classes[answer]}
            for row, answer in zip(rows, predicted, strict=True)
        ],
    )
    images = (255 * x).round().byte().permute(0, 2, 3, 1).cpu().numpy()
    np.savez_compressed(task.folder / "maps.npz", images=images, maps=maps.numpy())
    task.notes["kind"] = kind


def _spread_over(groups: np.ndarray) -> np.ndarray:
    """Rows at even steps through the groups, so that none is picked for its looks."""
    order = np.argsort(groups, kind="stable")
    return order[np.unique((np.arange(_EXAMPLES) + 0.5) * len(order) // _EXAMPLES).astype(int)]

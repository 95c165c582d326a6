"""ResNet-50's features of 32 images, with decoding left out. A step is one such batch."""

import copy
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from benchmarks.case import Case, Side, Unavailable, require_same
from biaslab._errors import UserError

MODEL, BATCH_SIZE = "microsoft/resnet-50", 32


def ours(encoder: Any, images: list[Any], steps: int) -> np.ndarray:
    """What the extract stage does with each batch."""
    from biaslab.models import backbone_inputs

    source, rows = backbone_inputs(encoder.backbone, images), np.arange(len(images))
    return np.concatenate([encoder(source.batch(rows)).cpu().numpy() for _ in range(steps)])


@torch.no_grad()
def baseline(model: Any, processor: Any, images: list[Any], steps: int) -> np.ndarray:
    batches = (processor(images, return_tensors="pt").to(model.device) for _ in range(steps))
    return np.concatenate([model(**x).pooler_output.flatten(1).cpu().numpy() for x in batches])


def case(device: str) -> Case:
    if find_spec("transformers") is None:
        raise Unavailable("It needs transformers: pip install 'transformers>=5,<6'.")
    from biaslab.models.pretrained.checkpoint import hub_folder

    try:
        return case_for(hub_folder(MODEL), device)
    except UserError:
        print(f"{MODEL} is not available, so feature_extraction takes random weights.")
    with TemporaryDirectory() as folder:
        _write_random_model(folder)
        return case_for(Path(folder), device)


def case_for(folder: Path, device: str) -> Case:
    from PIL import Image
    from transformers import AutoImageProcessor, AutoModel

    from biaslab.models import load_backbone
    from biaslab.models.pretrained.frozen import FrozenEncoder
    from biaslab.models.pretrained.loading import quietly

    pixels = np.random.default_rng(0).integers(256, size=(BATCH_SIZE, 15, 20, 3), dtype=np.uint8)
    images = [Image.fromarray(each).resize((320, 240)) for each in pixels]
    with quietly(MODEL):
        # A copy, because loaded weights may still be mapped from their file.
        model = copy.deepcopy(AutoModel.from_pretrained(folder)).eval().to(device)
        processor = AutoImageProcessor.from_pretrained(folder, backend="pil")
    steps = 1 if device == "cpu" else 10
    mine = Side(partial(ours, FrozenEncoder(load_backbone(folder), device), images), steps)
    theirs = Side(partial(baseline, model, processor, images), steps)

    def check() -> None:
        require_same(mine.run(1), theirs.run(1), 1e-4)

    return Case("feature_extraction", mine, theirs, check, target=1.3, rounds=3, device=device)


def _write_random_model(folder: str) -> None:
    from transformers import ResNetConfig, ResNetModel

    from biaslab.models.pretrained.loading import quietly

    with quietly(MODEL):
        torch.manual_seed(0)
        model = ResNetModel(ResNetConfig())  # The default is ResNet-50.
        for name, weight in model.named_parameters():
            if name.endswith("normalization.weight"):
                torch.nn.init.uniform_(weight, 0.4, 0.8)  # Keeps features near a trained size.
        model.save_pretrained(folder)
    settings = '{"image_processor_type": "ConvNextImageProcessor", "size": 224, "crop_pct": 0.875}'
    Path(folder, "preprocessor_config.json").write_text(settings)

"""Turn a Pillow image into the pixels that a model takes, for evaluation or for training."""

import copy
import math
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

_SMALLEST_AREA = 0.7
_WIDEST_RATIO = 4 / 3
_AS_BYTES = {"do_rescale": False, "do_normalize": False}


class ImageViews:
    """The resizing and cropping of a transformers image processor, scaled to `side` pixels.

    Views are 3 × h × w bytes, so that noise and overlays can use them before any normalisation.
    """

    def __init__(self, processor: Any, side: int | None, crop: bool = True) -> None:
        self._crop = crop
        self._processor = copy.deepcopy(processor)
        if self._shape_of(64, 48) != self._shape_of(48, 64):
            # It keeps each image's proportions, but a batch needs one shape.
            edge = min(self._shape_of(64, 48))
            self._processor.do_center_crop = True
            self._processor.crop_size = {"height": edge, "width": edge}
        own = min(self._shape_of(64, 48))
        self.resized = side not in (None, own)
        if side and self.resized:
            for name in ("size", "crop_size"):
                if lengths := getattr(self._processor, name, None):
                    scaled = {k: round(v * side / own) for k, v in dict(lengths).items() if v}
                    setattr(self._processor, name, scaled)
        self.shape = self._shape_of(64, 48)

    def evaluation(self, image: Image.Image) -> np.ndarray:
        if self._crop:
            return self._process(image, **_AS_BYTES)
        return self._as_it_is(image.resize(self.shape[::-1], Image.Resampling.BILINEAR))

    def training(self, image: Image.Image, rng: np.random.Generator) -> np.ndarray:
        """A crop of 70% to 100% of the area, stretched by up to 4/3, and mirrored half the time."""
        area = rng.uniform(_SMALLEST_AREA, 1)
        widest = min(math.log(_WIDEST_RATIO), -math.log(area))
        ratio = math.exp(rng.uniform(-widest, widest))
        width = image.width * min(math.sqrt(area * ratio), 1)
        height = image.height * min(math.sqrt(area / ratio), 1)
        left, top = rng.uniform(0, image.width - width), rng.uniform(0, image.height - height)
        box = (left, top, min(left + width, image.width), min(top + height, image.height))
        view = image.resize(self.shape[::-1], Image.Resampling.BILINEAR, box)
        if rng.random() < 0.5:
            view = view.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        return self._as_it_is(view)

    def normalisation(self) -> tuple[Tensor, Tensor]:
        """The scale and shift of each channel, read off what becomes of black and of white."""
        row, column = (length // 2 for length in self.shape)
        black, white = (
            torch.tensor(self._process(Image.new("RGB", (64, 64), colour))[:, row, column]).float()
            for colour in ("black", "white")
        )
        return (white - black).view(3, 1, 1), black.view(3, 1, 1)

    def _shape_of(self, width: int, height: int) -> tuple[int, int]:
        _, rows, columns = self._process(Image.new("RGB", (width, height)), **_AS_BYTES).shape
        return rows, columns

    def _as_it_is(self, image: Image.Image) -> np.ndarray:
        return self._process(image, do_resize=False, do_center_crop=False, **_AS_BYTES)

    def _process(self, image: Image.Image, **options: bool) -> np.ndarray:
        return np.asarray(self._processor(image, **options)["pixel_values"][0])

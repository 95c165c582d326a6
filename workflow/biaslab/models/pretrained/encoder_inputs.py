"""Images and texts as row sources: `len`, and `batch(index, seed=None)`, a tensor on the CPU."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from biaslab._errors import UserError
from biaslab._streams import stream
from biaslab.models.pretrained.image_views import ImageViews


@dataclass(frozen=True)
class ImageRows:
    """Batches are n × 3 × h × w, from 0 to 1. With no `views`, images keep their own pixels."""

    items: Sequence[Any]
    views: ImageViews | None
    augment: bool = False

    def __len__(self) -> int:
        return len(self.items)

    def batch(self, index: np.ndarray, seed: int | None = None) -> Tensor:
        rows = [int(row) for row in index]
        # Pillow decodes outside the interpreter's lock, so a job's threads all help.
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            views = list(pool.map(lambda row: self._view(row, seed), rows))
        if len({view.shape for view in views}) > 1:
            raise UserError("The images differ in size, so raw pixels will not do. Set a backbone.")
        return torch.from_numpy(np.ascontiguousarray(np.stack(views), np.float32)).div_(255)

    def _view(self, row: int, seed: int | None) -> np.ndarray:
        image = self._read(row)
        if self.views is None:
            return np.asarray(image).transpose(2, 0, 1)
        if self.augment and seed is not None:
            return self.views.training(image, stream(seed, f"view of row {row}"))
        return self.views.evaluation(image)

    def _read(self, row: int) -> Image.Image:
        image = None
        try:
            image = self.items[row]
            if isinstance(image, Image.Image):
                if image.mode[0] in "IF":
                    raise OSError("it has more than 8 bits, and Pillow would clip them")
                return image.convert("RGB")
        except OSError as error:
            name = getattr(image, "filename", "") or f"in row {row}"
            raise UserError(
                f"The image {name} cannot be read: {error}. Replace it, or leave it out."
            ) from None
        raise UserError(
            f"The backbone takes Pillow images, but row {row} is a {type(image).__name__}. "
            "For texts, use a text encoder such as distilbert/distilbert-base-uncased."
        )


@dataclass(frozen=True)
class TextRows:
    """Batches are n × 2 × tokens: ids and mask, cut at `max_tokens` and padded to the longest."""

    items: Sequence[Any]
    tokenizer: Any
    max_tokens: Any

    def __len__(self) -> int:
        return len(self.items)

    def batch(self, index: np.ndarray, seed: int | None = None) -> Tensor:
        texts = [self._read(int(row)) for row in index]
        tokens = self.tokenizer(
            texts, padding=True, truncation=True, max_length=self.max_tokens, return_tensors="pt"
        )
        return torch.stack([tokens["input_ids"], tokens["attention_mask"]], 1)

    def _read(self, row: int) -> str:
        text = self.items[row]
        if not isinstance(text, str):
            raise UserError(
                f"The backbone takes texts, but row {row} is a {type(text).__name__}. "
                "For images, use an image encoder such as microsoft/resnet-50."
            )
        return str(text)

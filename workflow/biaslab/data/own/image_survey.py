"""Look once at every image of a set, for its copies and for how many bits it really uses."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from biaslab.data._images import FULL_WHITE, as_rgb, image_errors, open_image
from biaslab.data.splitting.copies import Copies, image_copies
from biaslab.data.splitting.related import summaries

_SIDE = 12
_THREADS = 4


@dataclass(frozen=True)
class Survey:
    """The copies, a few numbers on each image, and the white of 16-bit ones."""

    copies: Copies
    summaries: pd.DataFrame
    white: int


def survey_images(root: Path, paths: Sequence[str]) -> Survey:
    """A camera of 12 bits leaves most of 16 unused. One white for all keeps them comparable."""
    with ThreadPoolExecutor(_THREADS) as pool:
        digests, small, peaks = zip(*pool.map(lambda p: _glance(root / p), paths), strict=True)
    # A few saturated images must not turn all others black.
    peak = np.quantile([*filter(None, peaks)] or [FULL_WHITE], 0.9, method="higher")
    white = max(2 ** int(peak).bit_length() - 1, 255)
    thumbnails = np.stack(small)
    return Survey(image_copies(digests, thumbnails), summaries(thumbnails), white)


def _glance(path: Path) -> tuple[bytes, np.ndarray, float]:
    from PIL import Image

    with image_errors(path):
        image, peak = open_image(path, 8 * _SIDE), 0.0
        if isinstance(image, np.ndarray):
            peak = float(np.quantile(image, 0.999))  # A few hot pixels set no scale.
            image = as_rgb(image, max(int(peak), 1))
        image = as_rgb(image, FULL_WHITE)
    digest = hashlib.blake2b(image.tobytes() + repr(peak).encode(), digest_size=16).digest()
    small = np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR), np.float32)
    return digest, small.reshape(-1, 3), peak

"""MNIST's file format."""

import gzip
import hashlib
import math
import zlib
from pathlib import Path

import numpy as np

from biaslab._errors import UserError
from biaslab.data.published.catalogue import IDX_FILES, source


def read_mnist(
    folder: str | Path, name: str = "mnist", *, verify: bool = True
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The images (uint8, n × 28 × 28) and labels (int64) of `train` and `test`.

    `folder` holds the four files of `mnist` or `fashion_mnist`, gzipped or not. `verify` holds
    their content to the official MD5s.
    """
    if name not in ("mnist", "fashion_mnist"):
        raise ValueError(f"name must be mnist or fashion_mnist, not {name!r}.")
    files = source(name).copies[0].files
    arrays = [
        _read_idx(Path(folder) / stem, file.md5 if verify else None, name)
        for stem, file in zip(IDX_FILES, files, strict=True)
    ]
    splits = {"train": (arrays[0], arrays[1]), "test": (arrays[2], arrays[3])}
    for split, (images, labels) in splits.items():
        if labels.ndim != 1 or images.shape != (len(labels), 28, 28) or (labels > 9).any():
            raise UserError(
                f"The {split} files in {folder} are not images of 28 × 28 with one label from 0 "
                f"to 9 each: their shapes are {images.shape} and {labels.shape}. Replace them."
            )
    return {split: (images, labels.astype(np.int64)) for split, (images, labels) in splits.items()}


def _read_idx(path: Path, md5: str | None, name: str) -> np.ndarray:
    if not path.is_file():
        path = path.with_name(f"{path.name}.gz")
    try:
        content = path.read_bytes()
        # Browsers unzip a download and leave its name, so the name is not trusted.
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
    except FileNotFoundError:
        raise UserError(f"{path.parent} lacks {path.stem}. Put it, or its .gz, there.") from None
    except EOFError:
        raise UserError(f"{path} is cut off. Replace it.") from None
    except (OSError, zlib.error) as error:
        raise UserError(f"{path} cannot be read: {error}. Replace it.") from None
    start = 4 + 4 * content[3] if content.startswith(b"\0\0\x08") and len(content) > 3 else 0
    if not 0 < start <= len(content):
        what = "an HTML page" if content.lstrip().startswith(b"<") else "not an IDX file"
        raise UserError(f"{path} is {what}. Replace it.")
    shape = np.frombuffer(content[4:start], ">u4").tolist()
    if (size := len(content) - start) != math.prod(shape):
        what = "cut off" if size < math.prod(shape) else "too long"
        raise UserError(f"{path} is {what}: {size:,} of {math.prod(shape):,} values. Replace it.")
    if md5 and (found := hashlib.md5(content, usedforsecurity=False).hexdigest()) != md5:
        raise UserError(
            f"{path} has the wrong checksum for {source(name).title}: its content's MD5 is "
            f"{found}, not {md5}. Replace it, or set verify to false if you changed it on purpose."
        )
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape).copy()

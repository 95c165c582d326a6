"""The type that every data set shares."""

from dataclasses import dataclass, replace

import numpy as np

from biaslab._seeding import derive_seed

__all__ = ["Dataset", "Split"]


@dataclass(frozen=True)
class Split:
    """Inputs `x` (n × d, float32) and class numbers `y` (n, int64)."""

    x: np.ndarray
    y: np.ndarray


@dataclass(frozen=True)
class Dataset:
    """The `splits`, named train, val and test.

    simple: an orthonormal basis (d × r) of the planted simple features, where there are any.
    image_shape: (height, width), where each row is a flattened image.
    """

    splits: dict[str, Split]
    simple: np.ndarray | None = None
    image_shape: tuple[int, int] | None = None

    def rotated(self, seed: int = 0) -> "Dataset":
        """The same data after a uniformly random orthogonal map."""
        dimension = self.splits["train"].x.shape[1]
        rng = np.random.default_rng(derive_seed(seed, "rotation"))
        q, r = np.linalg.qr(rng.standard_normal((dimension, dimension)))
        rotation = (q * np.sign(np.diag(r))).astype(np.float32)
        splits = {name: replace(split, x=split.x @ rotation) for name, split in self.splits.items()}
        return Dataset(splits, None if self.simple is None else rotation.T @ self.simple)

    def shuffled(self, split: str, seed: int = 0) -> Split:
        """A split whose simple features are permuted across rows, so they say nothing of `y`."""
        if self.simple is None:
            raise ValueError("This data set has no planted simple features to shuffle.")
        rows = self.splits[split]
        rng = np.random.default_rng(derive_seed(seed, f"shuffle {split}"))
        simple = rows.x @ self.simple
        return replace(rows, x=rows.x + (rng.permutation(simple) - simple) @ self.simple.T)

"""Two noisy copies of the label: one as reliable everywhere, one that varies by environment."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from biaslab._numeric import require_counts, require_from_zero
from biaslab._streams import stream

__all__ = ["TwoBitData", "two_bit_data"]


@dataclass(frozen=True)
class TwoBitData:
    """Inputs `x` (n × 2 patches × d) and labels `y` (±1), in float64.

    Column e of `weights` (n × environments) gives each row's probability in environment e.
    """

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray


def two_bit_data(
    alpha: float = 0.25,
    betas: Sequence[float] = (0.1, 0.2),
    *,
    rows: int | None = None,
    dimension: int = 50,
    noise: float = 0.01,
    seed: int = 0,
) -> TwoBitData:
    """The first patch holds y flipped at rate `alpha`, and y flipped at one of `betas`.

    Each beta makes an environment. The second patch holds N(0, `noise`²) in the other `dimension`
    − 2 coordinates. `rows` are drawn per environment, from `seed`. With None, this is the
    population without noise: every sign pattern, in two dimensions.

    >>> data = two_bit_data(alpha=0.25, betas=(0.1, 0.2))
    >>> ((data.x[:, 0, 1] != data.y) @ data.weights).round(6).tolist()
    [0.1, 0.2]
    """
    if not len(betas):
        raise ValueError("betas must hold one flip rate per environment.")
    for rate in (alpha, *betas):
        require_from_zero(below=1, flip_rate=rate)
    if rows is None:
        y, *kept = np.array(list(product((1.0, -1.0), repeat=3))).T
        chances = [np.where(kept[1] > 0, 1 - beta, beta) for beta in betas]
        weights = np.stack(chances, 1) * np.where(kept[0] > 0, 1 - alpha, alpha)[:, None] / 2
        x = np.zeros((len(y), 2, 2))
    else:
        require_counts(rows=rows, dimension=dimension)
        require_from_zero(noise=noise)
        if dimension < 2:
            raise ValueError("dimension must be at least 2, for the two bits.")
        rng, total = stream(seed, "two bits"), rows * len(betas)
        rates = (0.5, alpha, np.repeat(betas, rows))
        y, *kept = (np.where(rng.random(total) < rate, -1.0, 1.0) for rate in rates)
        weights = np.repeat(np.eye(len(betas)), rows, axis=0) / rows
        x = np.zeros((total, 2, dimension))
        x[:, 1, 2:] = noise * rng.standard_normal((total, dimension - 2))
    x[:, 0, :2] = y[:, None] * np.stack(kept, 1)
    return TwoBitData(x, y, weights)

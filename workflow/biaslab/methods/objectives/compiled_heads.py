"""Lay a sweep out for `head_kernel`. On a CPU, torch would spend most of a step on calls."""

from collections.abc import Sequence

import numpy as np

from biaslab.methods.objectives import head_kernel as kernel
from biaslab.methods.objectives.objective import Objective
from biaslab.methods.objectives.penalties import KERNEL_WIDTH
from biaslab.methods.training.schedule import Schedule

FLAGS = {
    "erm": 0,
    "irmv1": kernel.IRMV1,
    "vrex": kernel.VREX,
    "irmx": kernel.IRMV1 | kernel.VREX,
    "ib_irm": kernel.IRMV1,  # On frozen features its variance is a constant.
    "clove": kernel.CLOVE,
    "iga": kernel.IGA,
    "fishr": kernel.FISHR,
    "group_dro": kernel.GROUP_DRO,
}


class CompiledHeads:
    """`inputs` is rows × parameters, environment by environment in runs of `sizes`."""

    def __init__(
        self,
        inputs: np.ndarray,
        y: np.ndarray,
        sizes: Sequence[int],
        start: np.ndarray,
        objectives: Sequence[Objective],
        schedule: Schedule,
    ) -> None:
        dtype, signs = inputs.dtype, (1 - 2 * y).astype(inputs.dtype)
        # A ReLU that never fires adds nothing to a product, so its weight goes last.
        is_live = inputs.any(0)
        order, live = np.argsort(~is_live, kind="stable"), int(is_live.sum())
        x = np.zeros((live + -live % kernel.UNROLLED, len(y)), dtype)
        x[:live] = inputs.T[is_live] * signs
        squares = x**2 if any(each.name == "fishr" for each in objectives) else x
        # The u under which a row is right. A logit of exactly 0 predicts class 0.
        right_below = np.finfo(dtype).smallest_subnormal * signs.clip(min=0)
        self._design = (x, squares, np.cumsum([0, *sizes], dtype=np.uint64), right_below)

        described = [(FLAGS[each.name], each.strength, each.anneal_steps) for each in objectives]
        distinct, heads = np.unique(np.array(described, float), axis=0, return_inverse=True)
        flags, strengths, anneal_steps = distinct.T.copy()
        self._objectives = (flags.astype(np.int64), strengths, anneal_steps)
        self._places = np.ix_(heads.ravel(), order.argsort())

        weights = np.zeros((len(flags), max(len(start), len(x))), dtype)
        weights[:, : len(start)] = start[order]
        moments = np.zeros((2, *weights.shape))
        self._state = (weights, moments[0], moments[1], np.zeros((len(flags), len(sizes))))
        self._space = (
            np.zeros((6, len(y)), dtype),
            np.zeros((2, len(sizes))),
            np.zeros((len(sizes) + 1, weights.shape[1]), dtype),
            np.zeros((4, max(len(y), 256)), np.int64),
        )
        self._settings = (float(schedule.learning_rate), float(schedule.l2), KERNEL_WIDTH)

    @property
    def weights(self) -> np.ndarray:
        """A copy, as objectives × parameters."""
        return self._state[0][self._places]

    def step(self, number: int) -> float:
        """Take that step, and give the heads' mean risk before it."""
        return kernel.adam_step(
            self._design, self._objectives, self._state, self._space, self._settings, number
        )

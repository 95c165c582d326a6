"""The directions of the feature space that a linear model uses, and the rows at their ends."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from biaslab._streams import stream
from biaslab.audit.fit.axes import principal_axes
from biaslab.audit.model.scorer import Scorer
from biaslab.methods.subspaces.directions import gradient_svd
from biaslab.methods.subspaces.rank import choose_rank, rank_curve
from biaslab.metrics.mixing import ConstantModelError, mixing_metrics

_AXES, _MOST_RANK = 64, 20
_MOST_SHOWN, _LEAST_SHARE = 3, 0.05
_ROWS_PER_END, _WORDS_PER_END = 6, 10
_MIXING = (
    "p_lc",
    "p_perp_lc",
    "p_pc",
    "p_perp_pc",
    "p_pc_ceiling",
    "p_lc_ratio",
    "p_perp_lc_ratio",
)


class Space:
    """The data's principal axes and the models' weights. The models are exact within their span."""

    def __init__(
        self, matrix: Any, test: np.ndarray, scorers: Mapping[str, Scorer], seed: int
    ) -> None:
        self._test, self._seed = test, seed
        axes = principal_axes(matrix[~test], _AXES, stream(seed, "axes"))
        weights = [scorer.weight - scorer.weight.mean(1)[:, None] for scorer in scorers.values()]
        self._basis = np.linalg.qr(np.hstack([axes, *weights]))[0].astype(np.float32)
        self._axes = axes.shape[1]
        self._x = torch.from_numpy(np.asarray(matrix @ self._basis, np.float32))
        self._heads = {
            name: (torch.from_numpy(self._basis.T @ weight), torch.tensor(scorer.bias).float())
            for (name, scorer), weight in zip(scorers.items(), weights, strict=True)
        }
        self._known = self._x[~test]
        self._scores = {name: _centred(self._known @ w) for name, (w, _) in self._heads.items()}

    def mixing(self, method: str) -> list[dict[str, Any]]:
        """For the model's own directions and the data's: the rank curve, and the metrics."""
        found = []
        for source, basis in (("model", self._own(method)), ("data", self._by_use(method))):
            model, basis = self._model(method), basis[:, :_MOST_RANK]
            curve = rank_curve(model, self._known, basis, seed=self._seed)
            rank = choose_rank(curve) or len(curve)
            values = self._metrics(model, basis[:, :rank])
            found.append(
                {"method": method, "source": source, "curve": curve, "rank": rank} | values
            )
        return found

    def ends(self, method: str, words: list[str] | None) -> list[dict[str, Any]]:
        """The model's own directions, and then the data's axes that carry much of its scores."""
        own, by_use = self._own(method), self._by_use(method)[:, :_MOST_SHOWN]
        found = [self._describe("model", method, d, words) for d in own.T[:_MOST_RANK]]
        axes = [self._describe("data", method, d, words) for d in by_use.T]
        return found + [axis for axis in axes if axis["shares"][method] >= _LEAST_SHARE]

    def _metrics(self, model: Any, basis: Tensor) -> dict[str, float]:
        """Empty if the model gives every test row one class, as it does a single row."""
        if self._test.sum() < 2:
            return {}
        try:
            metrics = mixing_metrics(model, self._x[self._test], basis, seed=self._seed)
        except ConstantModelError:
            return {}
        return {name: getattr(metrics, name) for name in _MIXING}

    def _describe(self, source: str, method: str, direction: Tensor, words: Any) -> dict[str, Any]:
        rows = np.flatnonzero(~self._test)
        order = rows[np.argsort((self._known @ direction).numpy(), kind="stable")]
        loadings = np.argsort(self._basis @ direction.numpy(), kind="stable")
        logits = direction @ self._heads[method][0]
        return {
            "source": source,
            "shares": {name: self._share(name, direction) for name in self._heads},
            "ends": [
                {
                    "favours": int((sign * logits).argmax()),
                    "rows": order[::-sign][:_ROWS_PER_END].tolist(),
                    "words": [words[i] for i in loadings[::-sign][:_WORDS_PER_END]]
                    if words
                    else [],
                }
                for sign in (-1, 1)
            ],
        }

    def _share(self, method: str, direction: Tensor) -> float:
        """How much of the variance of the model's scores a row's place along it explains."""
        place, scores = _centred(self._known @ direction), self._scores[method]
        total = float(place.square().sum() * scores.square().sum())
        return float((place @ scores).square().sum()) / total if total else 0.0

    def _model(self, method: str) -> Any:
        weight, bias = self._heads[method]
        return lambda x: x @ weight + bias

    def _own(self, method: str) -> Tensor:
        rank = min(self._heads[method][0].shape[1] - 1, self._x.shape[1])
        return gradient_svd(self._model(method), self._x, rank, seed=self._seed, rows=1)

    def _by_use(self, method: str) -> Tensor:
        axes = torch.eye(self._x.shape[1])[: self._axes]
        return torch.stack(sorted(axes, key=lambda axis: -self._share(method, axis)), 1)


def _centred(values: Tensor) -> Tensor:
    return values - values.mean(0)

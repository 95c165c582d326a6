"""Score held-out class scores by their worst group, and find the class offsets that help it."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax

from biaslab._streams import stream

# A smaller group has too few rows to choose between models, though it is still trained on.
FEWEST_ROWS = 5
_MOST_ROWS = 3000
# In units of the scores' spread.
_SOFTNESS = 0.09
_LARGEST_OFFSET = 0.3


class HeldOutRows:
    """Plain worst-group accuracy jumps with single rows, and is noisy in small groups. So rows
    near the boundary count in part, and the minimum is averaged over each group's sampling error.
    """

    def __init__(self, y: np.ndarray, groups: np.ndarray, seed: int) -> None:
        rng = stream(seed, "judge")
        order = rng.permutation(len(y))
        order = order[np.argsort(groups[order], kind="stable")]
        members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
        members = [rows for rows in members if len(rows) >= FEWEST_ROWS] or members
        self.rows = np.concatenate([rows[:_MOST_ROWS] for rows in members])
        self.smallest = min(map(len, members))
        self._sizes = np.array([min(len(rows), _MOST_ROWS) for rows in members])
        self._groups = np.repeat(np.arange(len(members)), self._sizes)
        self._weights = 1 / self._sizes[self._groups]
        self._y = y[self.rows]
        self._class_of = np.array([y[rows[0]] for rows in members])
        draws = rng.standard_normal((128, len(members)))
        self._noise = np.concatenate([draws, -draws])

    def spread(self, scores: np.ndarray) -> float:
        """The root mean square of the margins. All methods take the scores of `rows`."""
        return float(np.average(self._margins(scores) ** 2, weights=self._weights) ** 0.5) or 1.0

    def smoothed_accuracy(self, scores: np.ndarray) -> float:
        return float(self._sampled_accuracies(scores, self.spread(scores)).min(1).mean())

    def worst_group_accuracy(self, scores: np.ndarray) -> float:
        return float((np.bincount(self._groups, scores.argmax(1) == self._y) / self._sizes).min())

    def best_offset(self, scores: np.ndarray) -> tuple[np.ndarray, float]:
        """Raise the classes whose worst group is behind, in steps that halve on each overshoot."""
        spread, classes = self.spread(scores), scores.shape[1]
        present, starts = np.unique(self._class_of, return_index=True)
        offset, steps = np.zeros(classes), np.full(len(present), _LARGEST_OFFSET / 3 * spread)
        best, last = (offset.copy(), -np.inf), np.zeros(len(present))
        for _ in range(12):
            sampled = self._sampled_accuracies(scores + offset, spread)
            if (accuracy := float(sampled.min(1).mean())) > best[1]:
                best = offset.copy(), accuracy
            worst = np.minimum.reduceat(sampled, starts, axis=1).mean(0)
            direction = np.sign(worst.mean() - worst)
            steps[direction * last < 0] /= 2
            offset[present] += direction * steps
            offset, last = (
                offset.clip(-_LARGEST_OFFSET * spread, _LARGEST_OFFSET * spread),
                direction,
            )
        return best

    def inverse_temperature(self, scores: np.ndarray) -> float:
        """The factor that makes the scores' softmax the best probabilities for equal groups."""
        scaled, rows = scores / self.spread(scores), np.arange(len(scores))

        def loss(factor: float) -> float:
            return -float(log_softmax(factor * scaled, 1)[rows, self._y] @ self._weights)

        return minimize_scalar(loss, bounds=(0.01, 10), method="bounded").x / self.spread(scores)

    def _margins(self, scores: np.ndarray) -> np.ndarray:
        rows, others = np.arange(len(scores)), scores.copy()
        others[rows, self._y] = -np.inf
        return scores[rows, self._y] - others.max(1)

    def _sampled_accuracies(self, scores: np.ndarray, spread: float) -> np.ndarray:
        """Draws × groups of accuracies that the rows could have come from."""
        credit = expit(self._margins(scores) / (_SOFTNESS * spread))
        accuracy = np.bincount(self._groups, credit) / self._sizes
        error = np.sqrt(np.maximum(accuracy * (1 - accuracy), 0.05) / self._sizes)
        return accuracy + self._noise * error

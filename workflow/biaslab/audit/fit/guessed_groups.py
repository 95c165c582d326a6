"""Guess an attribute with XRM's twins, where the user names no group."""

import warnings

import numpy as np
import torch
from sklearn.preprocessing import StandardScaler

from biaslab._streams import stream
from biaslab.audit.fit.axes import principal_axes
from biaslab.audit.fit.candidates import balanced
from biaslab.audit.model.encoders import Design
from biaslab.data.splitting.draws import stratified_sample
from biaslab.methods.groups.xrm import train_xrm
from biaslab.methods.training.rows import LabelledRows
from biaslab.methods.training.schedule import Schedule
from biaslab.models.classifier import linear_classifier

_MOST_ROWS = 6000
_MOST_FEATURES = 128
_STEPS = 300
# Times the inverse of the rows' mean squared length.
_LEARNING_RATES = (8, 32)


def guess_groups(design: Design, y: np.ndarray, seed: int) -> np.ndarray:
    """Each row's class × whether a twin misses it."""
    rng = stream(seed, "xrm")
    x = design.linear
    if design.binned is not None:
        # The twins take to the features that vary most, and categories would vary least.
        x = StandardScaler(with_mean=False).fit_transform(x)
    x = x @ principal_axes(x, _MOST_FEATURES, rng)
    # The twins have no bias, so their boundary passes through the origin.
    x = x - np.average(x, 0, balanced(y))
    x = torch.from_numpy((x / (np.square(x).sum(1).mean() ** 0.5 or 1)).astype(np.float32))
    sample = stratified_sample(y, None, _MOST_ROWS, rng)
    # Twins that miss no row warn, and leave the classes as the groups.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        (trained,) = train_xrm(
            linear_classifier(x.shape[1], int(y.max()) + 1, seed=seed),
            LabelledRows(x[sample], y[sample]),
            LabelledRows(x, y),
            # Only the groups are kept, so the model that follows the twins takes one step.
            Schedule(steps=1, optimiser="sgd", momentum=0),
            twin_steps=_STEPS,
            twin_learning_rates=_LEARNING_RATES,
            seed=seed,
        )
    assert trained.selection_groups is not None
    return trained.selection_groups.numpy()

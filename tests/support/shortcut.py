"""Small rows with a shortcut, for the tests of the feature learning and group methods."""

import torch

from biaslab.methods import LabelledRows
from biaslab.models import mlp_classifier


def shortcut_rows(count=90, classes=2, agreement=(0.9, 0.7, 0.8), seed=0):
    """The first `classes` inputs hint at the label, and the next show the attribute plainly."""
    stream = torch.Generator().manual_seed(seed)
    y = torch.randint(classes, (count,), generator=stream)
    environment = torch.randint(len(agreement), (count,), generator=stream)
    agrees = torch.rand(count, generator=stream) < torch.tensor(agreement)[environment]
    attribute = torch.where(agrees, y, (y + 1) % classes)
    hint, plain = (torch.eye(classes, dtype=torch.float64)[each] for each in (y, attribute))
    noise = torch.randn(count, 2 * classes, generator=stream, dtype=torch.float64)
    x = torch.cat([hint + 0.7 * noise[:, :classes], 2 * plain + 0.05 * noise[:, classes:]], 1)
    return LabelledRows(x, y, environment, attribute)


def small_model(classes=2):
    return mlp_classifier(2 * classes, classes, width=6, depth=1).double()


def cross_entropy(logits, y):
    """Row by row, from torch's own losses."""
    functional = torch.nn.functional
    if logits.shape[1] > 1:
        return functional.cross_entropy(logits, y, reduction="none")
    return functional.binary_cross_entropy_with_logits(logits[:, 0], y.double(), reduction="none")


def predicted(logits):
    return logits.argmax(1) if logits.shape[1] > 1 else (logits[:, 0] > 0).long()


def flat(module):
    return torch.cat([each.detach().flatten().cpu() for each in module.parameters()])


def adam(parameters, loss, steps, learning_rate):
    optimiser = torch.optim.Adam(parameters, learning_rate)
    for step in range(steps):
        optimiser.zero_grad()
        loss(step).backward()
        optimiser.step()


def squared_norm(parameters):
    return sum(each.square().sum() for each in parameters)

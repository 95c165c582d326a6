"""The unit of Gaussian noise, shared by training and by scoring."""

from torch import Tensor

from biaslab.models._rows import Rows, mean_of, mean_row


def noise_unit(x: Rows) -> Tensor:
    """s, the root mean variance of the features. Noise levels are multiples of it."""
    if isinstance(x, Tensor):
        return x.var(0, correction=0).mean().sqrt()
    centre = mean_row(x)
    return mean_of(lambda rows: (rows - centre).square_().mean(), x).sqrt()

"""Random draws that are the same on every device, because they are all made on the CPU."""

import torch
from torch import Tensor

from biaslab._seeding import derive_seed


def generator(seed: int, purpose: str) -> torch.Generator:
    return torch.Generator().manual_seed(derive_seed(seed, purpose))


def random_pairs(rows: int, pairs: int, seed: int) -> tuple[Tensor, Tensor]:
    """Row numbers of independent pairs. A row is never paired with itself."""
    stream = generator(seed, "pairs")
    first = torch.randint(rows, (pairs,), generator=stream)
    return first, (first + torch.randint(1, rows, (pairs,), generator=stream)) % rows

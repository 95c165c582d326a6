"""Treat an n × d tensor and a matrix on disk alike. The one on disk is never read whole."""

from collections.abc import Callable, Iterable
from functools import partial

import torch
from torch import Tensor

from biaslab.models._stored_rows import StoredRows
from biaslab.models._upload import upload

Rows = Tensor | StoredRows
_PerRow = Callable[[Tensor], Tensor]

_ROWS_PER_CHUNK = 1024


def chunks(x: Rows) -> Iterable[Tensor]:
    """All rows in order. A tensor is one chunk."""
    return [x] if isinstance(x, Tensor) else x.split(_ROWS_PER_CHUNK)


def row_numbers(x: Rows, rows: Tensor) -> Tensor:
    """Numbers that the CPU drew, placed where x needs them: rows on disk are read by the CPU."""
    return upload(rows, x.device) if isinstance(x, Tensor) else rows


def take(x: Rows, rows: Tensor) -> Tensor:
    """x[rows], several times faster on the CPU."""
    index = row_numbers(x, rows).flatten()
    taken = x.index_select(0, index) if isinstance(x, Tensor) else x[index]
    return taken.view(*rows.shape, *x.shape[1:])


def rows_per_call(x: Rows) -> int:
    """Fewer of large rows, such as images, whose models need much memory for each."""
    return max(16, min(512, 2**22 // x.shape[1]))


def map_rows(function: _PerRow, x: Rows) -> Tensor:
    """function(x), for a function that treats each row alone."""
    if isinstance(x, Tensor):
        return function(x)
    # Small results kept between large chunks would stop the allocator from reusing their space.
    first = function(x[torch.arange(1)])
    result = first.new_empty(len(x), *first.shape[1:])
    for part, chunk in zip(result.split(_ROWS_PER_CHUNK), chunks(x), strict=True):
        part.copy_(function(chunk))
    return result


def lookup(function: _PerRow, x: Rows) -> _PerRow:
    """Maps row numbers to function(x)[rows]: from a table for a tensor, and on demand otherwise."""
    if isinstance(x, Tensor):
        return partial(take, function(x))
    return lambda rows: function(x[rows])


def mean_of(function: _PerRow, x: Rows) -> Tensor:
    """function(x), for a function that is a mean over rows."""
    if isinstance(x, Tensor):
        return function(x)
    total = sum(len(chunk) * function(chunk).double() for chunk in chunks(x))
    return (torch.as_tensor(total) / len(x)).to(x.dtype)


def mean_row(x: Rows) -> Tensor:
    return mean_of(lambda rows: rows.mean(0), x)

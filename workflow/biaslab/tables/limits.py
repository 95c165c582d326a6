"""How large a user's table may be."""

from biaslab._errors import UserError

MAX_BYTES = 2_000_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 100_000_000


def check_bytes(size: int, origin: object) -> None:
    if size > MAX_BYTES:
        raise UserError(
            f"{origin} holds more than the limit of {MAX_BYTES:,} bytes. Use a sample of its rows."
        )


def check_shape(rows: int, columns: int, origin: object) -> None:
    for count, limit, unit, fix in (
        (columns, MAX_COLUMNS, "columns", "Keep fewer, or give embeddings as an array of features"),
        (rows, MAX_ROWS, "rows", "Use a sample of them"),
        (rows * columns, MAX_CELLS, "cells", "Use fewer rows or columns"),
    ):
        if count > limit:
            raise UserError(f"{origin} has {count:,} {unit}, and the limit is {limit:,}. {fix}.")

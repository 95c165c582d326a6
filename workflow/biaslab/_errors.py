"""The one exception that is shown to users without a traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class UserError(ValueError):
    """A problem that the user can fix. The message names the cause and the fix."""


@contextmanager
def plain_errors() -> Iterator[None]:
    """End the process with a UserError's message alone."""
    try:
        yield
    except UserError as error:
        sys.exit(str(error))

"""The one exception that is shown to users without a traceback."""


class UserError(ValueError):
    """A problem that the user can fix. The message names the cause and the fix."""

"""The one error family: bad input, with a message that names the cause and the remedy."""


class TurbgenError(ValueError):
    """A fault that the user can mend. The command line prints it without a traceback."""

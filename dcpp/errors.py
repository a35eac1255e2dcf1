"""The errors that reach the user as a message rather than a traceback."""


class DcppError(Exception):
    """A fault that the message explains in a line or two. The command line exits with status 1."""


class InputError(DcppError, ValueError):
    """Wrong input. The message names the file or option and the mend. The command line exits with status 2."""

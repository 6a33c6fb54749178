"""The one error that commands show to people."""


class UserError(Exception):
    """Bad usage or input. Its text names the cause in one line; the command exits 2."""

"""Errors that a user can act on. Each message is one line that names the cause and the fix."""


class LdctkitError(Exception):
    """The work could not be done: bad data, a damaged file, an unreachable server."""


class UsageError(LdctkitError):
    """The request itself is wrong, whatever the data."""

"""Errors that a user can act on. Each message is one line that names the cause and the fix."""


class LdctkitError(Exception):
    """The work could not be done: bad data, a damaged file, an unreachable server."""


class UsageError(LdctkitError):
    """The request itself is wrong, whatever the data."""


def is_out_of_memory(error: BaseException) -> bool:
    """CUDA and MPS raise a RuntimeError with these words, and torch's allocator for the CPU one with those."""
    words = ("out of memory", "can't allocate memory")
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and any(part in str(error) for part in words)
    )

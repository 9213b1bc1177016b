"""Progress is a callback; only the command line draws it."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the phase of the work, the steps done and the steps in all."""


def silent(phase: str, done: int, total: int) -> None:
    """Report nothing."""

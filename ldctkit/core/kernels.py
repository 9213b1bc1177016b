"""Compile CPU kernels with numba, and spread them over threads.

Threads are Python's, around kernels that release the GIL. Numba's own thread pools abort when two threads or a forked
process use them, or else bring a second OpenMP that fights with torch's.
"""

from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import Any, TypeVar, cast

import numba

from ldctkit.core.threads import free_threads, pool

F = TypeVar("F", bound=Callable[..., Any])

_MIN_COST = 200_000  # of a thread's share; below it, handing over takes longer than the work
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc", "nnan", "ninf"}


def kernel(function: F) -> F:
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    with suppress(RuntimeError):  # where no folder is writable, each process compiles anew
        compiled.enable_caching()
    return cast(F, compiled)


def inlined(function: F) -> F:
    return cast(F, numba.njit(inline="always", fastmath=_FAST_MATH, error_model="numpy")(function))


def run_split(function: Callable[..., None], count: int, *arguments: Any, cost: int) -> None:
    """Call `function(first, last, *arguments)` on shares of `range(count)`, each item taking about `cost` steps.

    Items must be independent, so that results do not depend on the number of threads.
    """
    shares = max(1, min(free_threads(), count, count * cost // _MIN_COST))
    own, *others = pairwise(count * share // shares for share in range(shares + 1))
    pending = [pool().submit(function, *bounds, *arguments) for bounds in others]
    function(*own, *arguments)
    for future in pending:
        future.result()

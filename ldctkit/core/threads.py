"""How many cores this process may keep busy, and the threads that do."""

import os
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

_THREAD_NAME = "ldctkit-compute"


def usable_cores() -> int:
    """OMP_NUM_THREADS lowers it, as set by a user, a cluster or a batch that runs series side by side."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    given = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(given) or cores) if given.isdecimal() else cores


def map_in_threads(function: Callable[..., T], *columns: Any) -> list[T]:
    """Like `map`, with a thread for each item. Work within then keeps to its thread."""
    if min(free_threads(), len(columns[0])) == 1:
        return list(map(function, *columns))
    futures = [pool().submit(function, *row) for row in zip(*columns, strict=True)]
    try:
        return [future.result() for future in futures]
    except BaseException as error:
        running = [future for future in futures if not future.cancel()]
        if isinstance(error, Exception):  # a second attempt needs the memory that these hold
            wait(running)
        raise


def read_ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """The same items in the same order. Each is made in a thread while the one before it is used."""
    with ThreadPoolExecutor(1, "read-ahead") as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item


def free_threads() -> int:
    """How many threads the caller may spread its work over."""
    return 1 if threading.current_thread().name.startswith(_THREAD_NAME) else usable_cores()


def pool() -> ThreadPoolExecutor:
    return _pool(os.getpid())


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(usable_cores(), thread_name_prefix=_THREAD_NAME)

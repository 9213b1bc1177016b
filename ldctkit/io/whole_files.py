"""Remember the files that hold many slices, as they can only be decoded whole."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from ldctkit.io.locations import Location

T = TypeVar("T")

MIN_FILES, MAX_BYTES = 4, 2**30  # of those that nobody holds
_files: dict[Location, Any] = {}  # least recently used first
_held: list[set[Location]] = []
_lock = threading.Lock()


def remembered(file: Location, decode: Callable[[], T]) -> T:
    """What `decode` returns must have `nbytes`."""
    with _lock:
        _files[file] = _files.pop(file) if file in _files else decode()
        loose = [other for other in _files if not any(other in files for files in _held)]
        while len(loose) > MIN_FILES and sum(_files[other].nbytes for other in loose) > MAX_BYTES:
            del _files[loose.pop(0)]
        return _files[file]


def forget(file: Location) -> None:
    with _lock:
        _files.pop(file, None)


@contextmanager
def held(files: Iterable[Location]) -> Iterator[None]:
    """Within this, each of these files is decoded once, however many are read in step. Then its memory is freed."""
    _held.append(own := set(files))
    try:
        yield
    finally:
        with _lock:
            _held.remove(own)
            for file in own.difference(*_held):
                _files.pop(file, None)

"""Remember the last few files that hold many slices, as they can only be decoded whole."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

_MAX_FILES = 8  # an evaluation reads this many series in step
_files: dict[Hashable, Any] = {}  # least recently used first
_lock = threading.Lock()


def remembered(key: Hashable, decode: Callable[[], T]) -> T:
    with _lock:
        _files[key] = _files.pop(key) if key in _files else decode()
        if len(_files) > _MAX_FILES:
            del _files[next(iter(_files))]
        return _files[key]


def forget(key: Hashable) -> None:
    with _lock:
        _files.pop(key, None)

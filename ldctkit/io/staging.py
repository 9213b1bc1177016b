"""Write a series out of sight, and move it into place when it is whole.

The system frees a lock when its process dies, so a staging folder whose lock is free is litter.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ldctkit.io.locations import STAGING_PREFIX

_LOCK_SUFFIX = ".lock"


def write_new_file(path: Path, parts: Iterable[bytes | memoryview]) -> None:
    """It is on the disk for certain, so that a power cut cannot leave an empty file under a final name."""
    with path.open("xb") as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file.fileno())


class Staging(NamedTuple):
    out: Path
    folder: Path

    def path_for(self, name: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def publish(self, replaced: Iterable[str]) -> None:
        """Old files go before any new one comes, so that no moment shows a mixture."""
        for name in replaced:
            (self.out / name).unlink(missing_ok=True)
        with ExitStack() as undo:
            for source, target in _moves(self.folder, self.out):
                source.rename(target)
                undo.callback(shutil.rmtree if target.is_dir() else Path.unlink, target)
            undo.pop_all()


@contextmanager
def staging_for(out: Path, source_hash: str) -> Iterator[Staging]:
    """An empty staging folder. Waits while another run works on the same source in `out`."""
    out.mkdir(parents=True, exist_ok=True)
    folder = out / (STAGING_PREFIX + source_hash)
    with _claim(folder):
        shutil.rmtree(folder, ignore_errors=True)
        yield Staging(out, folder)


@contextmanager
def publishing_turn(out: Path) -> Iterator[None]:
    """Keeps other series, of any run, from appearing between a look at `out` and publishing."""
    with _claim(out / f"{STAGING_PREFIX}publishing"):
        yield


def sweep(out: Path) -> None:
    """Remove what killed processes left, and nothing that a living one holds."""
    for name in {path.name.removesuffix(_LOCK_SUFFIX) for path in out.glob(f"{STAGING_PREFIX}*")}:
        with suppress(OSError), _claim(out / name, wait=False):  # a lock that is held raises TimeoutError
            pass


@contextmanager
def _claim(folder: Path, wait: bool = True) -> Iterator[None]:
    from filelock import FileLock

    lock_file = folder.with_name(folder.name + _LOCK_SUFFIX)
    with FileLock(lock_file, blocking=wait):
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):  # Windows refuses, and filelock removes it there
                lock_file.unlink()  # filelock sees when the file that it waited on was removed, and tries again


def _moves(source: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    """A folder that is new to `target` arrives in one step."""
    for path in sorted(source.iterdir()):
        if path.is_dir() and (target / path.name).is_dir():
            yield from _moves(path, target / path.name)
        else:
            yield path, target / path.name

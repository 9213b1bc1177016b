"""The files under IN, be it one file, a folder tree or a zip archive."""

import os
import shutil
import stat
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import BinaryIO, NamedTuple

from ldctkit.core.errors import LdctkitError, UsageError

STAGING_PREFIX = ".ldctkit-"
MAX_FILE_BYTES = 4 * 2**30
MAX_ZIP_BYTES = 100 * 2**30


class Location(NamedTuple):
    """A file as it was when listed. A tuple of strings, as exports hold hundreds of thousands."""

    name: str
    """Relative to IN, with forward slashes. The output has the same name in OUT."""
    path: str
    """Absolute: of the file, or of the archive that holds it."""
    size: int
    modified_ns: int
    member: str | None = None

    @classmethod
    def of(cls, path: Path, name: str) -> "Location":
        status = path.stat()
        return cls(name, str(path.absolute()), status.st_size, status.st_mtime_ns)

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0] or "."

    def open(self) -> BinaryIO:
        if self.member is None:
            return open(self.path, "rb")  # noqa: PTH123 (making a Path costs as much as opening)
        return self._open_unchanged()

    def read(self) -> bytes:
        if self.size > MAX_FILE_BYTES:
            raise LdctkitError(f"the file is larger than {MAX_FILE_BYTES >> 30} GiB")
        with self._open_unchanged() as file:
            return file.read(self.size)

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """A path for libraries that take nothing else."""
        with self._open_unchanged() as file:
            if self.member is None:
                yield Path(self.path)
                return
            with tempfile.TemporaryDirectory() as scratch:
                path = Path(scratch, PurePosixPath(self.name).name)
                with path.open("wb") as copy:
                    shutil.copyfileobj(file, copy)
                yield path

    def _open_unchanged(self) -> BinaryIO:
        path = Path(self.path)
        status = path.stat()
        if status.st_mtime_ns != self.modified_ns or (self.member is None and status.st_size != self.size):
            raise LdctkitError("the file changed while ldctkit was running; run again")
        if self.member is None:
            return path.open("rb")
        return _archive(self.path, self.modified_ns, os.getpid()).open(self.member)  # type: ignore[return-value]


def list_files(root: Path, unreadable: dict[str, str]) -> list[Location] | Location:
    """Everything under `root` by name, or `root` itself if it is one image. `unreadable` gets reasons by name."""
    if not root.exists():
        raise UsageError(f"there is no file or folder {root}")
    if root.is_dir():
        return sorted(_walk(str(root.absolute()), "", frozenset(), unreadable))
    if not root.is_file():
        raise UsageError(f"{root} is neither a file nor a folder")
    try:
        if _is_zip(root):
            return sorted(_members(root.absolute(), unreadable))
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise LdctkitError(f"{root} is a damaged zip archive ({error}); copy it again") from error
    except OSError as error:
        raise LdctkitError(f"cannot read {root}: {error.strerror}") from error
    return Location.of(root, root.name)


def _walk(folder: str, prefix: str, ancestors: frozenset[str], unreadable: dict[str, str]) -> Iterator[Location]:
    real = os.path.realpath(folder)
    if real in ancestors:  # a link that loops
        return
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        unreadable[prefix or "."] = str(error.strerror)
        return
    for entry in entries:
        if entry.name.startswith(STAGING_PREFIX):
            continue
        try:
            status = entry.stat()
        except OSError as error:
            unreadable[prefix + entry.name] = str(error.strerror)
            continue
        if stat.S_ISDIR(status.st_mode):
            yield from _walk(entry.path, f"{prefix}{entry.name}/", ancestors | {real}, unreadable)
        elif stat.S_ISREG(status.st_mode):
            yield Location(prefix + entry.name, entry.path, status.st_size, status.st_mtime_ns)


def _is_zip(path: Path) -> bool:
    """By its first bytes: `zipfile.is_zipfile` misses a truncated archive, and can be fooled by pixel data."""
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


def _members(path: Path, unreadable: dict[str, str]) -> list[Location]:
    modified_ns = path.stat().st_mtime_ns
    members = [info for info in _archive(str(path), modified_ns, os.getpid()).infolist() if not info.is_dir()]
    if sum(info.file_size for info in members) > MAX_ZIP_BYTES:
        raise LdctkitError(f"{path} unpacks to more than {MAX_ZIP_BYTES >> 30} GiB; unpack it and give the folder")
    found: dict[str, Location] = {}
    for info in members:
        name = PureWindowsPath(info.filename)  # reads both kinds of slash
        if name.anchor or ".." in name.parts or not name.parts or any(":" in part[:2] for part in name.parts):
            unreadable[info.filename] = "its name in the archive leads out of the folder"
        elif info.flag_bits & 1:
            unreadable[info.filename] = "it is encrypted; unpack the archive and give the folder"
        elif name.as_posix() in found:
            raise LdctkitError(f"{path} holds two files named {name.as_posix()}; unpack it and give the folder")
        elif not any(part.startswith(STAGING_PREFIX) for part in name.parts):
            found[name.as_posix()] = Location(name.as_posix(), str(path), info.file_size, modified_ns, info.filename)
    return list(found.values())


@lru_cache(maxsize=2)
def _archive(path: str, modified_ns: int, process: int) -> zipfile.ZipFile:
    """One for each process, because forked processes would share its file position."""
    return zipfile.ZipFile(path)

"""Read the members of zip and tar archives, also of archives within archives.

A plain zip or tar file is read in place. Any other cannot be read at random, so each process that needs it unpacks it
into a temporary file that has no name, and is gone when the process ends.
"""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import tempfile
import threading
import zipfile
from functools import lru_cache
from typing import IO, Any, NamedTuple

from ldctkit.core.errors import LdctkitError

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_BYTES, MAX_MEMBERS, MAX_DEPTH = 100 * 2**30, 10**6, 3
"""Of an archive, with all those within it."""
_MAX_RATIO, _FREE_BYTES = 200, 2**28  # of what is unpacked into a temporary file; CT shrinks to about a third
_ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")  # `zipfile.is_zipfile` misses a truncated one, and pixels can fool it
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_opening = threading.RLock()


class ArchiveMember(NamedTuple):
    name: str
    size: int
    is_encrypted: bool = False


class Archive:
    def __init__(self, file: IO[bytes], packed_bytes: int) -> None:
        start = _start_of(file)
        if start[:2] in _DECOMPRESSORS:
            with file:
                file = _unpacked(_DECOMPRESSORS[start[:2]](file), packed_bytes)
        self._file, self._lock = file, threading.Lock()
        self._zip = zipfile.ZipFile(file) if start[:4] in _ZIP_STARTS else None
        self._in_tar: dict[str, tarfile.TarInfo] = {}
        if self._zip:
            infos = [info for info in self._zip.infolist() if not info.is_dir()]
            self.members = [ArchiveMember(info.filename, info.file_size, bool(info.flag_bits & 1)) for info in infos]
            return
        self._tar, self.members = tarfile.TarFile(fileobj=file), []
        for count, info in enumerate(self._tar):
            if count > MAX_MEMBERS:
                raise LdctkitError(f"it holds more than {MAX_MEMBERS} files; unpack it and give the folder")
            if info.isfile() or (info.islnk() and info.linkname in self._in_tar):  # tar stores a second name as a link
                self._in_tar[info.name] = info if info.isfile() else self._in_tar[info.linkname]
                self.members.append(ArchiveMember(info.name, self._in_tar[info.name].size))
        file.seek(self._tar.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):  # tarfile stops without a word at a bad header
            raise tarfile.ReadError("it stops short")

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    def open(self, name: str) -> IO[bytes]:
        if self._zip:
            return self._zip.open(name)
        return io.BufferedReader(_TarMember(self._tar.extractfile(self._in_tar[name]), self))


class _TarMember(io.RawIOBase):
    """Members share the archive's file position, so threads take turns."""

    def __init__(self, file: Any, archive: Archive) -> None:
        self._member, self._archive = file, archive

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._archive._lock:
            return self._member.readinto(buffer)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._member.seek(offset, whence)


def without_suffix(name: str) -> str | None:
    """None unless it is named as an archive."""
    return next((name[: -len(suffix)] for suffix in SUFFIXES if name.lower().endswith(suffix)), None)


def starts_as_archive(file: IO[bytes]) -> bool:
    start = _start_of(file)
    return start[:4] in _ZIP_STARTS or start[257:262] == b"ustar"


def archive_at(path: str, modified_ns: int, within: tuple[str, ...]) -> Archive:
    """The archive at `path`, or the one that a chain of members leads to."""
    with _opening:
        return _archive_at(path, modified_ns, within, os.getpid())


@lru_cache(maxsize=8)
def _archive_at(path: str, modified_ns: int, within: tuple[str, ...], process: int) -> Archive:
    """One for each process, because forked processes would share its file position."""
    packed_bytes = os.stat(path).st_size  # noqa: PTH116
    if not within:
        return Archive(open(path, "rb"), packed_bytes)  # noqa: PTH123
    with archive_at(path, modified_ns, within[:-1]).open(within[-1]) as member:
        return Archive(_unpacked(member, packed_bytes), packed_bytes)


def _start_of(file: IO[bytes]) -> bytes:
    start = file.read(512)
    file.seek(0)
    return start


def _unpacked(source: IO[bytes], packed_bytes: int) -> IO[bytes]:
    limit = min(MAX_BYTES, _FREE_BYTES + _MAX_RATIO * packed_bytes)
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    while block := source.read(2**20):
        if copy.tell() > limit:
            raise LdctkitError(f"it unpacks to more than {limit / 2**30:.2g} GiB; unpack it and give the folder")
        try:
            copy.write(block)
        except OSError as error:
            raise LdctkitError(f"there is no room to unpack it in {tempfile.gettempdir()}; set TMPDIR") from error
    copy.seek(0)
    return copy

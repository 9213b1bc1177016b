"""The files under IN, be it one file, a folder tree or an archive."""

import os
import posixpath
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import BinaryIO, NamedTuple, cast

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.io import archives

STAGING_PREFIX = ".ldctkit-"
MAX_FILE_BYTES = 4 * 2**30
DANGLING = -1
"""The size of a link that leads nowhere."""


class Location(NamedTuple):
    """A file as it was when listed. A tuple of strings, as exports hold hundreds of thousands."""

    name: str
    """Relative to IN, with forward slashes. The output has the same name in OUT."""
    path: str
    """Absolute: of the file, or of the archive that holds it."""
    size: int
    modified_ns: int
    within: tuple[str, ...] = ()
    """The member of that archive; or of an archive within it, and so on."""

    @classmethod
    def of(cls, path: Path, name: str) -> "Location":
        status = path.stat()
        return cls(name, str(path.absolute()), status.st_size, status.st_mtime_ns)

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0] or "."

    @property
    def address(self) -> str:
        """The same however IN was given."""
        return f"{os.path.realpath(self.path)}\\{'/'.join(self.within) or None}"

    def open(self) -> BinaryIO:
        if not self.within:
            return open(self.path, "rb")  # noqa: PTH123 (making a Path costs as much as opening)
        self._check_unchanged()
        return cast(BinaryIO, archives.archive_at(self.path, self.modified_ns, self.within[:-1]).open(self.within[-1]))

    def read(self) -> bytes:
        if self.size > MAX_FILE_BYTES:
            raise LdctkitError(f"the file is larger than {MAX_FILE_BYTES >> 30} GiB")
        self._check_unchanged()
        with self.open() as file:
            return file.read(self.size)

    def _check_unchanged(self) -> None:
        status = Path(self.path).stat()
        if status.st_mtime_ns != self.modified_ns or (not self.within and status.st_size != self.size):
            raise LdctkitError("the file changed while ldctkit was running; run again")


@contextmanager
def on_disk(files: Sequence[Location]) -> Iterator[Path]:
    """The path of the first, with the others in their places below its folder, for libraries that take no stream."""
    for file in files:
        file._check_unchanged()
        if file.size > MAX_FILE_BYTES:
            raise LdctkitError(f"the file is larger than {MAX_FILE_BYTES >> 30} GiB")
    if not files[0].within:
        yield Path(files[0].path)
        return
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, posixpath.relpath(file.name, files[0].folder)) for file in files]
        for file, path in zip(files, paths, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            with file.open() as member, path.open("wb") as copy:
                shutil.copyfileobj(member, copy)
        yield paths[0]


def folder_address(file: Location) -> str:
    """Of the folder that holds it, on the disk or in an archive. It is the same however IN was given."""
    if file.within:
        return posixpath.dirname(file.address) if "/" in "/".join(file.within) else os.path.realpath(file.path)
    return os.path.realpath(Path(file.path).parent)


def inside_folder(name: str) -> str | None:
    """A name from an archive or a header, with forward slashes. None if it would lead out of its folder."""
    path = PureWindowsPath(name)  # reads both kinds of slash
    if path.anchor or ".." in path.parts or not path.parts or any(":" in part[:2] for part in path.parts):
        return None
    return path.as_posix()


def list_files(root: Path, unreadable: dict[str, str]) -> list[Location] | Location:
    """Everything under `root` by name, or `root` itself if it is one image. `unreadable` gets reasons by name."""
    if not root.exists():
        raise UsageError(f"there is no file or folder {root}")
    if root.is_dir():
        return sorted(_walk(str(root.absolute()), "", frozenset(), unreadable))
    if not root.is_file():
        raise UsageError(f"{root} is neither a file nor a folder")
    location = Location.of(root, root.name)
    try:
        with location.open() as file:
            if archives.without_suffix(root.name) is None and not archives.starts_as_archive(file):
                return location
        return sorted(_Unpacking(unreadable).members(location, ""))
    except LdctkitError as error:
        raise LdctkitError(f"{root}: {error}") from error
    except OSError as error:
        raise LdctkitError(f"cannot read {root}: {error.strerror}") from error


def _walk(folder: str, prefix: str, ancestors: frozenset[str], unreadable: dict[str, str]) -> Iterator[Location]:
    real = os.path.realpath(folder)
    if real in ancestors:  # a link that loops
        return
    try:
        entries = {entry.name: entry for entry in os.scandir(folder)}
    except OSError as error:
        unreadable[prefix or "."] = str(error.strerror)
        return
    taken = {prefix + name for name in entries}
    for name, entry in sorted(entries.items()):
        if name.startswith(STAGING_PREFIX):
            continue
        try:
            status = entry.stat()
        except OSError as error:
            if entry.is_symlink() and not isinstance(error, PermissionError):
                yield Location(prefix + name, entry.path, DANGLING, 0)
            else:
                unreadable[prefix + name] = str(error.strerror)
            continue
        if stat.S_ISDIR(status.st_mode):
            yield from _walk(entry.path, f"{prefix}{name}/", ancestors | {real}, unreadable)
        elif stat.S_ISREG(status.st_mode):
            file = Location(prefix + name, entry.path, status.st_size, status.st_mtime_ns)
            yield from _Unpacking(unreadable).expanded(file, taken) if _is_archive(name) else (file,)


def _is_archive(name: str) -> bool:
    """Inside a tree it goes by the name, as documents and programs are zips too."""
    return name.lower().endswith(archives.SUFFIXES) and not name.rpartition("/")[2].startswith(".")


class _Unpacking:
    """Lists one archive with those within it, and keeps them within the limits together."""

    def __init__(self, unreadable: dict[str, str]) -> None:
        self._unreadable, self._bytes, self._count = unreadable, 0, 0

    def expanded(self, archive: Location, taken: set[str]) -> Collection[Location]:
        """Its members, in a folder of its name. That keeps its ending where another file has the name without."""
        folder = archives.without_suffix(archive.name)
        if folder is None or folder in taken:
            folder = archive.name
        taken.add(folder)
        try:
            return self.members(archive, folder + "/")
        except LdctkitError as error:
            self._unreadable[archive.name] = str(error)
            return ()

    def members(self, archive: Location, prefix: str) -> list[Location]:
        found: dict[str, Location] = {}
        for member in self._checked_members(archive):
            name = inside_folder(member.name)
            if name is None:
                self._unreadable[prefix + member.name] = "its name in the archive leads out of the folder"
            elif member.is_encrypted:
                self._unreadable[prefix + name] = "it is encrypted; unpack the archive and give the folder"
            elif prefix + name in found:
                raise LdctkitError(f"it holds two files named {name}; unpack it and give the folder")
            elif not any(part.startswith(STAGING_PREFIX) for part in name.split("/")):
                within = (*archive.within, member.name)
                found[prefix + name] = Location(prefix + name, archive.path, member.size, archive.modified_ns, within)
        files = [file for file in found.values() if not _is_archive(file.name)]
        if inner := sorted(file for file in found.values() if _is_archive(file.name)):
            taken = {*found, *(str(parent.as_posix()) for name in found for parent in Path(name).parents)}
            files += [member for file in inner for member in self.expanded(file, taken)]
        return files

    def _checked_members(self, archive: Location) -> list[archives.ArchiveMember]:
        fix = "unpack it and give the folder"
        if len(archive.within) >= archives.MAX_DEPTH:
            raise LdctkitError(f"it lies within {archives.MAX_DEPTH} other archives; {fix}")
        try:
            members = archives.archive_at(archive.path, archive.modified_ns, archive.within).members
        except PermissionError as error:
            raise LdctkitError(str(error.strerror)) from error
        except LdctkitError:
            raise
        except Exception as error:  # each decompressor has errors of its own
            kind = "tar" if ".t" in archive.name[-8:].lower() else "zip"
            raise LdctkitError(f"a damaged {kind} archive ({error}); copy it again") from error
        self._bytes += sum(member.size for member in members)
        self._count += len(members)
        if self._bytes > archives.MAX_BYTES or self._count > archives.MAX_MEMBERS:
            limits = f"{archives.MAX_BYTES >> 30} GiB or {archives.MAX_MEMBERS} files"
            raise LdctkitError(f"it unpacks to more than {limits}; {fix}")
        return members

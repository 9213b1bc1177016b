"""A series, whatever its file format: the unit that is planned, processed and published."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ldctkit.errors import LdctkitError
from ldctkit.io.locations import Location
from ldctkit.io.stack import Stack


@dataclass(frozen=True)
class LeftOut:
    """Files that are not processed, and why."""

    names: tuple[str, ...]
    """Relative to IN."""
    reason: str
    series_uid: str = ""
    description: str = ""


class Series(ABC):
    """Small and picklable: it holds paths and headers, and no pixels."""

    uid: str
    """The Series Instance UID, or for a volume file a stand-in."""
    description: str
    patient_id: str
    """For telling patients apart only; empty where the format has none."""
    source_uid: str | None
    """The series that ldctkit derived this one from."""
    made_by: str | None
    """`denoise` or `simulate`, if this is ldctkit's own output."""

    @property
    @abstractmethod
    def files(self) -> tuple[Location, ...]: ...

    @property
    @abstractmethod
    def stacks(self) -> tuple[Stack, ...]: ...

    @property
    def folder(self) -> str:
        """Where the series lies, relative to IN: the folder that holds its files, or a volume's own name."""
        return common_folder(tuple(file.name for file in self.files))

    @property
    def slice_count(self) -> int:
        return sum(len(stack) for stack in self.stacks)


def common_folder(names: tuple[str, ...]) -> str:
    folders = [folder.split("/") for folder in {name.rpartition("/")[0] for name in names}]
    shared = []
    for parts in zip(*folders, strict=False):
        if len(set(parts)) > 1:
            break
        shared.append(parts[0])
    return "/".join(shared) or "."


def one_line(error: BaseException) -> str:
    """The gist of a library's error, which may run to pages."""
    if isinstance(error, LdctkitError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return " ".join(str(error).split())[:200] or type(error).__name__


@contextmanager
def blaming(file: Location) -> Iterator[None]:
    """Name the file in whatever goes wrong. Damaged data makes libraries raise nearly anything."""
    try:
        yield
    except Exception as error:
        cause = "" if isinstance(error, LdctkitError | OSError) else "damaged: "
        raise LdctkitError(f"{file.name}: {cause}{one_line(error)}") from error

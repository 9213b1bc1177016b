"""A series, whatever its file format: the unit that is planned, processed and published."""

import hashlib
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Protocol

import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.provenance import UNCHANGED, Provenance, digest, source_hash
from ldctkit.core.stack import Chunk, FloatArray, Stack
from ldctkit.io.locations import Location


@dataclass(frozen=True)
class LeftOut:
    """Files that are not processed, and why."""

    names: tuple[str, ...]
    """Relative to IN."""
    reason: str
    series_uid: str = ""
    description: str = ""


Reconstruction = Literal["iterative", "deep-learning"]


@dataclass(frozen=True, slots=True)
class ScanProtocol:
    """The facts that name a series without free text. Each is None where the headers do not give it."""

    kernel: str | None = None
    thickness_mm: float | None = None
    kvp: float | None = None
    mas: float | None = None
    """The mean over the slices. Most scanners state the effective mAs, which is divided by the pitch."""
    ctdivol_mgy: float | None = None
    """The mean over the slices."""
    reconstruction: Reconstruction | None = None
    """None also where it is filtered back-projection, which headers seldom say."""

    def __str__(self) -> str:
        wordings = (
            (self.kernel, "{}"),
            (self.reconstruction, "{}"),
            (self.thickness_mm, "{:.3g} mm"),
            (self.kvp, "{:g} kVp"),
            (self.mas, "{:.0f} mAs"),
            (self.ctdivol_mgy, "CTDIvol {:.3g} mGy"),
        )
        return ", ".join(wording.format(value) for value, wording in wordings if value is not None)


@dataclass(frozen=True)
class WriteOptions:
    compress: bool = False
    keep_private: bool = False
    suffix: str | None = None
    """Of the volume format that is asked for; None keeps the source's format."""


class SourceStack(Stack):
    """A stack as its files hold it."""

    places: list[int]
    """Where each slice stands among those of its file or files."""

    @abstractmethod
    def unfilled(self, index: int) -> np.ndarray:
        """The HU of a slice, with its padding as the file has it."""

    @property
    @abstractmethod
    def holds_integers(self) -> bool:
        """Whether its encoding gives only whole HU."""


Store = Callable[[int, Chunk, FloatArray], None]
"""Takes the number of a stack, a chunk of it, and that chunk's new HU. Padding is restored here."""


class OpenSeries(Protocol):
    """A series on its way from IN to OUT."""

    @property
    def stacks(self) -> Sequence[Stack]: ...

    def content_digest(self) -> str: ...

    def writer(
        self, provenance: Provenance, options: WriteOptions, paths: Sequence[Path]
    ) -> AbstractContextManager[Store]:
        """Every slice must be stored once, in any order. When the context ends, all `paths` are on the disk.

        They follow `Destination.names_of`.
        """


class Series(ABC):
    """Small and picklable: it holds paths and headers, and no pixels."""

    uid: str
    """The Series Instance UID, or for a volume file a stand-in."""
    description: str
    study_uid: str
    """Empty where the format has none."""
    patient_id: str
    """For telling patients apart only; empty where the format has none."""
    provenance: Provenance | None
    """How ldctkit made it, if it did."""
    source_key: str
    """Tells this series from any other patient's or study's, and outlasts changes to its files."""
    files: tuple[Location, ...]
    protocol: ScanProtocol
    notes: tuple[str, ...]
    """What was assumed in reading it. They hold no path and no free text."""

    @property
    @abstractmethod
    def stacks(self) -> tuple[SourceStack, ...]: ...

    @abstractmethod
    def axial_part(self) -> "Series | None":
        """The series without its coronal, sagittal and oblique images."""

    @abstractmethod
    def open(self) -> AbstractContextManager[OpenSeries]: ...

    def content_digest(self) -> str:
        """Changes with any byte of the files, and not with their names."""
        digests = []
        for file in self.files:
            with blaming(file):
                digests.append(hashlib.sha256(file.read()).digest())
        return digest(*sorted(digests))

    @cached_property
    def folder(self) -> str:
        """Where the series lies, relative to IN: the folder that holds its files, or a volume's own name."""
        return common_folder(tuple(file.name for file in self.files))

    @cached_property
    def source_hash(self) -> str:
        """As the provenance of its outputs names it."""
        return source_hash(self.source_key)

    @property
    def made_by(self) -> str | None:
        """`denoise` or `simulate`, if ldctkit changed its pixels."""
        return self.provenance.kind if self.provenance and self.provenance.label != UNCHANGED else None

    @property
    def slice_count(self) -> int:
        return sum(len(stack) for stack in self.stacks)


def common_folder(names: tuple[str, ...]) -> str:
    return posixpath.commonpath({posixpath.dirname(name).lstrip("/") for name in names}) or "."


def place(root: Path, names: tuple[str, ...]) -> str:
    """For messages: the one file, or the folder that holds them all."""
    is_one = len(names) == 1 or (len(names) == 2 and names[0].lower().endswith((".mhd", ".nhdr")))
    return str(root / (names[0] if is_one else common_folder(names)))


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

"""One volume file: its header, which of its axes the slices lie across, and its voxels."""

import math
import os
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.errors import LdctkitError
from ldctkit.core.provenance import Provenance, digest
from ldctkit.core.stack import MIN_SIDE, matrix_problem
from ldctkit.io.locations import DANGLING, Location, inside_folder, on_disk
from ldctkit.io.series import blaming
from ldctkit.io.values import IDENTITY, NotCtError, rescaled
from ldctkit.io.volumes.formats import VolumeHeader, family_of, format_of, names_written
from ldctkit.io.whole_files import remembered

_MIN_THICK_OVER_PIXEL = 1.2


@dataclass(frozen=True, eq=False)
class VolumeFile:
    locations: tuple[Location, ...]
    """The file, and the one that holds its voxels if that is another."""
    header: VolumeHeader
    fingerprint: str

    @classmethod
    def read(cls, location: Location, listed: Mapping[str, Location] | None) -> "VolumeFile":
        """From its header. `listed` has all files of a tree by name, and is None for a file that is given alone."""
        with on_disk([location]) as path:
            header = format_of(path.name).read_header(path)
        locations = (
            (location,) if header.data_name is None else (location, _data_file(location, header.data_name, listed))
        )
        with locations[-1].open() as file:
            file.seek(locations[-1].size // 2)
            volume = cls(locations, header, digest(str(locations[-1].size), file.read(2**20))[:32])
        volume._check()
        return volume

    @property
    def location(self) -> Location:
        return self.locations[0]

    @property
    def has_placeholder_affine(self) -> bool:
        """What a program writes of an array whose geometry it was not told."""
        return self.header.affine is not None and np.array_equal(np.abs(self.header.affine), np.eye(4))

    @cached_property
    def axes(self) -> tuple[int, int, int]:
        """The file's axes along which the column number, the row number and the slice number rise."""
        size, affine = (*self.header.size, 1, 1)[:3], self.header.affine
        if affine is None:  # (rows, columns, z) is told from (z, rows, columns) by its square slices
            return (1, 2, 0) if size[0] != size[1] == size[2] and len(self.header.size) == 3 else (0, 1, 2)
        if self.has_placeholder_affine and size[0] != size[1] == size[2]:
            return 2, 1, 0
        steps_mm = np.linalg.norm(affine[:3, :3], axis=0)
        directions = np.abs(affine[:3, :3]) / steps_mm
        across = int(np.argmax(directions[2]))
        if steps_mm.max() > _MIN_THICK_OVER_PIXEL * np.median(steps_mm):  # a reformat is thick along another axis
            across = int(np.argmax(steps_mm))
        if min(size) < MIN_SIDE <= size[across]:
            across = int(np.argmin(size))
        first, second = (axis for axis in range(3) if axis != across)
        is_axial = across == np.argmax(directions[2])
        is_transposed = is_axial and directions[0, second] > directions[0, first]
        return (second, first, across) if is_transposed else (first, second, across)

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """Time points, slices, rows and columns."""
        size = (*self.header.size, 1, 1, 1, 1)
        columns, rows, depth = (size[axis] for axis in self.axes)
        return size[3], depth, rows, columns

    def as_slices(self, values: np.ndarray) -> np.ndarray:
        """A view of the file's array, with the axes of `shape`."""
        in_file = values.reshape((*self.header.size, 1, 1, 1)[3::-1])
        return in_file.transpose(0, *(3 - axis for axis in reversed(self.axes)))

    def stored(self) -> np.ndarray:
        """All its voxels. They must not be changed."""
        return remembered(self.location, self.decode) if math.prod(self.shape[:2]) > 1 else self.decode()

    def decode(self, first: int | None = None) -> np.ndarray:
        with blaming(self.location), on_disk(self.locations) as path:
            values = format_of(path.name).read_values(path, self.header, first)
            return values.reshape(-1, *values.shape[-2:]) if first else values.reshape(self.header.size[::-1])

    def _check(self) -> None:
        header = self.header
        if header.dtype.kind not in "iufb":
            raise NotCtError("not CT: its voxels are colours, complex numbers or text")
        if math.prod(header.size[4:]) > 1:
            raise NotCtError(f"not CT: it has {len(header.size)} axes, and a scan has at most 4 (x, y, z and time)")
        if header.affine is not None and not (np.isfinite(header.affine).all() and np.linalg.det(header.affine)):
            raise LdctkitError("damaged: its header gives its voxels no size")
        time_points, depth, rows, columns = self.shape
        if problem := matrix_problem(rows, columns, depth * time_points):
            is_image = header.affine is not None or (len(header.size) > 2 and min(rows, columns) >= MIN_SIDE)
            raise LdctkitError(problem) if is_image else NotCtError(f"not a scan: {problem}")


def write_volume(path: Path, header: VolumeHeader, values: np.ndarray, provenance: Provenance, compress: bool) -> None:
    """In the format that the name asks for, and onto the disk for certain. Its folder must be the caller's own."""
    if header.rescale != IDENTITY and not header.own_fields and family_of(path.name) != "nifti":  # these hold no slope
        values = rescaled(values, header.rescale)
    format_of(path.name).write(path, header, values.reshape(header.shape), provenance, compress)
    for name in names_written(path.name, compress):
        with path.with_name(name).open("rb+") as file:
            os.fsync(file.fileno())


def affine_of(axes_mm: list[NDArray[np.float64]], origin_mm: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.vstack([np.column_stack([*axes_mm, origin_mm]), [0, 0, 0, 1]])


def _data_file(header: Location, data_name: str, listed: Mapping[str, Location] | None) -> Location:
    name = inside_folder(data_name)
    if name is None:
        raise LdctkitError("its header points outside its own folder; put the data file beside it, and name it there")
    path = Path(header.path).parent / name
    if listed is None:
        found = Location.of(path, name) if path.is_file() else None
    else:
        found = listed.get(posixpath.normpath(f"{header.folder}/{name}"))
    if found is None or found.size == DANGLING or bool(found.within) != bool(header.within):
        raise LdctkitError(f"its data file {name} is missing; put it beside the header")
    return found

"""A volume file as a series."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.errors import LdctkitError
from ldctkit.core.geometry import Geometry, SliceInfo
from ldctkit.core.provenance import Provenance, digest
from ldctkit.core.stack import Chunk, FloatArray, Stack, matrix_problem
from ldctkit.io.locations import Location
from ldctkit.io.padding import chunk_from_values
from ldctkit.io.series import LeftOut, ScanProtocol, Series, Store, WriteOptions, blaming
from ldctkit.io.whole_files import held, remembered

_MODULES = {".nii": "nifti", ".nii.gz": "nifti", ".nrrd": "itk", ".mha": "itk"}
SUFFIXES = tuple(_MODULES)


class VolumeHeader(NamedTuple):
    size: tuple[int, ...]
    """The axis that runs fastest in the file comes first, and time is the fourth."""
    dtype: np.dtype
    affine: NDArray[np.float64]
    """From a voxel's indices to patient coordinates (LPS) in mm."""
    interval_s: float = 1.0
    rescale: tuple[float, float] = (1.0, 0.0)
    """The slope and intercept that the file gives for its stored values."""
    note: str = ""
    """Holds the provenance."""
    nifti_fields: bytes | None = None
    """A NIfTI source's own header, from which NIfTI output takes all that does not change."""

    def rescaled(self, stored: np.ndarray) -> np.ndarray:
        slope, intercept = self.rescale
        return stored if (slope, intercept) == (1, 0) else (stored * np.float64(slope) + intercept).astype(np.float32)


def is_volume(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) and not name.rpartition("/")[2].startswith("._")  # macOS's side files


def read_volume(location: Location) -> "VolumeSeries | LeftOut":
    """From the header alone. Raises for a damaged file; returns `LeftOut` for one that cannot hold HU."""
    with blaming(location), location.on_disk() as path, path.open("rb") as file:
        header = _format_of(path.name).read_header(path)
        if header.rescaled(np.empty(0, header.dtype)).dtype.kind not in "if" or header.dtype.itemsize == 1:
            return LeftOut((location.name,), f"not HU (its values are {header.dtype.name})")
        file.seek(location.size // 2)
        return VolumeSeries(location, header, digest(str(location.size), file.read(2**20))[:32])


class VolumeStack(Stack):
    def __init__(self, location: Location, header: VolumeHeader, fingerprint: str) -> None:
        self.location, self.header = location, header
        if np.prod(header.size[4:]) > 1:
            raise LdctkitError(f"it has {len(header.size)} axes, and at most 4 are read (x, y, z and time)")
        columns, rows, depth, time_points = (*header.size, 1, 1, 1)[:4]
        if problem := matrix_problem(rows, columns, depth * time_points):
            raise LdctkitError(problem)
        if not (np.isfinite(header.affine).all() and np.linalg.det(header.affine)):
            raise LdctkitError("damaged: its header gives its voxels no size")
        column_mm, row_mm, step_mm = np.linalg.norm(header.affine[:3, :3], axis=0).tolist()
        along_row, along_column = header.affine[:3, 0] / column_mm, header.affine[:3, 1] / row_mm
        origins = header.affine[:3, 3] + np.outer(np.arange(depth), header.affine[:3, 2])
        positions = origins @ np.cross(along_row, along_column)
        order = np.argsort(positions, kind="stable").tolist()
        self.places = [time_index * depth + z for time_index in range(time_points) for z in order]
        """Where each slice stands in the file, whose order runs against the normal if its axes are left-handed."""
        slices = tuple(
            SliceInfo(
                identity=f"{fingerprint}#{place}",
                origin_mm=tuple(origins[place % depth].tolist()),
                position_mm=float(positions[place % depth]),
                thickness_mm=step_mm,
                time_index=place // depth,
                time_s=place // depth * header.interval_s if time_points > 1 else None,
            )
            for place in self.places
        )
        directions = tuple(along_row.tolist()), tuple(along_column.tolist())
        self.geometry = Geometry((rows, columns), (row_mm, column_mm), slices, *directions)

    def stored(self) -> np.ndarray:
        """(slices, rows, columns), in the file's order and type."""

        def decode() -> np.ndarray:
            with blaming(self.location), self.location.on_disk() as path:
                return _format_of(path.name).read_values(path, self.header).reshape(-1, *self.geometry.shape)

        return remembered(self.location, decode)

    def _read(self, indices: tuple[int, ...]) -> Chunk:
        places = [self.places[index] for index in indices]
        return chunk_from_values(indices, self.header.rescaled(self.stored()[places]))


class VolumeSeries(Series):
    def __init__(self, location: Location, header: VolumeHeader, fingerprint: str) -> None:
        self.stack = VolumeStack(location, header, fingerprint)
        self.uid, self.files, self.folder = fingerprint, (location,), location.name
        self.description = self.study_uid = self.patient_id = self.patient_name = ""
        self.protocol = ScanProtocol(thickness_mm=self.stack.geometry.slices[0].thickness_mm)
        self.provenance = Provenance.parse(header.note)
        # These formats name no patient, so only the path says that a changed file is still the same scan.
        self.source_key = f"{Path(location.path).resolve()}\\{location.member}"

    @property
    def stacks(self) -> tuple[Stack, ...]:
        return (self.stack,)

    def axial_part(self) -> "VolumeSeries | None":
        return self if self.stack.geometry.is_axial else None

    @contextmanager
    def open(self) -> Iterator["VolumeSeries"]:
        with held(self.files):
            yield self

    @contextmanager
    def writer(
        self, provenance: Provenance, options: WriteOptions, path_of: Callable[[Location], Path]
    ) -> Iterator[Store]:
        header, values = self.stack.header, self.stack.stored().copy()
        slope, intercept = header.rescale

        def store(stack_number: int, chunk: Chunk, hu: FloatArray) -> None:
            for index, new, padding in zip(chunk.indices, hu, chunk.padding, strict=True):
                new = (new.astype(np.float64) - intercept) / slope
                if values.dtype.kind != "f":
                    new = np.rint(new).clip(np.iinfo(values.dtype).min, np.iinfo(values.dtype).max)
                np.copyto(values[self.stack.places[index]], new, casting="unsafe", where=~padding)

        yield store
        path = path_of(self.stack.location)
        _format_of(path.name).write(path, header, values.reshape(header.size[::-1]), provenance, options.compress)
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def _format_of(name: str) -> ModuleType:
    """Each has `read_header`, `read_values` and `write`, and imports a heavy library."""
    suffix = next(suffix for suffix in SUFFIXES if name.lower().endswith(suffix))
    return import_module(f"{__package__}.{_MODULES[suffix]}")

"""A volume file as a series."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.geometry import Geometry, SliceInfo
from ldctkit.core.provenance import Derivation, Stamp, digest
from ldctkit.core.stack import Chunk, FloatArray, Stack, matrix_problem
from ldctkit.io.locations import Location
from ldctkit.io.padding import chunk_from_values
from ldctkit.io.series import LeftOut, Series, Store, WriteOptions, blaming
from ldctkit.io.volumes.itk import simple_itk
from ldctkit.io.volumes.voxels import NOTES_KEY, Voxels, read_voxels, write_voxels
from ldctkit.io.whole_files import forget, remembered

SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".mha")
_DETACHED = re.compile(rb"^(ElementDataFile(?! *= *local\s)|data ?file:)", re.IGNORECASE | re.MULTILINE)
_SIGNED_TYPES = (
    "16-bit signed integer",
    "32-bit signed integer",
    "64-bit signed integer",
    "32-bit float",
    "64-bit float",
)


def is_volume(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) and not name.rpartition("/")[2].startswith("._")  # macOS's side files


def read_volume(location: Location) -> "VolumeSeries | LeftOut":
    """From the header alone. Raises for a damaged file; returns `LeftOut` for one that cannot hold HU."""
    with blaming(location), location.on_disk() as path, simple_itk("damaged: its header cannot be read") as sitk:
        reader = sitk.ImageFileReader()
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
        pixel_type = sitk.GetPixelIDValueAsString(reader.GetPixelID())
        if pixel_type not in _SIGNED_TYPES:
            return LeftOut((location.name,), f"not HU (its values are {pixel_type})")
        stamp = Stamp.parse(reader.GetMetaData(NOTES_KEY)) if reader.HasMetaDataKey(NOTES_KEY) else None
        with path.open("rb") as file:
            if _DETACHED.search(file.read(2**16)):  # a change to that file would go unseen
                raise LdctkitError("its voxels lie in another file; save it as one file")
            file.seek(location.size // 2)
            fingerprint = digest(str(location.size), file.read(2**20))[:32]
        return VolumeSeries(location, _geometry(reader, fingerprint), fingerprint, stamp)


class VolumeStack(Stack):
    def __init__(self, location: Location, geometry: Geometry) -> None:
        """`geometry` has the slices in the file's order, which runs against the normal if its axes are left-handed."""
        slices = geometry.slices
        self.location = location
        self.places = sorted(
            range(len(slices)), key=lambda index: (slices[index].time_index, slices[index].position_mm)
        )
        self.geometry = replace(geometry, slices=tuple(slices[place] for place in self.places))

    def _read(self, indices: tuple[int, ...]) -> Chunk:
        return chunk_from_values(indices, _voxels(self.location).values[[self.places[index] for index in indices]])


class VolumeSeries(Series):
    def __init__(self, location: Location, geometry: Geometry, fingerprint: str, stamp: Stamp | None) -> None:
        self.stack = VolumeStack(location, geometry)
        self.stamp = stamp
        self.uid, self.source_uid = fingerprint, None
        self.description = self.patient_id = self.patient_name = ""
        self.made_by = stamp.kind if stamp else None
        # These formats name no patient, so only the path says that a changed file is still the same scan.
        self.source_key = f"{Path(location.path).resolve()}\\{location.member}"

    @property
    def files(self) -> tuple[Location, ...]:
        return (self.stack.location,)

    @property
    def folder(self) -> str:
        return self.stack.location.name

    @property
    def stacks(self) -> tuple[Stack, ...]:
        return (self.stack,)

    def axial_part(self) -> "VolumeSeries | None":
        return self if self.stack.geometry.is_axial else None

    @contextmanager
    def open(self) -> Iterator["VolumeSeries"]:
        try:
            yield self
        finally:
            forget(self.stack.location)

    @contextmanager
    def writer(
        self, derivation: Derivation, options: WriteOptions, path_of: Callable[[Location], Path]
    ) -> Iterator[Store]:
        source = _voxels(self.stack.location)
        values = source.values.copy()

        def store(stack_number: int, chunk: Chunk, hu: FloatArray) -> None:
            for index, new, padding in zip(chunk.indices, hu, chunk.padding, strict=True):
                if values.dtype.kind == "i":
                    limits = np.iinfo(values.dtype)
                    new = np.rint(new.astype(np.float64)).clip(limits.min, limits.max)
                np.copyto(values[self.stack.places[index]], new, casting="unsafe", where=~padding)

        yield store
        write_voxels(
            path_of(self.stack.location), replace(source, values=values), str(derivation.stamp), options.compress
        )


def _voxels(location: Location) -> Voxels:
    def read() -> Voxels:
        with blaming(location), location.on_disk() as path:
            return read_voxels(path)

    return remembered(location, read)


def _geometry(reader: Any, fingerprint: str) -> Geometry:
    dimensions = reader.GetDimension()
    if dimensions > 4:
        raise LdctkitError(f"it has {dimensions} axes, and at most 4 are read (x, y, z and time)")
    columns, rows, depth, time_points = (*reader.GetSize(), 1, 1)[:4]
    if problem := matrix_problem(rows, columns, depth * time_points):
        raise LdctkitError(problem)
    column_mm, row_mm, step_mm, interval_s = (*reader.GetSpacing(), 1.0, 1.0)[:4]
    axes, spatial = np.eye(3), min(dimensions, 3)
    axes[:spatial, :spatial] = np.reshape(reader.GetDirection(), (dimensions, dimensions))[:spatial, :spatial]
    origins = np.array((*reader.GetOrigin(), 0.0)[:3]) + np.outer(np.arange(depth) * step_mm, axes[:, 2])
    positions = origins @ np.cross(axes[:, 0], axes[:, 1])
    slices = tuple(
        SliceInfo(
            identity=f"{fingerprint}#{time_index * depth + z}",
            origin_mm=tuple(origins[z].tolist()),
            position_mm=float(positions[z]),
            thickness_mm=step_mm,
            time_index=time_index,
            time_s=time_index * interval_s if time_points > 1 else None,
        )
        for time_index in range(time_points)
        for z in range(depth)
    )
    return Geometry(
        (rows, columns), (row_mm, column_mm), slices, tuple(axes[:, 0].tolist()), tuple(axes[:, 1].tolist())
    )

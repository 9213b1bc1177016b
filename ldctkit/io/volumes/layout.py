"""Write volumes that lie on a stack's grid, slice by slice."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.stack import FloatArray
from ldctkit.io.series import SourceStack
from ldctkit.io.staging import write_new_file
from ldctkit.io.volumes.file import affine_of
from ldctkit.io.volumes.formats import VolumeHeader

_GZIP = 16 + zlib.MAX_WBITS
_MAX_MISPLACED = 0.05  # of a step; positions are rounded


@dataclass(frozen=True)
class VolumeLayout:
    header: VolumeHeader
    places: list[int]
    """Where each slice of the stack stands in the volume."""
    origins_mm: NDArray[np.float64]
    """Of each slice of the volume, in patient coordinates (LPS)."""
    is_even: bool
    """Whether the header puts every slice where it lies. If not, the volume only holds them in order."""

    @classmethod
    def of(cls, stack: SourceStack) -> "VolumeLayout":
        """The maps of a volume file whose third axis is z match it voxel for voxel."""
        geometry = stack.geometry
        places = stack.places
        origins = np.array([info.origin_mm for info in geometry.slices])[np.argsort(places)]
        depth = sum(info.time_index == 0 for info in geometry.slices)
        step = (origins[depth - 1] - origins[0]) / max(depth - 1, 1)
        if depth == 1:
            step = np.array(geometry.normal) * (geometry.slices[0].thickness_mm or 1.0)
        times = geometry.time_points if depth * geometry.time_points == len(stack) else 1
        even = origins[0] + np.outer(np.arange(len(stack)) % (len(stack) // times), step)
        is_even = np.linalg.norm(origins - even, axis=1).max() <= _MAX_MISPLACED * np.linalg.norm(step)
        (rows, columns), (row_mm, column_mm) = geometry.shape, geometry.spacing_mm
        axes = np.multiply(geometry.row_direction, column_mm), np.multiply(geometry.column_direction, row_mm), step
        size = (columns, rows, len(stack) // times, times)
        times_s = [info.time_s for info in geometry.slices[::depth] if info.time_s is not None]
        interval_s = float(np.median(np.diff(times_s))) if len(times_s) > 1 else None
        header = VolumeHeader(
            size if times > 1 else size[:3], np.dtype(np.float32), affine_of([*axes], origins[0]), interval_s
        )
        return cls(header, places, origins, bool(is_even))


class VolumeWriter:
    """Takes slices in any order, and from any thread."""

    def __init__(self, path: Path, layout: VolumeLayout, description: str) -> None:
        from ldctkit.io.volumes.nifti import new_fields

        self._path, self._uncompressed, self._places = path, path.with_suffix(""), layout.places
        fields = new_fields(layout.header)
        fields["descrip"] = description
        with self._uncompressed.open("wb") as file:
            fields.write_to(file)
            self._start = file.tell()

    def write(self, index: int, values: FloatArray) -> None:
        with self._uncompressed.open("rb+") as file:
            file.seek(self._start + self._places[index] * values.nbytes)
            file.write(values.tobytes())

    def finish(self) -> None:
        write_new_file(self._path, self._gzipped())
        self._uncompressed.unlink()

    def _gzipped(self) -> Iterator[bytes]:
        packer = zlib.compressobj(wbits=_GZIP, strategy=zlib.Z_HUFFMAN_ONLY)  # floats hold no repeats worth a search
        with self._uncompressed.open("rb") as file:
            while block := file.read(2**20):
                yield packer.compress(block)
        yield packer.flush()

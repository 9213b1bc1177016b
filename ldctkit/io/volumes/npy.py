"""NumPy's .npy. The provenance follows as a second array, which `numpy.load` does not look at."""

import math
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from ldctkit.core.errors import LdctkitError
from ldctkit.core.provenance import MAX_TEXT, Provenance
from ldctkit.io.values import NotCtError
from ldctkit.io.volumes.formats import VolumeHeader


def read_header(path: Path) -> VolumeHeader:
    with path.open("rb") as file:
        is_first_version = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(file)
        if dtype.hasobject:
            raise NotCtError("a pickle, which could run code; save the scan as an array of numbers")
        following = path.stat().st_size - file.seek(math.prod(shape) * dtype.itemsize, 1)
        if following < 0:
            raise LdctkitError("truncated: its voxels stop short")
        note = ""
        if 0 < following < 2 * MAX_TEXT:
            with suppress(ValueError, AttributeError, EOFError):
                note = np.load(file, allow_pickle=False).item().decode()
    return VolumeHeader.of_array(shape, dtype, note)


def read_values(path: Path, header: VolumeHeader, first: int | None = None) -> np.ndarray:
    if first and len(header.size) > 2:
        return np.array(np.load(path, mmap_mode="r", allow_pickle=False).squeeze()[:first])
    return np.load(path, allow_pickle=False)


def write(path: Path, header: VolumeHeader, values: np.ndarray, provenance: Provenance, compress: bool) -> None:
    with path.open("wb") as file:
        np.save(file, np.ascontiguousarray(values))
        np.save(file, np.bytes_(str(provenance)))

"""Make good three losses in ITK's handling of NIfTI-1.

It reads a truncated file without complaint, reads NaN as 0 (which is water), and rewrites the qform and sform as one
matrix without shear (which moves every slice of a tilted scan).
"""

import gzip
import shutil
import struct
from pathlib import Path
from typing import IO

import numpy as np

from ldctkit.core.errors import LdctkitError

_HEADER_BYTES = 348
_GEOMETRY_FIELDS = {76: "8f", 123: "B", 252: "2h18f"}  # by offset: pixdim, xyzt_units, and qform_code to srow_z
_FLOAT_TYPES = {16: "f4", 64: "f8"}


def is_nifti(name: str) -> bool:
    return name.lower().endswith((".nii", ".nii.gz"))


def check_and_complete(path: Path, values: np.ndarray) -> bytes:
    """Raise if the file is cut short, put its NaN back into `values`, and return its header."""
    with _open(path) as file:
        header = file.read(_HEADER_BYTES)
        order = _byte_order(header)
        datatype, bits = struct.unpack_from(order + "2h", header, 70)
        file.seek(max(_HEADER_BYTES, int(struct.unpack_from(order + "f", header, 108)[0])))
        for image in values:
            size = image.size * bits // 8
            if len(data := file.read(size)) < size:
                raise LdctkitError("truncated: its voxels stop short")
            if datatype in _FLOAT_TYPES:
                stored = np.frombuffer(data, order + _FLOAT_TYPES[datatype]).reshape(image.shape)
                np.copyto(image, stored, where=~np.isfinite(stored))
        file.read(1)  # gzip checks its sum at the end
    return header


def finish(written: Path, source_header: bytes | None, target: Path) -> None:
    """Give an uncompressed file from ITK its source's geometry, and move it to `target`, compressing if so named."""
    with written.open("rb+") as file:
        header = bytearray(file.read(_HEADER_BYTES))
        if source_header:
            for offset, layout in _GEOMETRY_FIELDS.items():
                values = struct.unpack_from(_byte_order(source_header) + layout, source_header, offset)
                struct.pack_into(_byte_order(header) + layout, header, offset, *values)
            file.seek(0)
            file.write(header)
    if not target.name.lower().endswith(".gz"):
        written.rename(target)
        return
    with written.open("rb") as file, gzip.GzipFile(target, "wb", compresslevel=1, mtime=0) as packed:
        shutil.copyfileobj(file, packed)
    written.unlink()


def _open(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(path) if path.name.lower().endswith(".gz") else path.open("rb")


def _byte_order(header: bytes | bytearray) -> str:
    for order in "<>":
        if header[:4] == struct.pack(order + "i", _HEADER_BYTES):
            return order
    raise LdctkitError("it is not NIfTI-1")

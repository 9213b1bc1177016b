"""NIfTI-1 and NIfTI-2, through nibabel. Unlike ITK it keeps NaN, the scaling, and the shear of a tilted scan."""

import gzip
import os
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.provenance import Provenance
from ldctkit.io.values import IDENTITY
from ldctkit.io.volumes.formats import VolumeHeader

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_MM = {1: 1e3, 3: 1e-3}  # by the codes of metres and microns
_SECONDS = {16: 1e-3, 24: 1e-6}


def read_header(path: Path) -> VolumeHeader:
    with _open(path) as file:
        fields = _fields(file)
    own_fields, units = {"header": fields.binaryblock}, int(fields["xyzt_units"])
    fields["pixdim"][1:] = steps = np.where(fields["pixdim"][1:] == 0, 1, np.abs(fields["pixdim"][1:]))
    if fields["sform_code"] or fields["qform_code"]:
        affine = LPS_TO_RAS @ fields.get_best_affine()
    else:
        affine = np.diag([*steps[:3], 1.0])
    affine[:3] *= _MM.get(units & 7, 1)
    slope, intercept = np.nan_to_num([fields["scl_slope"], fields["scl_inter"]], posinf=0, neginf=0).tolist()
    stamp = fields["descrip"].item().decode("latin-1")
    comments = [extension.content.decode("latin-1").rstrip("\0") for extension in fields.extensions]
    return VolumeHeader(
        fields.get_data_shape(),
        fields.get_data_dtype(),
        affine,
        interval_s=float(steps[3]) * _SECONDS.get(units & 56, 1),
        rescale=(slope, intercept) if slope else IDENTITY,
        note=next((comment for comment in comments if stamp and comment.endswith(stamp)), stamp),
        own_fields=own_fields,
    )


def read_values(path: Path, header: VolumeHeader, first: int | None = None) -> np.ndarray:
    values = np.empty(header.size[::-1], header.dtype).reshape(-1, *header.size[1::-1])[:first]
    with _open(path) as file:
        fields = _fields(file)
        file.seek(max(fields.get_data_offset(), fields.single_vox_offset))
        for image in values:  # gzip would make a copy of the whole
            if file.readinto(image.reshape(-1).view(np.uint8)) < image.nbytes:
                raise LdctkitError("truncated: its voxels stop short")
        if first is None:
            file.seek(0, os.SEEK_END)  # gzip checks its sum at the end
    return values


def write(path: Path, header: VolumeHeader, values: np.ndarray, provenance: Provenance, compress: bool) -> None:
    if header.own_fields:
        fields = _header_type(header.own_fields["header"])(header.own_fields["header"], check=False)
    else:
        fields = new_fields(header)
    fields["descrip"], fields["vox_offset"] = str(provenance.stamp), 0
    fields.extensions.append(nibabel.nifti1.Nifti1Extension("comment", str(provenance).encode()))
    is_gzip = path.suffix.lower() == ".gz"
    with gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) if is_gzip else path.open("wb") as file:
        fields.write_to(file)
        for image in values.reshape(-1, *header.size[1::-1]):
            file.write(image.astype(fields.get_data_dtype(), copy=False).tobytes())


def new_fields(header: VolumeHeader) -> nibabel.Nifti1Header:
    fields = nibabel.Nifti1Header()
    fields.set_data_shape(header.size)
    fields.set_data_dtype(header.dtype)
    fields.set_xyzt_units("mm", "sec")
    fields.set_slope_inter(*header.rescale)
    affine = LPS_TO_RAS @ np.asarray(header.affine)
    fields.set_sform(affine, "scanner")
    normal = np.cross(affine[:3, 0], affine[:3, 1])
    affine[:3, 2] = normal * (normal @ affine[:3, 2]) / (normal @ normal)  # a qform cannot be sheared
    fields.set_qform(affine, "scanner")
    fields["pixdim"][4] = header.interval_s or 1
    return fields


def _open(path: Path) -> Any:
    """A name often says wrongly whether the file is compressed."""
    with path.open("rb") as file:
        is_gzip = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if is_gzip else path.open("rb")


def _fields(file: Any) -> Any:
    header_type = _header_type(file.read(nibabel.Nifti2Header.sizeof_hdr))
    file.seek(0)
    fields = header_type.from_fileobj(file, check=False)  # its checks print to stderr
    fields["pixdim"][0] = -1 if fields["pixdim"][0] < 0 else 1
    return fields


def _header_type(start: bytes) -> Any:
    for header_type in (nibabel.Nifti2Header, nibabel.Nifti1Header):
        if header_type.may_contain_header(start):
            return header_type
    raise LdctkitError("damaged: it does not begin with a NIfTI header")

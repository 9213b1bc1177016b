"""NIfTI-1 and NIfTI-2, through nibabel. Unlike ITK it keeps NaN, the scaling, and the shear of a tilted scan."""

import gzip
import os
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.provenance import Provenance
from ldctkit.io.volumes.series import VolumeHeader

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_SCALES = {"meter": 1e3, "micron": 1e-3, "msec": 1e-3, "usec": 1e-6}  # to mm and s


def read_header(path: Path) -> VolumeHeader:
    with _open(path, "rb") as file:
        fields = _fields(file)
    size, (length_unit, time_unit) = fields.get_data_shape(), fields.get_xyzt_units()
    steps = np.where(fields["pixdim"][1:5] == 0, 1, np.abs(fields["pixdim"][1:5]))
    if fields["sform_code"] or fields["qform_code"]:
        affine = LPS_TO_RAS @ fields.get_best_affine()
    else:
        affine = np.diag([*steps[:3], 1.0])
    affine[:3] *= _SCALES.get(length_unit, 1)
    slope, intercept = fields.get_slope_inter()
    rescale = (1.0, 0.0) if slope is None else (slope, intercept)
    stamp = fields["descrip"].item().decode("latin-1")
    comments = [extension.content.decode("latin-1").rstrip("\0") for extension in fields.extensions]
    note = next((comment for comment in comments if stamp and comment.endswith(stamp)), stamp)
    interval_s = float(steps[3]) * _SCALES.get(time_unit, 1)
    return VolumeHeader(size, fields.get_data_dtype(), affine, interval_s, rescale, note, fields.binaryblock)


def read_values(path: Path, header: VolumeHeader) -> np.ndarray:
    values = np.empty(header.size[::-1], header.dtype)
    with _open(path, "rb") as file:
        fields = _fields(file)
        file.seek(max(fields.get_data_offset(), fields.single_vox_offset))
        for image in values.reshape(-1, np.prod(header.size[:2])):  # gzip would make a copy of the whole
            if file.readinto(image.view(np.uint8)) < image.nbytes:
                raise LdctkitError("truncated: its voxels stop short")
        file.seek(0, os.SEEK_END)  # gzip checks its sum at the end
    return values


def write(path: Path, header: VolumeHeader, values: np.ndarray, provenance: Provenance, compress: bool) -> None:
    if header.nifti_fields:
        fields = _header_type(header.nifti_fields)(header.nifti_fields, check=False)
    else:
        fields = new_fields(header)
    fields["descrip"], fields["vox_offset"] = str(provenance.stamp), 0
    fields.extensions.append(nibabel.nifti1.Nifti1Extension("comment", str(provenance).encode()))
    with _open(path, "wb") as file:
        fields.write_to(file)
        for image in values.astype(fields.get_data_dtype(), copy=False).reshape(-1, np.prod(header.size[:2])):
            file.write(image.tobytes())


def new_fields(header: VolumeHeader) -> nibabel.Nifti1Header:
    fields = nibabel.Nifti1Header()
    fields.set_data_shape(header.size)
    fields.set_data_dtype(header.dtype)
    fields.set_xyzt_units("mm", "sec")
    affine = LPS_TO_RAS @ header.affine
    fields.set_sform(affine, "scanner")
    normal = np.cross(affine[:3, 0], affine[:3, 1])
    affine[:3, 2] = normal * (normal @ affine[:3, 2]) / (normal @ normal)  # a qform cannot be sheared
    fields.set_qform(affine, "scanner")
    fields["pixdim"][4] = header.interval_s
    return fields


def _open(path: Path, mode: str) -> Any:
    return gzip.GzipFile(path, mode, compresslevel=1, mtime=0) if path.suffix.lower() == ".gz" else path.open(mode)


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

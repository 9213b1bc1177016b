"""NRRD, through pynrrd. Unlike ITK it keeps the units, and the place of a list axis."""

import io
import re
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.provenance import Provenance
from ldctkit.io.locations import inside_folder
from ldctkit.io.values import NotCtError
from ldctkit.io.volumes.formats import VolumeHeader

_NOTES_KEY = "ITK_FileNotes"
_MM = {"m": 1e3, "dm": 100, "cm": 10, "um": 1e-3, "micron": 1e-3, "microns": 1e-3}
_TO_LPS = {
    "right-anterior-superior": (-1, -1, 1),
    "ras": (-1, -1, 1),
    "left-anterior-superior": (1, -1, 1),
    "las": (1, -1, 1),
}
_KEPT = (
    "space",
    "space dimension",
    "space directions",
    "space origin",
    "space units",
    "kinds",
    "spacings",
    "units",
    "thicknesses",
    "centerings",
    "labels",
    "axis mins",
    "axis maxs",
)
_DATA_FIELDS = ("data file", "datafile")
_DATE = re.compile(rb"(?<=\n# )on [^\n]*")


def read_header(path: Path) -> VolumeHeader:
    fields = nrrd.read_header(str(path))
    sizes, kinds = fields["sizes"].tolist(), fields.get("kinds", [])
    if any("color" in kind.lower() for kind in kinds):
        raise NotCtError("not CT: each voxel holds a colour")
    data_name = next((fields[key] for key in _DATA_FIELDS if key in fields), None)
    if data_name and (data_name.startswith("LIST") or "%" in data_name):
        raise LdctkitError("its voxels are spread over several files; save it as one .nrrd file")
    steps = _steps(fields)
    lists = [axis for axis in range(len(sizes)) if np.isnan(steps[axis]).any()]
    order = [axis for axis in range(len(sizes)) if axis not in lists] + lists
    spatial = order[: min(3, len(sizes) - len(lists))]
    affine, space = np.eye(4), min(3, steps.shape[1])
    affine[:space, : len(spatial)] = steps[spatial, :space].T
    affine[:space, 3] = np.nan_to_num(fields.get("space origin", np.zeros(3)))[:space]
    affine[:3] *= np.array(_TO_LPS.get(fields.get("space", "").lower(), (1, 1, 1)))[:, None]
    affine[:3] *= _MM.get(next(filter(None, fields.get("space units") or fields.get("units", [])), "mm").lower(), 1)
    size = [sizes[axis] for axis in order]
    if lists and len(spatial) == 2:  # a list of single slices is a series in time
        size.insert(2, 1)
    return VolumeHeader(
        tuple(size),
        _dtype(fields),
        affine,
        interval_s=float(np.linalg.norm(steps[3])) if len(sizes) == 4 and not lists else None,
        note=fields.get(_NOTES_KEY, ""),
        data_name=data_name,
        own_fields={
            "order": order,
            "kept": {key: fields[key] for key in _KEPT if key in fields},
            "shape": tuple(sizes[axis] for axis in reversed(order)),
        },
    )


def read_values(path: Path, header: VolumeHeader, first: int | None = None) -> np.ndarray:
    with path.open("rb") as file:
        fields = nrrd.read_header(file)
        for key in _DATA_FIELDS:  # so that pynrrd opens no file by itself
            fields.pop(key, None)
        if header.data_name is None:
            values = nrrd.read_data(fields, file)
        else:
            with (path.parent / str(inside_folder(header.data_name))).open("rb") as data:
                values = nrrd.read_data(fields, data)
    return values.transpose((header.own_fields or {})["order"]).T


def write(path: Path, header: VolumeHeader, values: np.ndarray, provenance: Provenance, compress: bool) -> None:
    if header.own_fields:
        fields, values = dict(header.own_fields["kept"]), values.T.transpose(np.argsort(header.own_fields["order"]))
    else:
        values, affine = np.atleast_3d(values.T), np.asarray(header.affine)
        fields = {
            "space": "left-posterior-superior",
            "space directions": np.vstack([affine[:3, :3].T, np.full(3, np.nan)])[: values.ndim],
            "space origin": affine[:3, 3],
            "kinds": ["domain", "domain", "domain", "list"][: values.ndim],
        }
    fields |= {"encoding": "gzip" if compress else "raw", _NOTES_KEY: str(provenance)}
    written = path.with_suffix(path.suffix.lower())  # pynrrd wants lower case
    nrrd.write(str(written), values, fields, compression_level=1)
    with written.open("rb+") as file:  # its comment gives the time, and a rerun must give the same bytes
        start = file.read(128)
        file.seek(0)
        file.write(_DATE.sub(lambda date: b" " * len(date[0]), start))
    written.rename(path)


def _steps(fields: dict[str, Any]) -> np.ndarray:
    """A vector for each axis, which is NaN where the axis is a list."""
    if "space directions" in fields:
        return np.asarray(fields["space directions"], float)
    count = fields["dimension"]
    is_list = np.array(
        [kind not in ("domain", "space", "time", "???", "none") for kind in fields.get("kinds", ["domain"] * count)]
    )
    steps = np.full((count, count), np.nan)
    steps[~is_list] = np.eye(count)[: count - is_list.sum()]
    return steps * np.nan_to_num(fields.get("spacings", np.ones(count)), nan=1)[:, None]


def _dtype(fields: dict[str, Any]) -> np.dtype:
    """Of one voxel, which pynrrd reads, as it has no public table of NRRD's many names for a type."""
    voxel = {"type": fields["type"], "encoding": "raw", "endian": "little", "dimension": 1, "sizes": np.ones(1, int)}
    return nrrd.read_data(voxel, io.BytesIO(bytes(8))).dtype

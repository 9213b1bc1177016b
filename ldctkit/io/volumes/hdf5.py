"""HDF5 with one dataset of images, through h5py. LoDoPaB-CT calls it `data`."""

from pathlib import Path

import h5py
import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.provenance import Provenance
from ldctkit.io.values import NotCtError
from ldctkit.io.volumes.formats import VolumeHeader

_NOTES_KEY = "provenance"
_USUAL_NAMES = ("data", "image", "images", "ct")
# Leuschner et al., Scientific Data 8:109 (2021): attenuation over 81.35858/m, with water at 20/m and air at 0.02/m.
_LODOPAB_RESCALE = (4072.0, -1001.0)
_LODOPAB_IMAGE, _LODOPAB_SINOGRAM = (362, 362), (1000, 513)


def read_header(path: Path) -> VolumeHeader:
    with h5py.File(path, locking=False) as file:
        names: list[str] = []
        file.visit(names.append)  # follows no link to another file
        names = [name for name in names if isinstance(file[name], h5py.Dataset) and file[name].ndim > 1]
        names = [name for name in _USUAL_NAMES if name in names][:1] or names
        if len(names) != 1:
            raise NotCtError(f"HDF5 with {len(names)} datasets of images; name the one that holds the scan 'data'")
        dataset = file[names[0]]
        if dataset.external or dataset.is_virtual:
            raise LdctkitError("its voxels lie in other files; save it as one file")
        if dataset.shape[-2:] == _LODOPAB_SINOGRAM:
            raise NotCtError("LoDoPaB-CT's sinograms, not images; reconstruct them first")
        header = VolumeHeader.of_array(dataset.shape, dataset.dtype, str(file.attrs.get(_NOTES_KEY, "")), name=names[0])
        return header._replace(usual_rescale=_LODOPAB_RESCALE if dataset.shape[-2:] == _LODOPAB_IMAGE else None)


def read_values(path: Path, header: VolumeHeader, first: int | None = None) -> np.ndarray:
    with h5py.File(path, locking=False) as file:
        return file[(header.own_fields or {})["name"]][: first if len(header.size) > 2 else None].squeeze()


def write(path: Path, header: VolumeHeader, values: np.ndarray, provenance: Provenance, compress: bool) -> None:
    with path.open("wb+") as stream, h5py.File(stream, "w") as file:
        file.create_dataset((header.own_fields or {})["name"], data=values, compression="gzip" if compress else None)
        file.attrs[_NOTES_KEY] = str(provenance)

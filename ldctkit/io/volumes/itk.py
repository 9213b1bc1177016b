"""NRRD and MetaImage, through SimpleITK."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK

from ldctkit.core.errors import LdctkitError
from ldctkit.core.provenance import Provenance
from ldctkit.io.volumes.series import VolumeHeader

_NOTES_KEY = "ITK_FileNotes"
_DETACHED = re.compile(rb"^(ElementDataFile(?! *= *local\s)|data ?file:)", re.IGNORECASE | re.MULTILINE)
_STDERR = 2
_redirecting = threading.Lock()


def read_header(path: Path) -> VolumeHeader:
    with path.open("rb") as file:
        if _DETACHED.search(file.read(2**16)):  # a change to that file would go unseen
            raise LdctkitError("its voxels lie in another file; save it as one file")
    reader = SimpleITK.ImageFileReader()
    reader.SetFileName(str(path))
    with _quietly("damaged: its header cannot be read"):
        reader.ReadImageInformation()
    dimensions, affine = reader.GetDimension(), np.eye(4)
    axes, spatial = np.reshape(reader.GetDirection(), (dimensions, -1)) * reader.GetSpacing(), min(dimensions, 3)
    affine[:spatial, :spatial], affine[:spatial, 3] = axes[:spatial, :spatial], reader.GetOrigin()[:spatial]
    voxel = SimpleITK.GetArrayFromImage(SimpleITK.Image([1, 1], reader.GetPixelID()))
    dtype = voxel.dtype if reader.GetNumberOfComponents() == 1 else np.dtype(np.void)
    note = reader.GetMetaData(_NOTES_KEY) if reader.HasMetaDataKey(_NOTES_KEY) else ""
    return VolumeHeader(reader.GetSize(), dtype, affine, (*reader.GetSpacing(), 1.0, 1.0)[3], note=note)


def read_values(path: Path, header: VolumeHeader) -> np.ndarray:
    with _quietly("truncated or damaged: its voxels cannot be read"):
        return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))


def write(path: Path, header: VolumeHeader, values: np.ndarray, provenance: Provenance, compress: bool) -> None:
    dimensions, axes = len(header.size), np.diag([1.0, 1.0, 1.0, header.interval_s])
    axes[:3, :3] = header.affine[:3, :3]
    axes = axes[:dimensions, :dimensions]
    values = header.rescaled(values)  # these formats hold no slope
    image = SimpleITK.GetImageFromArray(values.astype(values.dtype.newbyteorder("="), copy=False), isVector=False)
    image.SetOrigin([*header.affine[:3, 3], 0.0][:dimensions])
    image.SetSpacing(np.linalg.norm(axes, axis=0).tolist())
    image.SetDirection((axes / image.GetSpacing()).ravel().tolist())
    image.SetMetaData(_NOTES_KEY, str(provenance))
    written = path.with_suffix(path.suffix.lower())  # ITK wants lower case
    with _quietly("the volume was not written whole; is the disk full?"):
        SimpleITK.WriteImage(image, written, compress)
        del image
        SimpleITK.ReadImage(written)  # some of ITK's writers ignore a full disk
    written.rename(path)


@contextmanager
def _quietly(failure: str) -> Iterator[None]:
    """`failure` replaces ITK's own messages, which run to pages. Its libraries print theirs whatever they are told."""
    with _redirecting, open(os.devnull, "wb") as sink:  # noqa: PTH123
        saved = os.dup(_STDERR)
        try:
            os.dup2(sink.fileno(), _STDERR)
            yield
        except RuntimeError as error:
            raise LdctkitError(failure) from error
        finally:
            os.dup2(saved, _STDERR)
            os.close(saved)

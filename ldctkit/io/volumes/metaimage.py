"""MetaImage, through SimpleITK."""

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
from ldctkit.io.values import NotCtError
from ldctkit.io.volumes.formats import VolumeHeader

_NOTES_KEY = "ITK_FileNotes"
_DATA_FILE = re.compile(rb"^\s*ElementDataFile\W[ \t=:]*([^\r\n]*)", re.MULTILINE)
_STDERR = 2
_redirecting = threading.Lock()


def read_header(path: Path) -> VolumeHeader:
    with path.open("rb") as file:
        pointer = _DATA_FILE.search(file.read(2**20))
    if pointer is None:
        raise LdctkitError("damaged: its header names no ElementDataFile")
    data_name = os.fsdecode(pointer[1].strip())
    if data_name.startswith("LIST") or "%" in data_name:
        raise LdctkitError("its voxels are spread over several files; save it as one .mha file")
    reader = _reader(path)
    with _quietly("damaged: its header cannot be read"):
        reader.ReadImageInformation()
    if reader.GetNumberOfComponents() > 1:
        raise NotCtError("not CT: each voxel holds a colour or a vector")
    dimensions, affine = reader.GetDimension(), np.eye(4)
    axes, spatial = np.reshape(reader.GetDirection(), (dimensions, -1)) * reader.GetSpacing(), min(dimensions, 3)
    affine[:spatial, :spatial], affine[:spatial, 3] = axes[:spatial, :spatial], reader.GetOrigin()[:spatial]
    return VolumeHeader(
        reader.GetSize(),
        SimpleITK.GetArrayFromImage(SimpleITK.Image([1, 1], reader.GetPixelID())).dtype,
        affine,
        interval_s=reader.GetSpacing()[3] if dimensions > 3 else None,
        note=reader.GetMetaData(_NOTES_KEY) if reader.HasMetaDataKey(_NOTES_KEY) else "",
        data_name=None if data_name in ("LOCAL", "Local", "local") else data_name,
    )


def read_values(path: Path, header: VolumeHeader, first: int | None = None) -> np.ndarray:
    reader = _reader(path)
    if first and len(header.size) == 3:
        reader.SetExtractSize([*header.size[:2], min(first, header.size[2])])
    with _quietly("truncated or damaged: its voxels cannot be read"):
        return SimpleITK.GetArrayFromImage(reader.Execute())


def write(path: Path, header: VolumeHeader, values: np.ndarray, provenance: Provenance, compress: bool) -> None:
    dimensions, axes = len(header.size), np.diag([1.0, 1.0, 1.0, header.interval_s or 1.0])
    affine = np.asarray(header.affine)
    axes[:3, :3] = affine[:3, :3]
    axes = axes[:dimensions, :dimensions]
    image = SimpleITK.GetImageFromArray(values.astype(values.dtype.newbyteorder("="), copy=False), isVector=False)
    image.SetOrigin([*affine[:3, 3], 0.0][:dimensions])
    image.SetSpacing(np.linalg.norm(axes, axis=0).tolist())
    image.SetDirection((axes / image.GetSpacing()).ravel().tolist())
    image.SetMetaData(_NOTES_KEY, str(provenance))
    written = path.with_suffix(path.suffix.lower())  # ITK wants lower case
    with _quietly("the volume was not written whole; is the disk full?"):
        SimpleITK.WriteImage(image, written, compress)
        del image
        SimpleITK.ReadImage(written)  # some of ITK's writers ignore a full disk
    written.rename(path)


def _reader(path: Path) -> SimpleITK.ImageFileReader:
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    return reader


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

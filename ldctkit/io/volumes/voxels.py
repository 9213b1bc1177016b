"""Read and write a volume's voxels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.io.durable import sync
from ldctkit.io.volumes import nifti
from ldctkit.io.volumes.itk import simple_itk

NOTES_KEY = "ITK_FileNotes"  # NIfTI keeps this one as its description; the others keep any key


@dataclass(frozen=True)
class Voxels:
    values: np.ndarray
    """(slices, rows, columns), in the file's order and type."""
    size: tuple[int, ...]
    origin: tuple[float, ...]
    spacing: tuple[float, ...]
    direction: tuple[float, ...]
    nifti_header: bytes | None


def read_voxels(path: Path) -> Voxels:
    with simple_itk("truncated or damaged: its voxels cannot be read") as sitk:
        image = sitk.ReadImage(path)
        values = sitk.GetArrayFromImage(image).reshape(-1, *image.GetSize()[1::-1])
    header = nifti.check_and_complete(path, values) if nifti.is_nifti(path.name) else None
    return Voxels(values, image.GetSize(), image.GetOrigin(), image.GetSpacing(), image.GetDirection(), header)


def write_voxels(path: Path, voxels: Voxels, notes: str, compress: bool) -> None:
    """In the format that the name of `path` asks for. Its folder must be the caller's own."""
    is_nifti = nifti.is_nifti(path.name)
    written = path.with_name("partial" + (".nii" if is_nifti else path.suffix.lower()))  # ITK wants lower case
    with simple_itk("the volume cannot be written; is the disk full?") as sitk:
        image = sitk.GetImageFromArray(voxels.values.reshape(voxels.size[::-1]), isVector=False)
        image.SetOrigin(voxels.origin)
        image.SetSpacing(voxels.spacing)
        image.SetDirection(voxels.direction)
        image.SetMetaData(NOTES_KEY, notes)
        sitk.WriteImage(image, written, compress and not is_nifti)
        del image
    try:
        read_voxels(written)
    except LdctkitError as error:  # some of ITK's writers ignore a full disk
        raise LdctkitError("the volume was not written whole; is the disk full?") from error
    if is_nifti:
        nifti.finish(written, voxels.nifti_header, path)
    else:
        written.rename(path)
    sync(path)

"""A small scan with the landmarks of CT, and volume files written and read by libraries other than ldctkit's code."""

import h5py
import nibabel
import nrrd
import numpy as np
import SimpleITK as sitk
import tifffile
from PIL import Image

SPACING_MM = (0.8, 0.5, 2.5)  # rows, columns, z
ORIGIN_MM = (-12.5, 30, 101)


def body_hu(slices=4, rows=48, columns=56, seed=0):
    """Whole HU: air, a ring of fat, soft tissue and a bone off centre, with noise."""
    y, x = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    radius = np.hypot(y / 0.8, x / 0.9)
    image = np.select([np.hypot(y - 0.4, x - 0.2) < 0.12, radius < 0.8, radius < 1], [700, 50, -100], -1000)
    noise = np.random.default_rng(seed).normal(0, 15, (slices, rows, columns))
    return (image + noise).round().clip(-1024).astype(np.int16)


def save_nifti(path, values, order=(2, 1, 0), flips=(), kind=nibabel.Nifti1Image):
    """`values` are (z, rows, columns). `order` says which of these the file's axes are, and `flips` run backwards."""
    steps = np.array([[0, 0, SPACING_MM[2]], [0, SPACING_MM[0], 0], [SPACING_MM[1], 0, 0]], float)
    origin = np.array(ORIGIN_MM, float)
    for axis in flips:
        origin, values = origin + (values.shape[axis] - 1) * steps[axis], np.flip(values, axis)
        steps[axis] *= -1
    affine = np.eye(4)
    affine[:3] = np.column_stack([*steps[list(order)], origin]) * [[-1], [-1], [1]]
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(kind(values.transpose(order), affine), path)
    return path


def save_volume(path, values):
    """(z, rows, columns), in the format of its name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    match path.suffix:
        case ".npy":
            np.save(path, values)
        case ".tif":
            tifffile.imwrite(path, values, photometric="minisblack")
        case ".h5":
            with h5py.File(path, "w") as file:
                file["data"] = values
        case ".png":
            for number, image in enumerate(values, start=8):
                Image.fromarray(image).save(path.with_stem(f"{path.stem}{number}"))
        case _:
            image = sitk.GetImageFromArray(values)
            image.SetOrigin(ORIGIN_MM)
            image.SetSpacing([SPACING_MM[1], SPACING_MM[0], SPACING_MM[2]])
            sitk.WriteImage(image, path)
    return path


def load_volume(path):
    """What `save_volume` was given."""
    match path.suffix:
        case ".npy":
            return np.load(path)
        case ".tif":
            return tifffile.imread(path)
        case ".h5":
            with h5py.File(path) as file:
                return file["data"][:]
        case ".png":
            paths = sorted(path.parent.glob("*.png"), key=lambda other: int(other.stem.removeprefix(path.stem)))
            return np.stack([np.asarray(Image.open(other)) for other in paths])
        case ".nii":
            return np.asarray(nibabel.load(path).dataobj).T
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def save_nrrd(path, values, **fields):
    nrrd.write(str(path), values, fields)
    return path

"""The volume formats, and what each says of its voxels."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.provenance import Provenance
from ldctkit.io.values import IDENTITY, Rescale

FAMILIES = {
    **dict.fromkeys((".nii", ".nii.gz"), "nifti"),
    **dict.fromkeys((".nrrd", ".nhdr"), "nrrd"),
    **dict.fromkeys((".mha", ".mhd"), "metaimage"),
    ".npy": "npy",
    **dict.fromkeys((".tif", ".tiff"), "tiff"),
    ".png": "png",
    **dict.fromkeys((".h5", ".hdf5"), "hdf5"),
}
"""By the ending of a file's name: the module that reads and writes it."""
WITH_GEOMETRY = ("nifti", "nrrd", "metaimage")
CONVERTED_TO = (*WITH_GEOMETRY, "npy")
SUFFIX_OF_FORMAT = {"nifti": ".nii.gz", "nrrd": ".nrrd", "mha": ".mha", "npy": ".npy"}
_DATA_SUFFIXES = {".mhd": (".raw", ".zraw"), ".nhdr": (".raw", ".raw.gz")}  # plain, and compressed


class VolumeHeader(NamedTuple):
    size: tuple[int, ...]
    """The axis that runs fastest in the file comes first, and time is the fourth."""
    dtype: np.dtype
    affine: NDArray[np.float64] | None = None
    """From a voxel's indices to patient coordinates (LPS) in mm, where the format has them."""
    interval_s: float | None = None
    rescale: Rescale = IDENTITY
    """The slope and intercept that the file gives for its stored values."""
    note: str = ""
    """Holds the provenance."""
    data_name: str | None = None
    """The file that holds the voxels, if that is another."""
    pixel_mm: tuple[float, float] | None = None
    """This and the next are for a format that has a spacing and no affine."""
    step_mm: float | None = None
    usual_rescale: Rescale | None = None
    """How files of this kind tend to be normalised."""
    own_fields: Mapping[str, Any] | None = None
    """Whatever else output in the same format takes from its source."""

    @classmethod
    def of_array(cls, shape: tuple[int, ...], dtype: Any, note: str, **own_fields: Any) -> "VolumeHeader":
        """Axes of length 1, as for a channel, are left out."""
        size = tuple(length for length in reversed(shape) if length != 1)
        return cls(size, np.dtype(dtype), note=note, own_fields={"shape": shape, **own_fields})

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the array as a file of the source's format holds it."""
        return (self.own_fields or {}).get("shape", self.size[::-1])


class VolumeFormat(Protocol):
    """Each is a module of this package, and is imported when it is needed."""

    def read_header(self, path: Path) -> VolumeHeader:
        """Raises `NotCtError` for a sound file that holds no scan."""

    def read_values(self, path: Path, header: VolumeHeader, first: int | None = None) -> np.ndarray:
        """As they are stored, with the slowest axis first. With `first`, that many images from the start will do."""

    def write(
        self, path: Path, header: VolumeHeader, values: np.ndarray, provenance: Provenance, compress: bool
    ) -> None:
        """`values` have the shape `header.shape`."""


def suffix_of(name: str) -> str | None:
    """In lower case. None unless it is that of a volume format."""
    if name.rpartition("/")[2].startswith("._"):  # macOS's side files
        return None
    return next((suffix for suffix in FAMILIES if name.lower().endswith(suffix)), None)


def stem_of(name: str) -> str:
    return name[: len(name) - len(suffix_of(name) or "")]


def family_of(name: str) -> str | None:
    return FAMILIES.get(suffix_of(name) or "")


def format_of(name: str) -> VolumeFormat:
    return cast(VolumeFormat, import_module(f"{__package__}.{family_of(name)}"))


def names_written(name: str, compress: bool) -> tuple[str, ...]:
    """A volume's own name, and that of its data file if the format has one."""
    data_suffixes = _DATA_SUFFIXES.get(suffix_of(name) or "")
    return (name, stem_of(name) + data_suffixes[compress]) if data_suffixes else (name,)


def headers_for(data_name: str) -> list[str]:
    """The names of the headers that `names_written` would give this data file."""
    return [
        data_name.removesuffix(data_suffix) + suffix
        for suffix, data_suffixes in _DATA_SUFFIXES.items()
        for data_suffix in data_suffixes
        if data_name.endswith(data_suffix)
    ]

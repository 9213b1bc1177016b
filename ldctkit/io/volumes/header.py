"""What every volume format says of its voxels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class VolumeHeader(NamedTuple):
    size: tuple[int, ...]
    """The axis that runs fastest in the file comes first, and time is the fourth."""
    dtype: np.dtype
    affine: NDArray[np.float64]
    """From a voxel's indices to patient coordinates (LPS) in mm."""
    interval_s: float = 1.0
    rescale: tuple[float, float] = (1.0, 0.0)
    """The slope and intercept that the file gives for its stored values."""
    note: str = ""
    """Holds the provenance."""
    nifti_fields: bytes | None = None
    """A NIfTI source's own header, from which NIfTI output takes all that does not change."""

    def rescaled(self, stored: np.ndarray) -> np.ndarray:
        slope, intercept = self.rescale
        return stored if (slope, intercept) == (1, 0) else (stored * np.float64(slope) + intercept).astype(np.float32)

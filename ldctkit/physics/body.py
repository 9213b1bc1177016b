"""Where the patient is."""

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.stack import BoolArray, FloatArray

_SKIN_HU = -500.0
_ROOM_AIR_HU = -950.0  # lungs are denser than this, the air around the patient is not
_THINNEST_PART = 1 / 60  # of the image's width; tables, blankets and leads are thinner
_SMALLEST_PART = 0.03  # of the largest part's tissue; arms have more


def body_mask(hu: FloatArray, padding: BoolArray | None = None) -> BoolArray:
    """The patient or phantom with lungs and gas, without the table. Takes one slice, or (slices, rows, columns)."""
    if padding is None:
        padding = np.zeros(hu.shape, bool)
    if hu.ndim == 2:
        return _slice_mask(hu, padding)
    return np.stack([_slice_mask(image, outside) for image, outside in zip(hu, padding, strict=True)])


def _slice_mask(hu: FloatArray, padding: BoolArray) -> BoolArray:
    from scipy import ndimage

    smooth = ndimage.uniform_filter(hu, 3)
    tissue = (smooth > _SKIN_HU) & ~padding
    thick = ndimage.grey_opening(tissue, size=int(max(hu.shape) * _THINNEST_PART) | 1)
    parts, _ = ndimage.label(thick)
    area = _count(parts, thick)
    reached = np.logical_or.accumulate((parts == area.argmax()).any(axis=1)[::-1])[::-1]
    not_underneath = _count(parts, thick & reached[:, None]) > 0  # what lies wholly below the patient holds them up
    solid = ((area > _SMALLEST_PART * area.max()) & not_underneath)[parts]

    # A gap is inside if the body encloses it, or if it is a lung that the side of the field of view cuts open.
    gaps, _ = ndimage.label(~solid & ~padding)
    rim = ndimage.maximum_filter(padding, 3, mode="constant", cval=True)
    spanned = np.logical_or.accumulate(solid) & np.logical_or.accumulate(solid[::-1])[::-1]
    lung = _count(gaps, spanned & (smooth > _ROOM_AIR_HU)) > 0.7 * _count(gaps, gaps > 0)
    inside = lung | (_count(gaps, rim) == 0)
    inside[0] = False
    return solid | inside[gaps]


def _count(labels: NDArray[np.integer], chosen: BoolArray) -> NDArray[np.intp]:
    return np.bincount(labels[chosen], minlength=labels.max() + 1)

"""Tell by a scan's values whether they are HU, CT in another encoding, or no CT at all.

CT is known by its landmarks: air at -1000 HU, fat and soft tissue around 0, and little between them or just above.
"""

from enum import Enum, auto
from typing import Literal

import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.stack import FloatArray

Rescale = tuple[float, float]
IDENTITY: Rescale = (1.0, 0.0)
JUDGED_SLICES = 8
_OFFSETS = (1024, 2048, 32768, -1024)  # the last is HU to which an intercept was applied again
_MAX_CROP_COLUMNS = 400  # a whole field of view has more
_MAX_JUDGED_PIXELS = 2**16


class NotCtError(LdctkitError):
    """A sound file that is no CT in HU, and is skipped."""


class Values(Enum):
    HU = auto()
    HU_WITHOUT_AIR = auto()
    SHIFTED = auto()
    """HU plus an offset."""
    NORMALISED = auto()
    LABELS = auto()
    FLAT = auto()
    """A few constant regions: labels with high numbers, or a drawn phantom without air."""
    EIGHT_BIT = auto()
    MAGNITUDE = auto()
    """Bright on a background near zero, as in MR and PET."""
    DOUBTFUL = auto()


_PLAUSIBLE = (Values.HU, Values.HU_WITHOUT_AIR)
_IF_CT = "if it is CT, `rescale` says how its values give HU"
NOT_CT = {
    Values.LABELS: "not CT: a mask or a map of labels",
    Values.FLAT: "not CT: a few constant regions, as in a mask; if they are HU, `rescale=(1, 0)` reads it",
    Values.EIGHT_BIT: f"not HU: a picture with values from 0 to 255; {_IF_CT}",
    Values.MAGNITUDE: f"not CT: its values look like MR or PET; {_IF_CT}",
}


def rescale_for(
    images: np.ndarray, given: Rescale | None, origin: Literal["file", "array", "header"], usual: Rescale | None = None
) -> Rescale:
    """The slope and intercept by which these values give HU.

    Args:
        images: Some slices of the scan, as (slices, rows, columns).
        given: The user's. It is not applied to HU that it would spoil, as one run may read scans of both kinds.
        origin: `header` for values that a DICOM header calls HU. Only a plain offset counts against that.
        usual: What to suggest for normalised values.

    Raises:
        NotCtError: They are no CT.
        LdctkitError: They are, or may be, CT in another encoding.
    """
    kind, offset = classify(images)
    if origin == "header" and kind is not Values.SHIFTED:
        return IDENTITY
    if given is not None and not (kind is Values.LABELS and origin == "file"):
        if given == IDENTITY:
            return given
        hu = rescaled(images, given)
        after, _ = classify(hu)
        spoils = after not in (Values.HU, kind) or (after is not kind and _share(hu, -150, 150) < 0.02)
        if origin != "array" and kind in _PLAUSIBLE and spoils:
            return IDENTITY
        if origin == "file" and kind is Values.MAGNITUDE and not _has_soft_tissue_at(hu[hu > -1300], 0):
            raise NotCtError("not CT: its values look like MR or PET, and show no soft tissue even with `rescale`")
        if after in (Values.SHIFTED, Values.NORMALISED) or (kind is Values.NORMALISED and abs(given[0]) < 5):
            raise LdctkitError(f"`rescale` does not give HU: its values then run {_span(hu)}, and air is -1000 HU")
        return given
    if kind in _PLAUSIBLE or (kind is Values.FLAT and origin == "array"):
        return IDENTITY
    if kind in NOT_CT:
        raise NotCtError(NOT_CT[kind])
    if kind is Values.SHIFTED:
        shift = f"HU {'+' if offset > 0 else '-'} {abs(offset)}"
        raise LdctkitError(f"its values are not HU, and look like {shift}; `rescale=(1, {-offset})` reads them so")
    if kind is Values.NORMALISED:
        slope, intercept = usual or (4096, -1024)
        fix = f"such as `rescale=({slope:g}, {intercept:g})`" if np.nanmin(images) >= -0.1 else "with `rescale`"
        raise LdctkitError(f"its values run {_span(images)}, and are not HU; give what undoes the scaling, {fix}")
    fix = f"`rescale=(1, {-offset})` if they are HU + {offset}" if offset > 0 else "else their slope and intercept"
    raise LdctkitError(
        f"its values run {_span(images)}, and may not be HU; give `rescale=(1, 0)` if they are HU, or {fix}"
    )


def rescale_note(given: Rescale | None, applied: Rescale) -> list[str]:
    if applied != IDENTITY:
        return [f"its values are read as HU = {applied[0]:g} x value {applied[1]:+g}, from `rescale`"]
    return [] if given in (None, IDENTITY) else ["its values are HU already, so `rescale` is not applied"]


def rescaled(values: np.ndarray, rescale: Rescale) -> np.ndarray:
    if rescale == IDENTITY:
        return values
    with np.errstate(over="ignore", invalid="ignore"):
        return (values * np.float64(rescale[0]) + rescale[1]).astype(np.float32)


def classify(images: np.ndarray) -> tuple[Values, int]:
    """What the values are, and the offset at which soft tissue stands out, if there is one."""
    step = min(1 + images.size // _MAX_JUDGED_PIXELS, max(1, images.shape[1] // 16))
    with np.errstate(over="ignore", invalid="ignore"):
        images = images[:, ::step].astype(np.float32)
    images[~np.isfinite(images)] = np.nan
    everything = images[~np.isnan(images)]
    if not everything.size:
        return Values.FLAT, 0
    # Padding and fills are constant, and say nothing of the scan.
    middle = images[..., 1:-1]
    varying = middle[(middle != images[..., :-2]) & (middle != images[..., 2:]) & ~np.isnan(middle)]
    levels, counts = np.unique(everything, return_counts=True)
    is_drawn = len(levels) <= 8 or (len(levels) <= 256 and varying.size < 0.1 * (everything.size - counts.max()))
    if is_drawn and levels[0] >= -1 and (((levels > 0) & (levels < 10)).any() or levels[-1] == 255):
        return Values.LABELS, 0
    values = everything if is_drawn or not varying.size else varying
    for offset in _OFFSETS:
        if _has_soft_tissue_at(values, offset) and (kind := _shifted_kind(everything, values, offset, images.shape[2])):
            return kind, offset
    if _share(values, -1150, -500) > 0.002 and np.median(values) < 1500:
        return Values.HU, 0
    if is_drawn:
        return Values.FLAT if levels[0] >= 0 else Values.HU_WITHOUT_AIR, 0
    if levels[0] == 0 and levels[-1] == 255:
        return Values.EIGHT_BIT, 0
    return _without_landmarks(images, values), 0


def _has_soft_tissue_at(values: FloatArray, offset: int) -> bool:
    hu = values - offset
    tissue = _share(hu, -150, 150)
    stands_out = tissue >= max(0.05, 3 * _share(hu, -520, -220), 3 * _share(hu, 280, 580))
    return stands_out and _share(hu, -np.inf, -1300) <= 0.02


def _shifted_kind(everything: FloatArray, values: FloatArray, offset: int, columns: int) -> Values | None:
    """None where what looks like soft tissue at this offset is something else, in true HU."""
    air = _share(everything, offset - 1150, offset - 700)
    if offset < 0:  # it may be true air, beside padding that was smeared
        return Values.SHIFTED if air > 0.005 and _share(values, -150, 150) < 0.05 else None
    if offset == 1024 and _share(everything, -150, -0.001) > 0.35 * air > 0:  # it may be bone, in water
        is_small_insert = columns < _MAX_CROP_COLUMNS and _share(values, offset - 150, offset + 150) < 0.3
        return None if is_small_insert else Values.DOUBTFUL
    return Values.SHIFTED if air > 0.005 else Values.DOUBTFUL


def _without_landmarks(images: FloatArray, values: FloatArray) -> Values:
    low, quarter, median, three_quarters, high = np.percentile(values, [0.5, 25, 50, 75, 99.5])
    spread = three_quarters - quarter
    if max(-low, high) <= 1.5:
        return Values.NORMALISED
    if low < -0.02 * high:  # fat, or noise around water
        noise = np.nanmedian(np.abs(np.diff(images)))
        has_anatomy = high - low < 60 and noise < 0.25 * values.std() and (values % 1).any()
        if has_anatomy or (values.std() < 1.6 and abs(median) < 3):  # z-scores
            return Values.NORMALISED
        return Values.HU_WITHOUT_AIR if -1500 < median < 800 and high < 10**4 else Values.DOUBTFUL
    rows, columns = max(1, images.shape[1] // 8), max(1, images.shape[2] // 8)
    corners = np.nan_to_num(images[:, np.r_[:rows, -rows:0]][:, :, np.r_[:columns, -columns:0]])
    background = np.median(corners)
    if median < 5:
        return Values.NORMALISED if np.nanmin(images) < -0.5 and high < 10 else Values.MAGNITUDE
    if np.mean(corners == background) > 0.5:  # masked: what is left must be one soft tissue
        return Values.HU_WITHOUT_AIR if median <= 250 and spread <= 70 else Values.MAGNITUDE
    if background <= 0.04 * high and _share(values, 6 * float(background), np.inf) > 0.1:
        return Values.MAGNITUDE
    is_plausible = _share(values, -150, 250) >= 0.4 or (spread < 100 and median < 800)
    return Values.HU_WITHOUT_AIR if is_plausible else Values.DOUBTFUL


def _share(values: np.ndarray, low: float, high: float) -> float:
    return np.count_nonzero((values >= low) & (values <= high)) / max(values.size, 1)


def _span(values: np.ndarray) -> str:
    finite = values[np.isfinite(values)]
    return f"from {finite.min():.4g} to {finite.max():.4g}" if finite.size else "out of range"

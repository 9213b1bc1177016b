"""What a method took from a slice besides noise: a tissue's mean value, or anatomy. No reference is needed."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ldctkit.core.stack import BoolArray, FloatArray
from ldctkit.physics.filters import gaussian

MAX_ANATOMY_SHARE = 0.05  # a true full-dose scan scores up to 3 %, and a Gaussian blur of half a pixel at least 6
_MIN_AREA = 0.002  # of the image; a mean over less of it is mostly noise
_EDGE_OVER_NOISE = 6.0
_MIN_EDGE_HU = 2.0
_MIN_EDGE_PIXELS = 30
_NOISE_GRAIN_PX, _BAND_GRAIN_PX = 3, 8  # the area of one independent sample


@dataclass(frozen=True)
class Tissue:
    name: str
    low_hu: float
    high_hu: float
    tolerance_hu: float
    """A larger shift of its mean is reported as a fault."""


TISSUES = (
    Tissue("lung", -950, -600, 4.0),
    Tissue("fat", -150, -30, 2.0),
    Tissue("soft tissue", -30, 250, 2.0),
    Tissue("bone", 250, 3000, 25.0),  # photon starvation alone puts 15 HU between a quarter dose and a full one
)


def tissue_bias(after: FloatArray, before: FloatArray, body: BoolArray) -> dict[Tissue, float]:
    """The mean change in HU within each tissue, away from its borders; NaN where a slice has too little of it."""
    smooth, change = gaussian(before, 2), after - before
    biases = {}
    for tissue in TISSUES:
        interior = eroded(body & (smooth > tissue.low_hu) & (smooth <= tissue.high_hu), 2)
        biases[tissue] = math.nan
        if (values := change[interior]).size >= _MIN_AREA * change.size:
            error_hu = float(values.std()) * math.sqrt(_NOISE_GRAIN_PX / values.size)
            biases[tissue] = _unless_unsure(float(values.mean()), error_hu, tissue.tolerance_hu)
    return biases


def anatomy_removed(after: FloatArray, before: FloatArray, inside: BoolArray, body: BoolArray) -> float:
    """The share of the edges' fine detail that is found in `before - after`: 0 if only noise was removed.

    Edges are where a band-pass of `before` stands so far above its noise that it can only be anatomy. There, the same
    band of what was removed is regressed on it. `inside` is the field of view. NaN for a slice without edges.
    """
    if not body[::2, ::2].any():
        return math.nan
    detail, removed = (gaussian(image, 1) - gaussian(image, 2) for image in (before, before - after))
    noise_hu = 1.4826 * float(np.median(np.abs(detail[::2, ::2][body[::2, ::2]])))
    edges = body & eroded(inside, 6) & (np.abs(detail) > max(_EDGE_OVER_NOISE * noise_hu, _MIN_EDGE_HU))
    if edges.sum() < _MIN_EDGE_PIXELS:
        return math.nan
    taken, size_hu = removed[edges] * np.sign(detail[edges]), float(np.abs(detail[edges]).mean())
    error = float(removed[::2, ::2][body[::2, ::2]].std()) * math.sqrt(_BAND_GRAIN_PX / taken.size) / size_hu
    return _unless_unsure(float(taken.mean()) / size_hu, error, MAX_ANATOMY_SHARE)


def eroded(mask: BoolArray, radius_px: int) -> BoolArray:
    """The pixels whose whole square of this radius lies in the mask."""
    return np.asarray(cv2.erode(mask.view(np.uint8), np.ones((2 * radius_px + 1,) * 2, np.uint8))).view(np.bool_)


def _unless_unsure(value: float, standard_error: float, tolerance: float) -> float:
    """NaN for a value that noise could have carried to either side of its tolerance."""
    is_sure = standard_error <= tolerance / 2 or abs(value) > tolerance + 3 * standard_error
    return value if is_sure else math.nan

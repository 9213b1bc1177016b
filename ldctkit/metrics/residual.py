"""What a method took from a slice besides noise: a tissue's mean value, or anatomy. No reference is needed."""

import math
from dataclasses import dataclass

import numpy as np

from ldctkit.core.stack import BoolArray, FloatArray

_MIN_AREA = 0.002  # of the image; a mean over less of it is mostly noise
_EDGE_OVER_NOISE = 6.0
_MIN_EDGE_HU = 2.0
_MIN_EDGE_PIXELS = 30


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
    Tissue("bone", 250, 3000, 10.0),
)


def tissue_bias(after: FloatArray, before: FloatArray, body: BoolArray) -> dict[Tissue, float]:
    """The mean change in HU within each tissue, away from its borders; NaN where a slice has too little of it."""
    from scipy.ndimage import gaussian_filter, minimum_filter

    smooth, change = gaussian_filter(before, 2), after - before
    biases = {}
    for tissue in TISSUES:
        interior = minimum_filter(body & (smooth > tissue.low_hu) & (smooth <= tissue.high_hu), 5)
        biases[tissue] = float(change[interior].mean()) if interior.mean() >= _MIN_AREA else math.nan
    return biases


def anatomy_removed(after: FloatArray, before: FloatArray, inside: BoolArray, body: BoolArray) -> float:
    """The share of the edges' fine detail that is found in `before - after`: 0 if only noise was removed.

    Edges are where a band-pass of `before` stands so far above its noise that it can only be anatomy. There, the same
    band of what was removed is regressed on it. `inside` is the field of view. NaN for a slice without edges.
    """
    from scipy.ndimage import gaussian_filter, minimum_filter

    if not body.any():
        return math.nan
    detail, removed = (gaussian_filter(image, 1) - gaussian_filter(image, 2) for image in (before, before - after))
    noise_hu = 1.4826 * float(np.median(np.abs(detail[body])))
    edges = body & minimum_filter(inside, 13) & (np.abs(detail) > max(_EDGE_OVER_NOISE * noise_hu, _MIN_EDGE_HU))
    if edges.sum() < _MIN_EDGE_PIXELS:
        return math.nan
    return float((removed[edges] * np.sign(detail[edges])).sum() / np.abs(detail[edges]).sum())

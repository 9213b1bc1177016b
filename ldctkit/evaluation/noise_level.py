"""The noise of each version of a slice, measured in the same flat blocks of tissue."""

import math
from collections.abc import Mapping
from dataclasses import replace

from ldctkit.core.stack import BoolArray, FloatArray
from ldctkit.evaluation.cases import Case
from ldctkit.physics.noise_estimation import as_blocks, flat_blocks, spread_in

_PIXEL_MM = 0.6  # smaller pixels are thinned out, or a block would be too narrow to hold the noise
_MIN_SIDE = 64
_MIN_TISSUE_HU = -600.0  # a slice past the patient has only air and the table
_TISSUE_SHARE = 0.9


def measure_noise(case: Case, images: Mapping[str, FloatArray], padding: BoolArray) -> dict[str, float]:
    """Standard deviations in HU by label; none for a slice without tissue."""
    grid = tuple(
        slice(None, None, max(1, min(math.ceil(_PIXEL_MM / mm), size // _MIN_SIDE)))
        for mm, size in zip(case.geometry.spacing_mm, case.geometry.shape, strict=True)
    )
    noisiest = images[case.noisiest.label][grid]
    flat = flat_blocks(noisiest, padding[grid])
    tissue = (as_blocks(noisiest)[flat.places] > _MIN_TISSUE_HU).mean(axis=(1, 2)) > _TISSUE_SHARE
    blocks = replace(flat, places=flat.places[tissue], power=flat.power[tissue])
    return {label: spread_in(hu[grid], blocks) for label, hu in images.items()} if tissue.any() else {}

"""How much of the noise goes: by default, the less the cleaner a scan is; or as much as reaches a target."""

import numpy as np

from ldctkit.core.stack import FloatArray
from ldctkit.methods.agreement import Comparer
from ldctkit.methods.noisy import NoisySlice
from ldctkit.physics.filters import gaussian, local_maximum, ramp, resized
from ldctkit.physics.images import Images, PerImage, as_float, library, total
from ldctkit.physics.noise_figure import FlatRegions

_DIAMETERS_MM, _CLEAN_HU = (205.0, 245.0), (2.7, 11.0)  # a head, and a trunk
_CUT_OFF_SHARE = 0.1  # of the image's border; with more tissue on it, the body is larger than what is seen
_EASING = 0.62
_GRAIN_MM = 3.0
_FLAT_SDS, _STRUCTURE_SDS = 4.2, 5.6
_STEPS = np.linspace(0, 1, 21, dtype=np.float32)


def clean_noise_hu(hu: Images, pixel_mm: float) -> PerImage:
    """The noise of a good routine scan of this slice. It goes by the body's size, which tells a head from a trunk."""
    tissue = as_float(hu[..., ::2, ::2] > -500)
    rows, columns = tissue.shape[-2:]
    on_border = total(tissue[..., :: rows - 1, :]) + total(tissue[..., :: columns - 1])
    is_cut_off = on_border > _CUT_OFF_SHARE * 2 * (rows + columns)
    diameter_mm = 2 * (total(tissue) * (hu.shape[-2] / rows * hu.shape[-1] / columns / np.pi)) ** 0.5 * pixel_mm
    (head_mm, trunk_mm), (head_hu, trunk_hu) = _DIAMETERS_MM, _CLEAN_HU
    trunk = ((diameter_mm - head_mm) / (trunk_mm - head_mm)).clip(0, 1)
    return head_hu + (trunk_hu - head_hu) * library(hu).maximum(trunk, as_float(is_cut_off))


def cleanness(noise_hu: PerImage, clean_hu: PerImage) -> PerImage:
    """The share of a method's removal that is given back: a half at the clean level, and next to none at twice that."""
    return 1 / (1 + (noise_hu / clean_hu) ** 4)


def eased_by_neighbours(one: NoisySlice) -> PerImage:
    """The share that is given back because neighbours have done part of the work. It keeps grain and contrast."""
    before_hu, after_hu = one.source_noise.typical_hu, one.noise.typical_hu
    return _EASING * (before_hu - after_hu) / (before_hu + 1e-9)


def grain_of(one: NoisySlice, denoised: FloatArray, comparer: Comparer, pixel_mm: float) -> FloatArray:
    """The noise at all its frequencies. Methods leave the coarse ones, so where nothing stands out, a blur finds it."""
    smooth = gaussian(denoised, _GRAIN_MM / pixel_mm)
    outline = comparer.outline(one.hu - smooth, one.padding, one.noise)
    size = np.max(
        [np.abs(part) / gain for part, gain in zip(outline.blurred[:2], comparer.noise_gains, strict=False)], axis=0
    )
    stands_out = ramp(local_maximum(size / np.sqrt(outline.variance)), _FLAT_SDS, _STRUCTURE_SDS)
    grain = one.hu - smooth - resized(gaussian(stands_out, 0.7), smooth.shape) * (denoised - smooth)
    grain[one.padding] = 0
    return grain - gaussian(grain, 2 * _GRAIN_MM / pixel_mm)


def share_to_reach(target_hu: float, hu: FloatArray, removable: FloatArray, regions: FlatRegions) -> float:
    """Of `removable`, from 0 to 1: the smallest that brings the noise figure to the target, or else the best."""
    noisy, part = regions.deviations(hu), regions.deviations(removable)
    own, both, its = ((first * second).sum(axis=1) for first, second in ((noisy, noisy), (noisy, part), (part, part)))
    squares = own - 2 * _STEPS[:, None] * both + _STEPS[:, None] ** 2 * its
    figures_hu = np.median(np.sqrt(squares.clip(0) / (noisy.shape[1] - 1)), axis=1)
    best = int(figures_hu.argmin())
    return float(np.interp(-target_hu, -figures_hu[: best + 1], _STEPS[: best + 1]))

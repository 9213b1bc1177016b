"""Let the source decide which points stand out: denoising makes no speck, and dims none that is clear.

A method lowers the noise, and keeps a peak of it that might have been a stone. The peak has not grown, but it is now
alone, and a reader would report it. So a point that noise could have made may stand out of the result no more than
it did before, and one that noise could not have made keeps its contrast.
"""

import numpy as np

from ldctkit.core.stack import FloatArray
from ldctkit.methods.noisy import NoisySlice
from ldctkit.physics.filters import Image, gaussian, local_maximum, local_mean, ramp, reduced, resized
from ldctkit.physics.local_noise import CELL

_FINEST_MM, _COARSEST_MM = 0.5, 2.5  # between these blurs lies detail of 1 to 3 mm
_LARGER_MM, _LARGER_SDS = (1.0, 3.5), (4.3, 5.1)
_POINT_RADIUS_MM = 1.0
_ORDINARY_SDS = 4.1  # noise alone reaches this in most slices
_UNREMARKABLE_SDS, _KEPT_STANDING = 3.7, 0.95
_DOUBTFUL_SDS, _CERTAIN_SDS = 5.0, 5.6
_SECOND_LOOK = 0.9  # two looks give noise two chances
_STRUCTURE_SDS, _STRUCTURE_REACH_MM = (6.5, 9.0), 3.0
_ALLOWED_LOSS_SDS, _CROWDED_SHARES = 1.5, (0.14, 0.28)
_REMOVED_SHARES = (0.05, 0.25)
_KEPT_MEAN_MM = 5.0
_MAX_DETAIL_SHARE = 0.9  # of the noise, in any one band
_REGION_MM = 10.0
_MAX_FLAT_ENERGY = 2.2  # of a cell, over that of flat ones
_OVERCORRECTION = 1.5  # detail is a band, which answers a change in part only


def with_true_specks(result: FloatArray, one: NoisySlice, pixel_mm: float) -> FloatArray:
    pixel_mm = min(pixel_mm, 1.0)  # with larger pixels, a speck is still a pixel or two
    before, after = _detail(one.source_hu, pixel_mm), _detail(result, pixel_mm)
    noise_before, noise_after = _noise_of([before, after], one, pixel_mm)
    peaks = evidence = np.abs(before) / noise_before
    if one.hu is not one.source_hu:  # what one slice leaves in doubt, its neighbours may confirm
        sigma_hu = resized(one.source_noise.sigma_hu, one.noise.sigma_hu.shape) + np.float32(1e-6)
        before = _detail(one.hu, pixel_mm)
        noise_before *= resized(local_maximum(one.noise.sigma_hu / sigma_hu + np.float32(1e-3)), before.shape)
        peaks = np.abs(before) / noise_before
        evidence = np.maximum(evidence, peaks * np.float32(_SECOND_LOOK))
    radius_px, size_after = round(_POINT_RADIUS_MM / pixel_mm), np.abs(after)

    # A level limit would make all doubtful points alike, and an observer could no longer tell a stone from the rest.
    around = local_maximum(evidence, radius_px)
    allowed = np.maximum(around * np.float32(_KEPT_STANDING), np.float32(_UNREMARKABLE_SDS)) * noise_after
    excess: Image = (1 - allowed / (size_after + np.float32(1e-3))).clip(0, 1)
    excess *= ramp(around, _CERTAIN_SDS, _DOUBTFUL_SDS)
    excess *= resized(_without_structure(evidence, one, pixel_mm), excess.shape)
    excess *= resized(_where_denoised(result, one, pixel_mm), excess.shape)
    lowered = _spread(excess, radius_px) * after * np.float32(_OVERCORRECTION)

    # A point gets all of its contrast back. Along an edge that would bring much noise, and the edge loses little.
    crowding = gaussian(reduced((peaks > _ORDINARY_SDS).astype(np.float32), 2), _STRUCTURE_REACH_MM / (2 * pixel_mm))
    allowed_sds = resized(ramp(crowding, *_CROWDED_SHARES) * np.float32(_ALLOWED_LOSS_SDS), before.shape)
    deficit = np.abs(before) - size_after - allowed_sds * noise_before
    deficit = (deficit / (np.abs(before - after) + np.float32(1e-3))).clip(0, 1) * ramp(
        peaks, _DOUBTFUL_SDS, _CERTAIN_SDS
    )
    change = _spread(deficit, radius_px) * (one.hu - result) - lowered
    return result + change - gaussian(change, _KEPT_MEAN_MM / pixel_mm)


def _detail(hu: FloatArray, pixel_mm: float) -> FloatArray:
    return gaussian(hu, _FINEST_MM / pixel_mm) - gaussian(hu, _COARSEST_MM / pixel_mm)


def _where_denoised(result: FloatArray, one: NoisySlice, pixel_mm: float) -> FloatArray:
    """A coarse map that is 0 where next to nothing was removed: there, no point stands out more than it did."""
    removed = reduced(np.square(one.source_hu - result), CELL // 2)
    variance = np.square(resized(one.source_noise.sigma_hu, removed.shape)) + np.float32(1e-6)
    return ramp(gaussian(removed / variance, 1.0), *np.square(_REMOVED_SHARES))


def _without_structure(evidence: Image, one: NoisySlice, pixel_mm: float) -> FloatArray:
    """A coarse map that is 0 on and beside an edge, a stone or a larger lesion: the detail there is theirs."""
    small, small_mm = reduced(one.hu, 2), 2 * pixel_mm
    larger = resized(
        gaussian(small, _LARGER_MM[0] / small_mm) - gaussian(small, _LARGER_MM[1] / small_mm), one.hu.shape
    )
    (its_noise,) = _noise_of([larger], one, pixel_mm)
    beside = local_maximum(reduced(evidence, 2), round(_STRUCTURE_REACH_MM / small_mm))
    on = local_maximum(reduced(np.abs(larger) / its_noise, 2))
    return ramp(beside, *_STRUCTURE_SDS[::-1]) * ramp(on, *_LARGER_SDS[::-1])


def _spread(share: FloatArray, radius_px: int) -> FloatArray:
    """From the top of a point over all of it."""
    return gaussian(local_maximum(share, radius_px), 0.5 * radius_px).clip(0, 1)


def _noise_of(details: list[FloatArray], one: NoisySlice, pixel_mm: float) -> list[FloatArray]:
    """The local standard deviation of each, from the cells that are flat in all."""
    energies = [reduced(np.square(detail), CELL) for detail in details]
    variance = np.square(resized(one.source_noise.sigma_hu, energies[0].shape)) + np.float32(1e-6)
    shares = [energy / variance + np.float32(1e-9) for energy in energies]
    is_usable = (reduced(one.padding.astype(np.float32), CELL) == 0) & (energies[0] > 0)
    weights = is_usable + np.float32(1e-9)
    for share in shares if is_usable.any() else ():
        limit = _MAX_FLAT_ENERGY * float(np.quantile(share[is_usable], 0.35))
        weights *= ramp(share, 1.6 * limit, limit) + np.float32(1e-6)
    region = max(_REGION_MM / (pixel_mm * CELL), 1.2)
    means = [local_mean(share, weights, region, np.average(share, weights=weights)) for share in shares]
    variance *= np.minimum(1, _MAX_DETAIL_SHARE**2 / means[0])  # more than that is anatomy
    return [resized(np.sqrt(variance * mean) + np.float32(1e-3), one.hu.shape) for mean in means]

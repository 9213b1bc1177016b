"""Let the source decide which points stand out: denoising makes no speck, and dims none that is clear.

A method lowers the noise, and keeps a peak of it that might have been a stone. The peak has not grown, but it is now
alone, and a reader would report it. So a point that noise could have made may stand out of the result no more than
it did before, and one that noise could not have made keeps its contrast.
"""

from ldctkit.methods.noisy import NoisySlice
from ldctkit.physics.filters import gaussian, local_maximum, local_mean, ramp, reduced, resized
from ldctkit.physics.images import Images, as_float, library, quantile, weighted_mean
from ldctkit.physics.local_noise import CELL

_FINEST_MM, _COARSEST_MM = 0.5, 2.5  # between these blurs lies detail of 1 to 3 mm
_LARGER_MM, _LARGER_SDS = (1.0, 3.5), (4.3, 5.1)
_POINT_RADIUS_MM = 1.0
_ORDINARY_SDS = (4.0, 4.2)  # noise alone reaches this in most slices
_UNREMARKABLE_SDS, _KEPT_STANDING = 3.7, 0.95
_DOUBTFUL_SDS, _CERTAIN_SDS = 5.0, 5.6
_SECOND_LOOK = 0.9  # two looks give noise two chances
_STRUCTURE_SDS, _STRUCTURE_REACH_MM = (6.5, 9.0), 3.0
_ALLOWED_LOSS_SDS, _CROWDED_SHARES = 1.5, (0.14, 0.28)
_REMOVED_SHARES = (0.05, 0.25)
_KEPT_MEAN_MM = 5.0
_MAX_DETAIL_SHARE = 0.9  # of the noise, in any one band
_REGION_MM = 10.0
_MIN_ENERGY = 1e-6  # below it a cell is constant, but for rounding
_MAX_FLAT_ENERGY = 2.2  # of a cell, over that of flat ones
_OVERCORRECTION = 1.5  # detail is a band, which answers a change in part only


def with_true_specks(result: Images, one: NoisySlice, pixel_mm: float) -> Images:
    pixel_mm = min(pixel_mm, 1.0)  # with larger pixels, a speck is still a pixel or two
    before, after = _detail(one.source_hu, pixel_mm), _detail(result, pixel_mm)
    cells = _Cells(one, pixel_mm)
    noise_before, noise_after = cells.noise_of(before, after)
    peaks = evidence = abs(before) / noise_before
    if one.hu is not one.source_hu:  # what one slice leaves in doubt, its neighbours may confirm
        sigma_hu = resized(one.source_noise.sigma_hu, one.noise.sigma_hu.shape) + 1e-6
        before = _detail(one.hu, pixel_mm)
        noise_before *= resized(local_maximum(one.noise.sigma_hu / sigma_hu + 1e-3), before.shape)
        peaks = abs(before) / noise_before
        evidence = library(peaks).maximum(evidence, peaks * _SECOND_LOOK)
    radius_px, size_after = round(_POINT_RADIUS_MM / pixel_mm), abs(after)

    # A level limit would make all doubtful points alike, and an observer could no longer tell a stone from the rest.
    around = local_maximum(evidence, radius_px)
    allowed = (around * _KEPT_STANDING).clip(min=_UNREMARKABLE_SDS) * noise_after
    excess = ramp(allowed / (size_after + 1e-3), 1, 0)
    excess *= ramp(around, _CERTAIN_SDS, _DOUBTFUL_SDS)
    excess *= resized(_without_structure(evidence, one.hu, cells, pixel_mm), excess.shape)
    excess *= resized(_where_denoised(result, one), excess.shape)
    lowered = _spread(excess, radius_px) * after * _OVERCORRECTION

    # A point gets all of its contrast back. Along an edge that would bring much noise, and the edge loses little.
    crowding = gaussian(reduced(ramp(peaks, *_ORDINARY_SDS), 2), _STRUCTURE_REACH_MM / (2 * pixel_mm))
    allowed_sds = resized(ramp(crowding, *_CROWDED_SHARES) * _ALLOWED_LOSS_SDS, before.shape)
    deficit = (peaks - allowed_sds) * noise_before - size_after
    deficit = (deficit / (abs(before - after) + 1e-3)).clip(0, 1) * ramp(peaks, _DOUBTFUL_SDS, _CERTAIN_SDS)
    change = _spread(deficit, radius_px) * (one.hu - result) - lowered
    return result + change - gaussian(change, _KEPT_MEAN_MM / pixel_mm)


class _Cells:
    """A slice in the cells in which its noise is measured."""

    def __init__(self, one: NoisySlice, pixel_mm: float) -> None:
        self._is_inside = reduced(as_float(one.padding), CELL) == 0
        self._variance = resized(one.source_noise.sigma_hu, self._is_inside.shape) ** 2 + 1e-6
        self._region = max(_REGION_MM / (pixel_mm * CELL), 1.2)

    def noise_of(self, *details: Images) -> list[Images]:
        """The local standard deviation of each, from the cells that are flat in all."""
        energies = [reduced(detail**2, CELL) for detail in details]
        shares = [energy / self._variance + 1e-9 for energy in energies]
        is_usable = self._is_inside & (energies[0] > _MIN_ENERGY)
        weights = as_float(is_usable) + 1e-9
        for share in shares:
            limit = _MAX_FLAT_ENERGY * quantile(share, 0.35, is_usable)
            weights *= ramp(share, 1.6 * limit, limit) + 1e-6
        means = [local_mean(share, weights, self._region, weighted_mean(share, weights)) for share in shares]
        variance = self._variance * (_MAX_DETAIL_SHARE**2 / means[0]).clip(max=1)  # more than that is anatomy
        return [resized((variance * mean) ** 0.5 + 1e-3, details[0].shape) for mean in means]


def _detail(hu: Images, pixel_mm: float) -> Images:
    return gaussian(hu, _FINEST_MM / pixel_mm) - gaussian(hu, _COARSEST_MM / pixel_mm)


def _where_denoised(result: Images, one: NoisySlice) -> Images:
    """A coarse map that is 0 where next to nothing was removed: there, no point stands out more than it did."""
    removed = reduced((one.source_hu - result) ** 2, CELL // 2)
    variance = resized(one.source_noise.sigma_hu, removed.shape) ** 2 + 1e-6
    return ramp(gaussian(removed / variance, 1.0), *(share**2 for share in _REMOVED_SHARES))


def _without_structure(evidence: Images, hu: Images, cells: _Cells, pixel_mm: float) -> Images:
    """A coarse map that is 0 on and beside an edge, a stone or a larger lesion: the detail there is theirs."""
    small, small_mm = reduced(hu, 2), 2 * pixel_mm
    larger = resized(gaussian(small, _LARGER_MM[0] / small_mm) - gaussian(small, _LARGER_MM[1] / small_mm), hu.shape)
    (its_noise,) = cells.noise_of(larger)
    beside = local_maximum(reduced(evidence, 2), round(_STRUCTURE_REACH_MM / small_mm))
    on = local_maximum(reduced(abs(larger) / its_noise, 2))
    return ramp(beside, *_STRUCTURE_SDS[::-1]) * ramp(on, *_LARGER_SDS[::-1])


def _spread(share: Images, radius_px: int) -> Images:
    """From the top of a point over all of it."""
    return gaussian(local_maximum(share, radius_px), 0.5 * radius_px)

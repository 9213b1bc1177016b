"""What all slices of a stack share in their noise: its texture, and its correlation along z."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ldctkit.core.geometry import Geometry
from ldctkit.core.stack import BoolArray, Chunk, FloatArray, Stack, spread_over
from ldctkit.physics.filters import gaussian, reduced, resized
from ldctkit.physics.images import Images, as_float, quantile
from ldctkit.physics.local_noise import LocalNoise
from ldctkit.physics.noise_estimation import BLOCK, NoiseEstimate, as_blocks, estimate_noise, flat_blocks

SAMPLED_SLICES = 16
MIN_NOISE_HU = 0.5
"""Below it there is only rounding, and nothing to remove."""

BLURS_MM = (0.9, 2.0, 4.5)
"""Those that best show a stone, a small lesion and a large one."""

_USUAL_EXCESS, _MAX_EXCESS = (1.1, 1.2, 1.5), (1.7, 2.0, 2.6)  # beyond that it is anatomy that differs, not noise
_SD_OVER_MEDIAN = 1.4826
_COARSEST_MM, _MAX_DOWNSAMPLING, _MIN_COARSE_SIDE = 1.0, 4, 32
_USUAL_CORRELATION = 0.45  # of neighbouring pixels, for a soft-tissue kernel on the usual grid
_MAX_COARSE_NOISE = 1.4
_CALIBRATED_SLICES = 5
USUAL_Z_LENGTH = 0.87  # contiguous slices of four makers correlate by about 0.27


@dataclass(frozen=True)
class StackNoise:
    estimate: NoiseEstimate
    """Of the working grid."""
    downsampling: int
    """The working grid's pixels are so many of the image's wide."""
    laplacian_scale: float
    """For `LocalNoise.measure`."""
    z_length: float = USUAL_Z_LENGTH
    """Slices that lie d apart and are t thick correlate by exp(-(d / (z_length t))^2)."""
    blur_gains: tuple[float, ...] = ()
    """The share of the noise that each of `BLURS_MM` leaves."""

    @classmethod
    def measure(cls, stack: Stack, sample: Chunk | None = None) -> "StackNoise":
        sample = sample or stack.sample(SAMPLED_SLICES)
        downsampling = downsampling_of(sample, stack.geometry.spacing_mm)
        coarse = coarsened(sample, downsampling)
        pixel_mm, pairs = stack.geometry.pixel_mm * downsampling, _pairs(stack, coarse, downsampling)
        noise = replace(
            cls.of_slices(coarse.hu, coarse.padding, pixel_mm), downsampling=downsampling, z_length=_z_length(pairs)
        )
        return replace(noise, blur_gains=_blur_gains(noise, pairs, pixel_mm))

    @classmethod
    def of_slices(cls, hu: FloatArray, padding: BoolArray, pixel_mm: float) -> "StackNoise":
        """For (slices, rows, columns) that are already on their working grid."""
        estimate = estimate_noise(hu, padding)
        noisy = np.flatnonzero(estimate.slice_sigma_hu)
        noisy = noisy[spread_over(len(noisy), min(len(noisy), _CALIBRATED_SLICES))]
        scales = [estimate.slice_sigma_hu[place] / _flat_laplacian(hu[place], padding[place]) for place in noisy]
        noise = cls(estimate, 1, float(np.median(scales or [0.0])))
        return replace(noise, blur_gains=_blur_gains(noise, [], pixel_mm))

    @property
    def is_present(self) -> bool:
        return self.estimate.sigma_hu >= MIN_NOISE_HU

    def local(self, hu: Images, padding: Images) -> LocalNoise:
        """The noise of one slice of the stack."""
        return LocalNoise.measure(*coarse_slice(hu, padding, self.downsampling), self.laplacian_scale)

    def describe(self) -> str:
        return f"on a grid {self.downsampling} times coarser" if self.downsampling > 1 else ""

    def step_correlation(self, geometry: Geometry) -> float | None:
        """Of two slices that touch; None if no two do."""
        for index in range(len(geometry.slices)):
            if (other := geometry.next_along_z(index, 1)) is not None:
                return float(z_correlation(geometry, [index, other], self.z_length)[0, 1])
        return None


def z_correlation(geometry: Geometry, indices: Sequence[int], z_length: float = USUAL_Z_LENGTH) -> FloatArray:
    """Of the noise of some slices of one time point, as (slices, slices)."""
    positions_mm = np.array([geometry.slices[index].position_mm for index in indices])
    lengths_mm = np.array([(geometry.thickness_mm(index) or 1.0) * z_length for index in indices])
    apart = 2 * (positions_mm[:, None] - positions_mm) / (lengths_mm[:, None] + lengths_mm)
    return np.exp(-(apart**2)).astype(np.float32)


def downsampling_of(sample: Chunk, spacing_mm: tuple[float, float]) -> int:
    """Above 1 where pixels are much finer than the noise, which a window of a few pixels could then not average."""
    highest = min(_MAX_DOWNSAMPLING, int(_COARSEST_MM / max(spacing_mm)), min(sample.hu.shape[1:]) // _MIN_COARSE_SIDE)
    if highest < 2:
        return 1
    fine = estimate_noise(sample.hu, sample.padding)
    oversampling = ((1 - _USUAL_CORRELATION) / (1 - fine.spectrum.neighbour_correlation)) ** 0.5
    if (downsampling := min(highest, round(oversampling))) < 2:
        return 1
    # Averaging pixels cannot raise the noise. If it seems to, the larger blocks hold anatomy.
    coarse = coarsened(sample, downsampling)
    return downsampling if estimate_noise(coarse.hu, coarse.padding).sigma_hu < _MAX_COARSE_NOISE * fine.sigma_hu else 1


def coarse_slice(hu: Images, padding: Images, downsampling: int) -> tuple[Images, Images]:
    """Pixels are averaged. Taking every second one would alias, and leave a checkered pattern."""
    if downsampling == 1:
        return hu, padding
    return reduced(hu, downsampling), reduced(as_float(padding), downsampling) > 0


def coarsened(chunk: Chunk, downsampling: int) -> Chunk:
    if downsampling == 1:
        return chunk
    slices = [coarse_slice(hu, padding, downsampling) for hu, padding in zip(chunk.hu, chunk.padding, strict=True)]
    return Chunk(chunk.indices, np.stack([hu for hu, _ in slices]), np.stack([padding for _, padding in slices]))


def _flat_laplacian(hu: FloatArray, padding: BoolArray) -> float:
    """What `LocalNoise` finds, at a scale of 1, in the blocks that gave the slice's estimate."""
    level = resized(LocalNoise.measure(hu, padding, 1.0).sigma_hu, hu.shape)
    return max(float(np.median(as_blocks(level)[flat_blocks(hu, padding).places, BLOCK // 2, BLOCK // 2])), 1e-3)


def measure_z_length(stack: Stack, sample: Chunk) -> float:
    """For `StackNoise.z_length`."""
    return _z_length(_pairs(stack, sample, 1))


@dataclass(frozen=True)
class _Pair:
    """Two images of nearly the same anatomy, on the working grid."""

    hu: FloatArray
    other_hu: FloatArray
    padding: BoolArray
    step: float | None
    """Over the slices' thickness; None for two time points."""


def _pairs(stack: Stack, sample: Chunk, downsampling: int) -> list[_Pair]:
    """Slices that touch, or else successive time points."""
    geometry = stack.geometry
    touching = [
        (index, geometry.next_along_z(index, 1) or geometry.next_along_z(index, -1)) for index in sample.indices
    ]
    found = [
        (index, other) for index, other in touching if other is not None and not any(geometry.offset_px(index, other))
    ]
    if not found:
        found = [(index, other) for index in sample.indices for other in geometry.along_time(index, 1)[:1]]
    found = [found[place] for place in spread_over(len(found), min(len(found), _CALIBRATED_SLICES))]
    if not found:
        return []
    pairs = []
    for (index, other), other_hu in zip(found, stack.read([other for _, other in found]).hu, strict=True):
        hu, padding = sample.at(index)
        step_mm = abs(geometry.slices[index].position_mm - geometry.slices[other].position_mm)
        step = (
            None
            if geometry.planes[index] == geometry.planes[other]
            else step_mm / (geometry.thickness_mm(index) or step_mm)
        )
        pairs.append(_Pair(hu, reduced(other_hu, downsampling), padding, step))
    return pairs


def _z_length(pairs: Sequence[_Pair]) -> float:
    """From the correlation of fine detail in flat tissue, where next to none of it is anatomy."""
    lengths = []
    for pair in pairs:
        places = flat_blocks(pair.hu, pair.padding).places
        first, second = (as_blocks(image - gaussian(image, 1.2))[places] for image in (pair.hu, pair.other_hu))
        energies = np.square(first).sum(axis=(1, 2)) * np.square(second).sum(axis=(1, 2))
        if pair.step and energies.any():
            correlation = np.median((first * second).sum(axis=(1, 2))[energies > 0] / np.sqrt(energies[energies > 0]))
            lengths.append(pair.step / np.sqrt(-np.log(np.clip(correlation, 1e-3, 0.99))))
    return round(float(np.median(lengths or [USUAL_Z_LENGTH])), 3)


def _blur_gains(noise: StackNoise, pairs: Sequence[_Pair], pixel_mm: float) -> tuple[float, ...]:
    """Real noise has more power at low frequencies than the fitted ramp. In a pair's difference, it shows alone."""
    fitted = np.array([noise.estimate.spectrum.left_by_blur(mm / pixel_mm) for mm in BLURS_MM])
    measured = []
    for pair in pairs:
        sigma_hu = resized(LocalNoise.measure(pair.hu, pair.padding, noise.laplacian_scale).sigma_hu, pair.hu.shape)
        places = flat_blocks(pair.hu, pair.padding).places
        own_share = 1 - np.exp(-((pair.step / noise.z_length) ** 2)) if pair.step else 1.0
        if len(places) and sigma_hu.all():
            difference = (pair.hu - pair.other_hu) / sigma_hu / np.float32(np.sqrt(2 * own_share))
            blurred = [as_blocks(gaussian(difference, mm / pixel_mm))[places] for mm in BLURS_MM]
            measured.append([_SD_OVER_MEDIAN * quantile(np.abs(one - quantile(one, 0.5)), 0.5) for one in blurred])
    highest = _MAX_EXCESS if pairs and pairs[0].step else _USUAL_EXCESS  # between time points, the patient moves
    excess = np.median(measured, axis=0) / fitted if measured else np.array(_USUAL_EXCESS)
    return tuple((fitted * excess.clip(0.5, highest)).round(4).tolist())

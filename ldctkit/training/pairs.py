"""Turn a slice into a noisy image and its target, with all that a network is told of it in use."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.stack import AIR_HU, BoolArray, FloatArray
from ldctkit.methods.agreement import Comparer
from ldctkit.methods.along_z import Neighbourhood, ZAverage
from ldctkit.methods.learned.network import BRIGHTEST_HU, DARKEST_HU, Context
from ldctkit.methods.learned.plan import TrainingSlice
from ldctkit.methods.objective import Focus, log_uniform
from ldctkit.methods.safeguards import NOISE_LEFT
from ldctkit.physics.exposure import Exposure
from ldctkit.physics.filters import resized
from ldctkit.physics.noise_estimation import NoiseEstimate, estimate_noise
from ldctkit.physics.noise_models import noise_beam, poisson_gaussian, reconstructed_noise
from ldctkit.physics.noise_spectrum import SPECTRUM_SHAPES, NoiseSpectrum
from ldctkit.physics.projector import PixelGrid
from ldctkit.physics.stack_noise import MIN_NOISE_HU, StackNoise, coarsened, downsampling_of, z_correlation

_ZOOM = (0.6, 1.1)  # shrinking makes anatomy sharper, as sharp kernels show it
_MIN_ADDED_VARIANCE = (1.5, 5.0)  # times that which is present
_CUTOFFS = (0.15, 0.7)
_OWN_SPECTRUM_SHARE, _WHITE_SHARE, _CLIPPED_SHARE = 0.15, 0.06, 0.6
_WITH_NEIGHBOURS_SHARE = {False: 0.3, True: 0.6}  # by whether the network reads them itself
_FLOOR_HU = -1024.0
_PLACE_STEP = 8


@dataclass(frozen=True)
class Lesson:
    """What the pairs are for."""

    side: int
    """Of a crop."""
    focus: Focus
    reads_adjacent: bool
    as_published: bool = False
    """Then a pair is a slice and its low dose as they are, and no lesions are put into the crops that are learned."""


@dataclass(frozen=True)
class Pair:
    planes: FloatArray
    """The noisy image, its target, the noise's level and two planes of direction, and the slices below and above."""
    levels: list[float]
    """As in `Context`. All of the noise is estimated from the noisy images alone, as it will be in use."""
    has_adjacent: tuple[bool, bool]
    body: NDArray[np.intp]
    """(places, 2): rows and columns spread over the tissue."""


def make_pair(item: TrainingSlice, lesson: Lesson, random: np.random.Generator) -> Pair:
    """At least `lesson.side` pixels each way."""
    geometry = item.stack.geometry
    wanted = not lesson.as_published and random.random() < _WITH_NEIGHBOURS_SHARE[lesson.reads_adjacent]
    sides = [geometry.next_along_z(item.index, direction) if wanted else None for direction in (-1, 1)]
    indices = [item.index, *(other for other in sides if other is not None)]
    chunk = item.stack.read(indices)
    downsampling = 1 if lesson.as_published else downsampling_of(chunk, geometry.spacing_mm)
    chunk = coarsened(chunk, downsampling)
    target, padding = chunk.hu.clip(DARKEST_HU, BRIGHTEST_HU), np.asarray(chunk.padding.any(axis=0))
    grid = PixelGrid(padding.shape, (geometry.spacing_mm[0] * downsampling, geometry.spacing_mm[1] * downsampling))
    correlation = z_correlation(geometry, indices)
    if item.low_dose:
        low = coarsened(item.low_dose.read(indices), downsampling)
        noisy, padding = low.hu, padding | low.padding.any(axis=0)
    else:
        target, padding, grid = _zoomed(target, padding, grid, lesson.side, random)
        noisy, target = _simulated(target, padding, grid, correlation, lesson.focus, random)
    noisy, target = (np.where(padding, np.float32(AIR_HU), hu.clip(DARKEST_HU, BRIGHTEST_HU)) for hu in (noisy, target))

    noise = StackNoise.of_slices(noisy[:1], padding[None], grid.pixel_mm)
    local = noise.local(noisy[0], padding)
    own = [noisy[0], target[0]]
    if len(indices) > 1:  # the target is averaged alike, or a network would learn to undo the averaging
        comparer = Comparer(noise, grid.shape, grid.pixel_mm)
        positions_mm = np.array([geometry.slices[index].position_mm for index in indices], np.float32)
        outlines = [comparer.outline(hu, padding, local) for hu in noisy]
        thickness_mm = geometry.thickness_mm(item.index) or 1.0
        near = Neighbourhood(list(noisy), outlines, positions_mm - positions_mm[0], correlation, thickness_mm)
        average = ZAverage(comparer, near)
        own, local = [average.fine_average(list(hu)) for hu in (noisy, target)], local.scaled(average.noise_left())
    maps = [resized(part, grid.shape) for part in (local.sigma_hu.clip(MIN_NOISE_HU), *local.direction)]
    adjacent = [own[0] if other is None else noisy[indices.index(other)] for other in sides]
    short = [(0, max(0, lesson.side - length)) for length in grid.shape]
    planes = np.pad(np.array([*own, *maps, *adjacent], np.float32), [(0, 0), *short], mode="symmetric")
    body = np.argwhere(planes[1, ::_PLACE_STEP, ::_PLACE_STEP] > -880) * _PLACE_STEP
    levels = [max(local.typical_hu, 1.0), *Context.texture(noise.estimate)]
    return Pair(planes, levels, (sides[0] is not None, sides[1] is not None), body)


def _zoomed(
    hu: FloatArray, padding: BoolArray, grid: PixelGrid, side: int, random: np.random.Generator
) -> tuple[FloatArray, BoolArray, PixelGrid]:
    zoom = random.uniform(*_ZOOM)
    if random.random() < 0.3 or zoom * min(grid.shape) < side:
        return hu, padding, grid
    rows, columns = (round(length * zoom / 16) * 16 for length in grid.shape)  # sizes that FFTs like
    zoomed = np.stack([resized(image, (rows, columns), cubic=True) for image in hu])
    outside = resized(padding.astype(np.float32), (rows, columns)) > 0.1
    return zoomed, outside, PixelGrid((rows, columns), (grid.spacing_mm[0] / zoom, grid.spacing_mm[1] / zoom))


def _simulated(
    hu: FloatArray,
    padding: BoolArray,
    grid: PixelGrid,
    correlation: FloatArray,
    focus: Focus,
    random: np.random.Generator,
) -> tuple[FloatArray, FloatArray]:
    """For (slices, rows, columns), whose noise is to have this correlation along z."""
    present = estimate_noise(hu[0], padding)
    added_hu = present.sigma_hu * log_uniform(_MIN_ADDED_VARIANCE, random) ** 0.5
    added_hu = max(added_hu, log_uniform(focus.added_noise_hu, random))
    if random.random() < _WHITE_SHARE:
        added, power = poisson_gaussian(hu, 1024 / added_hu**2, 0.0, random) - hu, np.ones(1)
    else:
        spectrum = _spectrum(present, random)
        added, power = _inserted(hu, padding, grid, spectrum, added_hu, random), spectrum.on_grid(grid.shape)
    added = np.einsum(
        "jk,kyx->jyx", np.linalg.cholesky(correlation + np.float32(1e-4) * np.eye(len(hu), dtype="f4")), added
    )
    # The slice has noise of its own, which a network cannot tell from the added. At each frequency, the target takes as
    # much of the added noise as makes its best guess hold NOISE_LEFT of both (after Moran et al. 2020).
    own_over_added = present.sigma_hu**2 * present.spectrum.on_grid(grid.shape) / (added_hu**2 * power + 1e-6)
    share = NOISE_LEFT - (1 - NOISE_LEFT) * np.minimum(own_over_added, 1).astype(np.float32)
    target = hu + np.fft.irfft2(np.fft.rfft2(added) * share, grid.shape)
    floor_hu = _FLOOR_HU if random.random() < _CLIPPED_SHARE else DARKEST_HU
    return np.maximum(hu + added, floor_hu), np.maximum(target, floor_hu)


def _spectrum(present: NoiseEstimate, random: np.random.Generator) -> NoiseSpectrum:
    """Never much smoother than the slice's own noise, or that would pass for anatomy."""
    drawn = NoiseSpectrum(log_uniform(_CUTOFFS, random), *SPECTRUM_SHAPES[random.integers(len(SPECTRUM_SHAPES))])
    too_smooth = drawn.neighbour_correlation > present.spectrum.neighbour_correlation + 0.2
    return present.spectrum if present.sigma_hu and (too_smooth or random.random() < _OWN_SPECTRUM_SHARE) else drawn


def _inserted(
    hu: FloatArray,
    padding: BoolArray,
    grid: PixelGrid,
    spectrum: NoiseSpectrum,
    noise_hu: float,
    random: np.random.Generator,
) -> FloatArray:
    exposure = Exposure.of(hu[0], padding, grid)
    variance = exposure.scaled_to(exposure.ray_variance(), noise_hu, hu[0])
    draws = random.standard_normal((len(hu), *noise_beam(grid, spectrum).shape), np.float32)
    return np.stack([reconstructed_noise(exposure, variance, spectrum, rays) for rays in draws])

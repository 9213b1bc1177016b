"""Where lesions can be inserted: even tissue, in a few short runs of adjacent slices."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.geometry import Geometry
from ldctkit.core.stack import BoolArray, Chunk, FloatArray, Stack, spread_over
from ldctkit.metrics.detectability import field_radius_mm
from ldctkit.physics.body import body_mask
from ldctkit.physics.lesions import PRESETS, Task, Tissue, slice_thickness_mm

_LEVELS_HU = {"soft": (-30.0, 200.0), "lung": (-950.0, -600.0)}
_UNEVENNESS_HU = {"soft": (2.0, 10.0), "lung": (10.0, 50.0)}  # what is always allowed, and what never is
# Tissue may be this many times as uneven as the evenest twentieth. Nearly all pure noise passes, so the choice of
# places does not flatter d′.
_TOLERANCE = 2.5
_SMOOTHING_MM = 2.0
_SEARCHED_SLICES, _SLICES_READ = 24, 24
_MIN_SLABS, _MAX_SLABS = 2, 8
_PLACES_A_SLAB, _MIN_PLACE_STEP_MM = 1500, 2.0
_MIN_SITE_STEP_MM = 16.0
MIN_SITES = 8
_SITES_A_GROUP, _MIN_GROUPS, _MAX_GROUPS = 3, 4, 24
_BONE_HU = 200.0


@dataclass(frozen=True)
class Slab:
    """Adjacent slices, with as many below the middle one as above it."""

    indices: tuple[int, ...]
    places: NDArray[np.intp]
    """(places, 2): rows and columns of the middle slice around which the tissue is even, close together."""
    sites: NDArray[np.intp]
    """The numbers of some of the places, far enough apart to hold lesions at the same time."""

    @property
    def middle(self) -> int:
        return self.indices[len(self.indices) // 2]


def find_slabs(stack: Stack, tissue: Tissue, diameter_mm: float) -> list[Slab]:
    """The slabs with the most room for spheres up to this size. There are none if they have under `MIN_SITES` sites."""
    runs = [_run_around(stack.geometry, index, diameter_mm) for index in range(len(stack))]
    for length in sorted({len(run) for run in runs}, reverse=True):
        if slabs := _best_slabs(stack, [run for run in runs if len(run) == length], tissue, diameter_mm):
            return slabs
    return []


def _best_slabs(stack: Stack, runs: list[tuple[int, ...]], tissue: Tissue, diameter_mm: float) -> list[Slab]:
    """Among runs of one length."""
    geometry, radius_mm, length = stack.geometry, field_radius_mm(diameter_mm), len(runs[0])
    runs = [runs[number] for number in spread_over(len(runs), min(len(runs), stack.sample_size(_SEARCHED_SLICES)))]
    middles = stack.read([run[length // 2] for run in runs])
    rooms = _even(middles, geometry.spacing_mm, tissue, radius_mm).sum(axis=(1, 2))
    chosen: list[tuple[int, ...]] = []
    for number in np.argsort(-rooms, kind="stable"):
        taken = {geometry.planes[index] for run in chosen for index in run}
        if rooms[number] > rooms.max() / 10 and taken.isdisjoint(geometry.planes[list(runs[number])]):
            chosen.append(runs[number])
    chosen = sorted(chosen[: min(max(_SLICES_READ // length, _MIN_SLABS), _MAX_SLABS)])
    if not chosen:
        return []
    chunks = [stack.read(run) for run in chosen]
    means = np.stack([aligned(chunk.hu, chunk.indices, geometry).mean(axis=0) for chunk in chunks])
    padding = np.stack([aligned(chunk.padding, chunk.indices, geometry).any(axis=0) for chunk in chunks])
    even = _even(Chunk((), means, padding), geometry.spacing_mm, tissue, radius_mm)
    site_step_mm = max(_MIN_SITE_STEP_MM, radius_mm + diameter_mm / 2 + 2)
    slabs = [_slab(run, mask, geometry.spacing_mm, site_step_mm) for run, mask in zip(chosen, even, strict=True)]
    slabs = [slab for slab in slabs if len(slab.sites)]
    return slabs if sum(len(slab.sites) for slab in slabs) >= MIN_SITES else []


def groups_of(slabs: list[Slab]) -> NDArray[np.intp]:
    """A group for each place of these slabs. Groups are of one size, and compact, so that they share little noise."""
    places, sites = sum(len(slab.places) for slab in slabs), sum(len(slab.sites) for slab in slabs)
    return np.arange(places) * min(max(sites // _SITES_A_GROUP, _MIN_GROUPS), _MAX_GROUPS) // places


def tasks_for(stack: Stack) -> tuple[Task, ...]:
    """The presets that suit a scan: brain in a head, and elsewhere liver and stone, with lung nodule in a chest."""
    from scipy.ndimage import binary_fill_holes

    sample = stack.sample(8)
    body = body_mask(sample.hu, sample.padding)
    soft = body & (sample.hu > _LEVELS_HU["soft"][0]) & (sample.hu < _BONE_HU)
    within_bone = np.stack([binary_fill_holes(image > _BONE_HU) for image in sample.hu])
    has_lung = (body & (sample.hu < _LEVELS_HU["lung"][1])).sum() > 0.15 * body.sum()
    if (soft & within_bone).sum() > soft.sum() / 3 and np.median(sample.hu[soft & within_bone]) > 15:  # not water
        return (PRESETS["brain"],)
    return (PRESETS["liver"], PRESETS["stone"], *([PRESETS["lung-nodule"]] if has_lung else []))


def depth_for(geometry: Geometry, index: int, diameter_mm: float) -> int:
    """How many slices to each side show some of a sphere; at least one, where there are neighbours."""
    steps = [geometry.next_along_z(index, direction) for direction in (-1, 1)]
    if steps[0] is None or steps[1] is None:
        return 0
    step_mm = (geometry.slices[steps[1]].position_mm - geometry.slices[steps[0]].position_mm) / 2
    return max(1, math.ceil((diameter_mm + slice_thickness_mm(geometry, index)) / 2 / step_mm - 0.25) - 1)


def aligned(images: NDArray, indices: tuple[int, ...], geometry: Geometry) -> NDArray:
    """A slab's images, shifted so that a tilted gantry leaves each point over its place in the middle slice."""
    shifts = [geometry.offset_px(indices[len(indices) // 2], index) for index in indices]
    if not np.any(shifts):
        return images
    return np.stack([np.roll(image, shift, (0, 1)) for image, shift in zip(images, shifts, strict=True)])


def _run_around(geometry: Geometry, index: int, diameter_mm: float) -> tuple[int, ...]:
    run: tuple[int, ...] = (index,)
    for _ in range(depth_for(geometry, index, diameter_mm)):
        below, above = geometry.next_along_z(run[0], -1), geometry.next_along_z(run[-1], 1)
        if below is not None and above is not None:
            run = (below, *run, above)
    return run


def _even(images: Chunk, spacing_mm: tuple[float, float], tissue: Tissue, radius_mm: float) -> BoolArray:
    """The pixels around which the observers' whole field is of this tissue, and even once the noise is smoothed."""
    from scipy import ndimage

    # Smoothed images lose nothing on a coarser grid.
    factor = max(1, int(_SMOOTHING_MM / 1.2 / max(spacing_mm)))
    count, rows, columns = images.hu.shape
    blocks = (count, rows // factor, factor, columns // factor, factor)
    whole = np.s_[:, : blocks[1] * factor, : blocks[3] * factor]
    hu: FloatArray = images.hu[whole].reshape(blocks).sum(axis=2).sum(axis=3) / factor**2
    padding = images.padding[whole].reshape(blocks).sum(axis=2).sum(axis=3) > 0
    steps_mm = np.multiply(spacing_mm, factor)
    field = (1, *(2 * np.ceil(radius_mm / steps_mm).astype(int) + 1))
    smooth = ndimage.gaussian_filter(hu, (0, *(_SMOOTHING_MM / steps_mm)), output=np.float64)
    mean = ndimage.uniform_filter(smooth, field)
    unevenness = np.sqrt(np.maximum(ndimage.uniform_filter(smooth**2, field) - mean**2, 0))
    outside = padding | ~body_mask(hu, padding) if tissue == "lung" else padding
    even = ~ndimage.maximum_filter(outside, field, mode="constant", cval=True)
    even &= (mean > _LEVELS_HU[tissue][0]) & (mean < _LEVELS_HU[tissue][1]) & (unevenness < _UNEVENNESS_HU[tissue][1])
    if even.any():
        even &= unevenness <= max(_TOLERANCE * np.quantile(unevenness[even], 0.05), _UNEVENNESS_HU[tissue][0])
    fine = np.zeros(images.hu.shape, bool)
    fine[whole] = even.repeat(factor, axis=1).repeat(factor, axis=2)
    return fine


def _slab(indices: tuple[int, ...], even: BoolArray, spacing_mm: tuple[float, float], site_step_mm: float) -> Slab:
    step_mm = max(_MIN_PLACE_STEP_MM, math.sqrt(even.sum() * math.prod(spacing_mm) / _PLACES_A_SLAB))
    steps = np.maximum(np.rint(step_mm / np.array(spacing_mm)), 1).astype(np.intp)
    places = np.argwhere(even[:: steps[0], :: steps[1]]) * steps
    places = places[np.lexsort((places[:, 1], places[:, 0] * spacing_mm[0] // (2 * site_step_mm)))]  # strip by strip
    free, sites = np.ones(len(places), bool), []
    while free.any():
        sites.append(int(free.argmax()))
        free &= np.hypot(*((places - places[sites[-1]]) * spacing_mm).T) >= site_step_mm
    return Slab(indices, places, np.array(sites, np.intp))

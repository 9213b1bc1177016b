"""Insert lesions into a series, denoise it with and without them, and see what is left of each."""

from dataclasses import dataclass, replace
from itertools import cycle, product

import numpy as np

from ldctkit.core.progress import Progress
from ldctkit.core.stack import Chunk, FloatArray, Stack
from ldctkit.methods.denoising import Denoise
from ldctkit.metrics.detectability import detectability
from ldctkit.metrics.statistics import Summary, summarise
from ldctkit.metrics.texture import FlatPatches, find_flat_patches
from ldctkit.physics.lesions import lesion_profile

DIAMETERS_MM = (2.0, 3.0, 5.0, 8.0)
CONTRASTS_HU = (-30.0, 80.0, 250.0)
_KINDS = tuple(product(DIAMETERS_MM, CONTRASTS_HU))
_SLICES = 6
_INSERTIONS = 32  # of each kind of lesion, where there is room
_MIN_SITES = 6
_FLATNESS_TOLERANCE = 8.0  # nearly every patch of pure noise passes, so the choice does not flatter d′


@dataclass(frozen=True)
class LesionResult:
    diameter_mm: float
    contrast_hu: float
    kept: Summary
    """The share of its contrast that reaches the output, over the places where it was inserted."""
    d_prime_before: float
    d_prime_after: float


@dataclass(frozen=True)
class Probe:
    method: str
    settings: str
    lesions: tuple[LesionResult, ...]


def run_probe(stack: Stack, method: Denoise, progress: Progress) -> Probe | None:
    """None if the series has too little flat soft tissue."""
    sample, spacing_mm = stack.sample(_SLICES), stack.geometry.spacing_mm
    backgrounds = find_flat_patches(sample.hu, sample.hu, sample.padding, spacing_mm, _FLATNESS_TOLERANCE)
    sites = _apart(backgrounds)
    if len(sites.corners) < _MIN_SITES:
        return None
    profiles = {diameter_mm: _profile(sites.size, diameter_mm, spacing_mm) for diameter_mm in DIAMETERS_MM}
    prepared = method.prepare(stack, progress)
    plain = prepared.apply(sample).hu
    trials: dict[tuple[float, float], list[tuple[FloatArray, ...]]] = {kind: [] for kind in _KINDS}
    # Each round moves every site on to the next kind, so that no kind is judged on easier ground than another.
    rounds = min(len(_KINDS), -(-_INSERTIONS * len(_KINDS) // len(sites.corners)))
    for turn in range(rounds):
        first = turn * len(_KINDS) // rounds
        kinds = [kind for kind, _ in zip(cycle(_KINDS[first:] + _KINDS[:first]), sites.corners, strict=False)]
        marked = _with_lesions(sample, sites, [contrast * profiles[diameter] for diameter, contrast in kinds])
        versions = (sample.hu, marked.hu, plain, prepared.apply(marked).hu)
        for kind, patches in zip(kinds, zip(*map(sites.cut, versions), strict=True), strict=True):
            trials[kind].append(patches)
        progress("inserting lesions", turn + 1, rounds)

    before, after, lesions = backgrounds.cut(sample.hu), backgrounds.cut(plain), []
    for (diameter_mm, contrast_hu), own in trials.items():
        profile = profiles[diameter_mm]
        absent_before, present_before, absent_after, present_after = np.stack(own, axis=1)
        kept = summarise(np.tensordot(present_after - absent_after, profile, 2) / (contrast_hu * (profile**2).sum()))
        assert kept
        d_before = detectability(profile, before, absent_before, present_before)
        d_after = detectability(profile, after, absent_after, present_after)
        lesions.append(LesionResult(diameter_mm, contrast_hu, kept, d_before, d_after))
    return Probe(method.spec.name, str(method.describe()), tuple(lesions))


def _profile(size: int, diameter_mm: float, spacing_mm: tuple[float, float]) -> FloatArray:
    radii_px = diameter_mm / 2 / spacing_mm[0], diameter_mm / 2 / spacing_mm[1]
    return lesion_profile((size, size), (size // 2, size // 2), radii_px)


def _apart(patches: FlatPatches) -> FlatPatches:
    """The flattest patches that do not overlap."""
    kept = np.empty((0, 3), np.intp)
    for corner in patches.corners:
        if (np.abs(kept - corner) >= (1, patches.size, patches.size)).any(axis=1).all():
            kept = np.vstack([kept, corner])
    return replace(patches, corners=kept)


def _with_lesions(chunk: Chunk, sites: FlatPatches, lesions_hu: list[FloatArray]) -> Chunk:
    hu = chunk.hu.copy()
    for (index, top, left), lesion in zip(sites.corners, lesions_hu, strict=True):
        hu[index, top : top + sites.size, left : left + sites.size] += lesion
    return replace(chunk, hu=hu)

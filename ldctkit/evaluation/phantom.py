"""A phantom's figures after AAPM TG-233: each insert's HU, CNR and TTF, the noise spectrum, and d′ from those."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ldctkit.core.geometry import Geometry
from ldctkit.core.remembered import RememberedStack
from ldctkit.core.stack import FloatArray, Stack
from ldctkit.evaluation.phantom_layout import Insert, PhantomLayout
from ldctkit.metrics.detectability import (
    Doubles,
    contrast_to_noise,
    field_radius_mm,
    hotelling_channels,
    npwe_templates,
    spectral_d_prime,
)
from ldctkit.metrics.resolution import Mtf, edge_mtf
from ldctkit.metrics.texture import FlatPatches, PowerSpectrum, frequencies_per_mm, noise_power_2d, noise_power_spectrum
from ldctkit.physics.lesions import Task, slice_thickness_mm, sphere_in_slice

_DEFAULT_DIAMETER_MM = 5.0
_MIN_NOISE_HU = 0.1


@dataclass(frozen=True)
class InsertResult:
    """Averaged over the insert's slices."""

    x: float
    """The column of its centre, from 0."""
    y: float
    diameter_mm: float
    slices: tuple[int, ...]
    """Indices into the stack."""
    hu: float
    contrast_hu: float
    cnr: float
    ttf: Mtf | None
    """The task transfer function: the MTF at this contrast. None where the rim is lost in the noise."""
    is_ttf_reliable: bool
    """False for a small or faint insert, whose TTF is too noisy to compare."""

    @property
    def ttf50(self) -> float:
        """In cycles a millimetre; NaN if it was not measured."""
        return self.ttf.frequency_at(0.5) if self.ttf else math.nan

    @property
    def ttf10(self) -> float:
        return self.ttf.frequency_at(0.1) if self.ttf else math.nan

    def as_json(self) -> dict[str, Any]:
        own = {"x": self.x, "y": self.y, "diameter_mm": self.diameter_mm, "slices": [i + 1 for i in self.slices]}
        own |= {"hu": self.hu, "contrast_hu": self.contrast_hu, "cnr": self.cnr}
        own |= {"ttf50": self.ttf50, "ttf10": self.ttf10, "is_ttf_reliable": self.is_ttf_reliable}
        return own | {"ttf": asdict(self.ttf) if self.ttf else None}


@dataclass(frozen=True)
class SpectralDetectability:
    """d′ in one slice, from a TTF and the noise spectrum. For a denoiser it holds only near that insert's contrast."""

    task: Task
    insert: int
    """The number, from 0, of the insert whose TTF was used."""
    npwe: float
    cho: float


@dataclass(frozen=True)
class PhantomResult:
    inserts: tuple[InsertResult, ...]
    uniform_slices: tuple[int, ...]
    """Indices into the stack. Where there are none, the noise was measured between the inserts."""
    noise_hu: float
    spectrum: PowerSpectrum | None
    spectrum_2d: Doubles | None
    """In HU² mm², with zero frequency in the middle."""
    max_frequency_per_mm: tuple[float, float]
    """At the top and at the side of `spectrum_2d`."""
    d_primes: tuple[SpectralDetectability, ...]

    def as_json(self) -> dict[str, Any]:
        """Slices are numbered from 1."""
        return {
            "inserts": [insert.as_json() for insert in self.inserts],
            "uniform_slices": [index + 1 for index in self.uniform_slices],
            "noise_hu": self.noise_hu,
            "spectrum": asdict(self.spectrum) if self.spectrum else None,
            "spectrum_2d": self.spectrum_2d,
            "max_frequency_per_mm": self.max_frequency_per_mm,
            "d_primes": [asdict(found) for found in self.d_primes],
        }


def measure_phantom(stack: Stack, layout: PhantomLayout, tasks: Sequence[Task] = ()) -> PhantomResult:
    """Measure one version of the scan in which `layout` was found.

    A task takes the TTF of the insert that is nearest to it in contrast. By default, each insert with a
    reliable TTF gives a task: a sphere of 5 mm with its own contrast.
    """
    stack, spacing_mm = RememberedStack(stack), stack.geometry.spacing_mm
    inserts = tuple(_measure_insert(stack, insert) for insert in layout.inserts)
    nyquist_per_mm = (0.5 / spacing_mm[0], 0.5 / spacing_mm[1])
    result = PhantomResult(inserts, layout.uniform_slices, math.nan, None, None, nyquist_per_mm, ())
    if not len(layout.patches.corners):
        return result
    patches = _cut(stack, layout.patches)
    power = noise_power_2d(patches, spacing_mm)
    noise_hu = math.sqrt(power.mean() / math.prod(spacing_mm))
    if noise_hu < _MIN_NOISE_HU:
        return replace(result, noise_hu=noise_hu)
    spectrum, d_primes = noise_power_spectrum(patches, spacing_mm), []
    for task, number in _tasks_with_inserts(layout, tasks):
        if ttf := inserts[number].ttf:
            d_primes.append(SpectralDetectability(task, number, *_d_primes(task, ttf, spectrum, stack.geometry)))
    centred = np.fft.fftshift(power)
    return replace(result, noise_hu=noise_hu, spectrum=spectrum, spectrum_2d=centred, d_primes=tuple(d_primes))


def _measure_insert(stack: Stack, insert: Insert) -> InsertResult:
    patches, image, x_mm, y_mm = insert.cut(stack)
    distance_mm = np.hypot(x_mm, y_mm)
    core, ring = insert.regions(distance_mm)
    near = distance_mm <= insert.diameter_mm / 2 + insert.margin_mm
    ttf = edge_mtf(image[near], x_mm[near], y_mm[near], max(stack.geometry.spacing_mm))
    cnr = float(np.mean([contrast_to_noise(patch[core], patch[ring]) for patch in patches]))
    (y, x), hu = insert.centres_px.mean(axis=0).tolist(), float(image[core].mean())
    contrast_hu, is_reliable = hu - float(image[ring].mean()), insert.has_clear_rim and ttf is not None
    return InsertResult(x, y, insert.diameter_mm, insert.indices, hu, contrast_hu, cnr, ttf, is_reliable)


def _cut(stack: Stack, patches: FlatPatches) -> FloatArray:
    parts = []
    for index in np.unique(patches.corners[:, 0]):
        own = FlatPatches(patches.size, patches.corners[patches.corners[:, 0] == index] * (0, 1, 1))
        parts.append(own.cut(stack.read([index]).hu))
    return np.concatenate(parts)


def _tasks_with_inserts(layout: PhantomLayout, tasks: Sequence[Task]) -> list[tuple[Task, int]]:
    """Chosen by the layout alone, so that all versions of a scan have the same."""
    contrasts_hu = {number: insert.contrast_hu for number, insert in enumerate(layout.inserts) if insert.has_clear_rim}
    if not tasks or not contrasts_hu:
        return [(Task.of(_DEFAULT_DIAMETER_MM, round(hu)), number) for number, hu in contrasts_hu.items()]
    return [
        (task, min(contrasts_hu, key=lambda number: abs(math.log(abs(contrasts_hu[number] / task.contrast_hu)))))
        for task in tasks
    ]


def _d_primes(task: Task, ttf: Mtf, spectrum: PowerSpectrum, geometry: Geometry) -> tuple[float, float]:
    spacing_mm, radius_mm = geometry.spacing_mm, field_radius_mm(task.diameter_mm)
    sphere = sphere_in_slice(task.diameter_mm, 0.0, slice_thickness_mm(geometry, 0), spacing_mm, 2 * radius_mm, 0.0)
    frequency = frequencies_per_mm(sphere.shape, spacing_mm)
    # The TTF already holds the blur of a pixel's own area, so that is taken out of the sphere.
    pixel_blur = np.outer(*(np.sinc(np.fft.fftfreq(side)) for side in sphere.shape))
    signal = task.contrast_hu * np.fft.fft2(np.fft.ifftshift(sphere)).real / pixel_blur
    signal *= np.interp(frequency, ttf.frequency_per_mm, ttf.modulation, right=0)
    power_hu2 = np.interp(frequency, spectrum.frequency_per_mm, spectrum.power_hu2_mm2) / math.prod(spacing_mm)
    rows, columns = (side // 2 - round(radius_mm / step) for side, step in zip(sphere.shape, spacing_mm, strict=True))
    image = np.fft.fftshift(np.fft.ifft2(signal).real)[rows:-rows, columns:-columns]
    observers = npwe_templates(image[None], spacing_mm), hotelling_channels(image.shape, spacing_mm)
    return spectral_d_prime(observers[0], signal, power_hu2), spectral_d_prime(observers[1], signal, power_hu2)

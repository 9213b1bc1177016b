"""How well something stands out from the noise around it: the contrast-to-noise ratio, and model observers' d′.

The observers know the lesion and its place, but not the level of the tissue around it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.stack import FloatArray
from ldctkit.metrics.statistics import summarise
from ldctkit.metrics.texture import frequencies_per_mm

Doubles = NDArray[np.float64]

MAX_GAIN_BY_BLUR = 1.12
"""A plain blur adds no information, but lets the channels see beyond their field. That raises d′ by less than this."""
MAX_TELLING_D_PRIME = 6.0
"""Above it a lesion is never missed, and a method raises d′ by merely smoothing around what it has already found."""

_ROUNDING_HU2 = 1 / 12  # images are stored in whole HU, so no observer sees them free of this noise
_MIN_D_PRIME = 1e-3  # an erased lesion must still have a logarithm
_CAPS = (1.0, 0.75, 0.5, 0.3, 0.15)  # quantiles
_EYE_POWER = 1.3
_EYE_PEAK_PER_MM = 4 / (500 * math.radians(1))  # 4 cycles a degree, for an image seen at life size from 500 mm
_FINEST_CHANNEL_MM, _CHANNELS = 0.5, 5


@dataclass(frozen=True)
class Reading:
    """One observer, reading the lesion's middle slice alone or with its neighbours."""

    observer: Literal["npwe", "cho"]
    neighbours: bool

    @property
    def label(self) -> str:
        return f"{self.observer.upper()}, {'with neighbours' if self.neighbours else 'one slice'}"


READINGS = (Reading("cho", True), Reading("cho", False), Reading("npwe", True), Reading("npwe", False))


@dataclass(frozen=True)
class Estimate:
    """A positive figure, held as independent samples of its logarithm.

    They are a jackknife's pseudo-values, or one for each patient. Dividing two estimates pairs their samples.
    """

    logs: tuple[float, ...]

    @classmethod
    def over(cls, patients: Sequence["Estimate"]) -> "Estimate":
        """The geometric mean, with an interval over the patients where there are several."""
        return patients[0] if len(patients) == 1 else cls(tuple(math.log(patient.value) for patient in patients))

    @property
    def value(self) -> float:
        return math.exp(np.mean(self.logs))

    @property
    def ci95(self) -> tuple[float, float]:
        summary = summarise(self.logs)
        assert summary and summary.ci95
        return math.exp(summary.ci95[0]), math.exp(summary.ci95[1])

    def as_json(self, name: str) -> dict[str, object]:
        return {name: self.value, f"{name}_ci95": list(self.ci95)}

    def __truediv__(self, other: "Estimate") -> "Estimate":
        return Estimate(tuple(own - others for own, others in zip(self.logs, other.logs, strict=True)))

    def __repr__(self) -> str:
        return f"{self.value:.2f} ({self.ci95[0]:.2f} to {self.ci95[1]:.2f})"


def contrast_to_noise(target_hu: FloatArray, background_hu: FloatArray) -> float:
    """The difference of the means over the background's standard deviation; NaN if that has no noise."""
    noise_hu = float(background_hu.std(ddof=1))
    return abs(float(target_hu.mean() - background_hu.mean())) / noise_hu if noise_hu > 0 else math.nan


def field_radius_mm(diameter_mm: float) -> float:
    """How far from a lesion's centre the observers look."""
    return diameter_mm / 2 + max(6.0, diameter_mm)


def eye_filter(frequency_per_mm: Doubles) -> Doubles:
    """f^1.3 exp(-c f²), with a peak of 1 (Burgess 1994)."""
    relative = frequency_per_mm / _EYE_PEAK_PER_MM
    return relative**_EYE_POWER * np.exp(_EYE_POWER / 2 * (1 - relative**2))


def npwe_templates(signals: NDArray[np.floating], spacing_mm: tuple[float, float]) -> Doubles:
    """Non-prewhitening with an eye filter: each of (images, rows, columns), passed twice through the filter."""
    rows, columns = signals.shape[-2:]
    frequency = frequencies_per_mm((2 * rows, 2 * columns), spacing_mm)
    filtered = np.fft.ifft2(np.fft.fft2(signals, frequency.shape) * eye_filter(frequency) ** 2).real
    window = _window((rows, columns))
    templates = filtered[..., :rows, :columns] * (window > 0)
    return templates - window * templates.sum(axis=(-2, -1), keepdims=True) / window.sum()


def hotelling_channels(shape: tuple[int, int], spacing_mm: tuple[float, float]) -> Doubles:
    """Differences of Gaussians (Abbey and Barrett 2001) within a round field, as orthonormal (channels, rows, columns).

    Their widths rise geometrically to that of the field, so they follow the lesion's size.
    """
    from scipy.linalg import orth

    rows, columns = np.indices(shape) - np.reshape(shape, (2, 1, 1)) // 2
    radius_mm = np.hypot(rows * spacing_mm[0], columns * spacing_mm[1])
    widths_mm = np.geomspace(_FINEST_CHANNEL_MM, shape[0] * spacing_mm[0] / 2, _CHANNELS + 1)
    gaussians = np.exp(-((radius_mm / widths_mm[:, None, None]) ** 2) / 2) * _window(shape)
    differences = np.diff(gaussians / gaussians.sum(axis=(1, 2), keepdims=True), axis=0)
    return orth(differences.reshape(_CHANNELS, -1).T, rcond=1e-5).T.reshape(-1, *shape)


def _window(shape: tuple[int, int]) -> Doubles:
    """Round, and falling to nothing at the rim."""
    radius = np.hypot(*np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij"))
    return np.maximum(1.1 - radius**2, 0)


def measured_d_prime(
    backgrounds: Doubles, groups: NDArray[np.intp], sites: NDArray[np.intp], present: Doubles
) -> Estimate:
    """The Hotelling observer's d′ from the responses of orthonormal channels. A fixed template is a single channel.

    Args:
        backgrounds: (places, channels), without lesions.
        groups: A number from 0 for each place. Places that share noise belong to one group.
        sites: The places at which a lesion was inserted.
        present: (sites, channels), with the lesions. They give the signal, and how much more the response varies with
            a lesion than without: a denoiser may keep it here and not there.

    Returns:
        The jackknife over the groups, which also removes the bias of fitting the template to the same data.
    """
    backgrounds, present = backgrounds - backgrounds.mean(axis=0), present - backgrounds.mean(axis=0)
    absent, parts = backgrounds[sites], [backgrounds[groups == group] for group in range(groups.max() + 1)]
    scatter, rounding = backgrounds.T @ backgrounds, _ROUNDING_HU2 * np.eye(backgrounds.shape[1])

    def covariance(left_out: Doubles) -> Doubles:
        count, total = len(backgrounds) - len(left_out), left_out.sum(axis=0)
        return (scatter - left_out.T @ left_out - np.outer(total, total) / count) / (count - 1) + rounding

    def log_d_prime(changes: Doubles, left_out: Doubles, kept: NDArray[np.bool_]) -> float:
        signal = changes[kept].mean(axis=0)
        template = np.linalg.solve(covariance(left_out), signal)  # w = K⁻¹ s, and d′² = s · w
        floor = template @ rounding @ template + 1e-30
        growth = (np.var((absent + changes)[kept] @ template) + floor) / (np.var(absent[kept] @ template) + floor)
        return math.log(max(signal @ template * 2 / (1 + growth), _MIN_D_PRIME**2)) / 2

    # A lesion that is shown more strongly than the rest spreads the responses, yet is no harder to find. Weakening
    # such lesions cannot help a real detection, so the highest d′ that it gives is still a fair one.
    changes, nothing, every = present - absent, backgrounds[:0], np.ones(len(sites), bool)
    strengths = np.maximum(changes @ np.linalg.solve(covariance(nothing), changes.mean(axis=0)), 1e-30)
    capped = [changes * np.minimum(cap / strengths, 1)[:, None] for cap in np.quantile(strengths, _CAPS)]
    changes = max(capped, key=lambda candidate: log_d_prime(candidate, nothing, every))
    whole = log_d_prime(changes, nothing, every)
    without = [log_d_prime(changes, part, groups[sites] != group) for group, part in enumerate(parts)]
    return Estimate(tuple(len(parts) * whole - (len(parts) - 1) * log for log in without))


def spectral_d_prime(templates: Doubles, signal: Doubles, power_hu2: Doubles) -> float:
    """The same observer's d′ in stationary noise, from the Fourier domain (AAPM TG-233).

    Args:
        templates: (channels, rows, columns), with the lesion on the middle pixel.
        signal: The transform of the lesion's image, in HU, on a larger grid of `numpy.fft.fft2` with it in the corner.
        power_hu2: The noise power spectrum on that grid, over the area of a pixel.
    """
    padded = np.zeros((len(templates), *signal.shape))
    padded[:, : templates.shape[1], : templates.shape[2]] = templates
    centred = np.roll(padded, (-(templates.shape[1] // 2), -(templates.shape[2] // 2)), axis=(1, 2))
    transforms = np.fft.fft2(centred).real.reshape(len(templates), -1)
    response = transforms @ signal.ravel() / signal.size
    covariance = transforms * power_hu2.ravel() @ transforms.T / signal.size
    return math.sqrt(response @ np.linalg.solve(covariance, response))

"""Water with noise of a known spectrum, the closed forms of d′ in it, and filters that stand in for a method."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter

from ldctkit.core.transform import Description, Reach, Record
from ldctkit.metrics.detectability import field_radius_mm, hotelling_channels, npwe_templates
from tests.support.methods import TOY

SPACING_MM, THICKNESS_MM, NOISE_HU = (0.7, 0.7), 3.0, 20.0


def noise_power(shape, texture):
    """On the grid of `fft2`, with a mean of the variance. A ramp rolls off as a soft-tissue kernel does."""
    frequency = np.hypot(np.fft.fftfreq(shape[0], SPACING_MM[0])[:, None], np.fft.fftfreq(shape[1], SPACING_MM[1]))
    power = frequency * np.exp(-((frequency / 0.4) ** 2)) if texture == "ramp" else np.ones(shape)
    return power * NOISE_HU**2 / power.mean()


def water(shape, texture="ramp", seed=0):
    """Slices whose noise is independent."""
    white = np.random.default_rng(seed).standard_normal(shape)
    return np.fft.ifft2(np.fft.fft2(white) * np.sqrt(noise_power(shape[1:], texture))).real.astype(np.float32)


@cache
def sphere(task):
    """Five slices through it, by counting the points of a fine grid."""
    side = 2 * round(field_radius_mm(task.diameter_mm) / SPACING_MM[0]) + 1
    fine = (np.arange(7 * side) - (7 * side - 1) / 2) * SPACING_MM[0] / 7
    heights = task.diameter_mm**2 / 4 - fine[:, None] ** 2 - fine**2
    depths = ((np.arange(5 * 300) - 749.5) * THICKNESS_MM / 300).reshape(5, 300) ** 2
    shares = [np.searchsorted(np.sort(own), heights) / 300 for own in depths]
    slices = gaussian_filter(shares, 0.4 * 7 / SPACING_MM[0], axes=(1, 2))
    return task.contrast_hu * slices.reshape(5, side, 7, side, 7).mean(axis=(2, 4))


def expected_d_prime(task, reading, texture):
    """From the covariance of the pixels, which is the transform of the spectrum."""
    signals = sphere(task)[slice(None) if reading.neighbours else slice(2, 3)]
    rows, columns = np.indices(signals.shape[1:]).reshape(2, -1)
    covariance = np.fft.ifft2(noise_power((256, 256), texture)).real[rows[:, None] - rows, columns[:, None] - columns]
    if reading.observer == "npwe":
        templates = npwe_templates(signals, SPACING_MM).reshape(len(signals), -1)
        return abs(templates.ravel() @ signals.ravel()) / np.sqrt(np.trace(templates @ covariance @ templates.T))
    channels = hotelling_channels(signals.shape[1:], SPACING_MM).reshape(-1, len(rows))
    responses = channels @ signals.reshape(len(signals), -1).T
    return np.sqrt(np.trace(responses.T @ np.linalg.solve(channels @ covariance @ channels.T, responses)))


@dataclass(frozen=True)
class Blur:
    """Stands in for a whole `Denoise`, without the safeguards that would give a lesion back."""

    sigma_px: float
    along_z: bool = False
    spec = TOY
    kind, device = "denoise", "cpu"

    def describe(self):
        return Description("blur", {"method": "toy"})

    def prepare(self, stack, progress):
        return _Prepared(self, stack.geometry)

    def filtered(self, hu):
        return gaussian_filter(hu, self.sigma_px, axes=(1, 2))


@dataclass(frozen=True)
class Shrink(Blur):
    """Keeps only what stands far out of the noise, and puts other noise in place of the rest."""

    sigma_px: float = 8

    def filtered(self, hu):
        smooth = super().filtered(hu)
        other = np.roll(hu - smooth, 40, axis=1).clip(-40, 40)
        return np.where(np.abs(hu - smooth) > 3.5 * NOISE_HU, hu, smooth + other)


class _Prepared:
    def __init__(self, blur, geometry):
        self.blur, self.geometry = blur, geometry
        self.record = Record(reach=Reach(geometry.thickness_mm(0) if blur.along_z else 0))

    def apply(self, chunk):
        groups = [[index, *self.record.reach.around(index, self.geometry)] for index in chunk.indices]
        return self.blur.filtered(np.array([np.mean([chunk.at(other)[0] for other in own], 0) for own in groups]))

"""Small scans with known noise, for testing evaluation."""

from functools import cache

import numpy as np

from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.physics.phantoms import body_phantom

PIXEL_MM = 360 / 256


def ramp_spectrum(frequency, cutoff):
    """The shape of filtered back-projection's noise. It peaks at cutoff / √2."""
    return frequency * np.exp(-((frequency / cutoff) ** 2))


def ct_noise(shape, sigma_hu, seed=0, cutoff_per_px=0.3):
    frequency = np.hypot(np.fft.fftfreq(shape[-2])[:, None], np.fft.fftfreq(shape[-1]))
    power = ramp_spectrum(frequency, cutoff_per_px)
    white = np.random.default_rng(seed).normal(0, sigma_hu, shape)
    return np.fft.ifft2(np.fft.fft2(white) * np.sqrt(power / power.mean())).real.astype(np.float32)


@cache
def clean_body():
    hu = body_phantom((256, 256), slices=4).hu
    hu.flags.writeable = False
    return hu


def noisy_body(sigma_hu, seed=0):
    """In whole HU, so that it is just what a DICOM file of it holds."""
    return np.rint(clean_body() + ct_noise(clean_body().shape, sigma_hu, seed))


def save(folder, hu, **more):
    write_synthetic_series(folder, hu, **{"spacing_mm": (PIXEL_MM, PIXEL_MM), **more})
    return folder

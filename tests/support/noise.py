"""Noisy phantoms whose truth is known, made without ldctkit's simulator."""

import numpy as np
from scipy import ndimage

from ldctkit.methods.neighbours import Neighbours
from ldctkit.methods.noisy import NoisyChunk, NoisyStack
from ldctkit.physics.phantoms import body_phantom


def textured_noise(shape, sigma_hu, blur_px=0.9, seed=0):
    """A difference of Gaussians has a CT-like spectrum: nothing at 0, a peak, and a roll-off. A blur of 0 is white."""
    noise = np.random.default_rng(seed).standard_normal(shape)
    if blur_px:
        narrow, wide = (ndimage.gaussian_filter(noise, width, axes=(-2, -1)) for width in (blur_px, 3 * blur_px))
        noise = narrow - wide
    return (noise * sigma_hu / noise.std()).astype(np.float32)


def noisy_body(shape=(192, 192), slices=2, sigma_hu=30, blur_px=0.7):
    """The clean HU, the noisy HU and the pixel spacing."""
    phantom = body_phantom(shape, slices)
    return phantom.hu, phantom.hu + textured_noise(phantom.hu.shape, sigma_hu, blur_px), phantom.spacing_mm


def padded_body(shape, slices):
    """Noisy HU, with a round field of view that cuts through the body."""
    rows, columns = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    return np.where(np.hypot(rows, columns + 0.3) < 1, noisy_body(shape, slices)[1], np.float32(-2048))


def noisy_chunk(stack):
    """All of a stack as a method is given it, without neighbours."""
    whole = stack.read()
    slices = Neighbours(stack.geometry, NoisyStack(stack).noise, are_used=False).averaged(whole)
    return NoisyChunk(whole.indices, whole.hu, whole.padding, slices=tuple(slices))


def neighbour_correlation(noise):
    return (
        ((noise[..., 1:] * noise[..., :-1]).mean() + (noise[..., 1:, :] * noise[..., :-1, :]).mean()) / 2 / noise.var()
    )


def rms(values):
    return float(np.sqrt(np.mean(np.square(values, dtype=float))))

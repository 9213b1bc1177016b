"""BM3D (Dabov et al. 2007; for correlated noise, Mäkinen et al. 2020) as a baseline in ldctkit.

The `bm3d` package may be used for non-commercial purposes only. Read its licence before you install this plugin.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ldctkit.plugin import FloatArray, MethodSpec, Progress, Record, Runtime

if TYPE_CHECKING:
    from ldctkit.plugin import NoisyChunk, NoisyStack

_SPAN_HU = 4096.0  # the package's thresholds are for images from 0 to 1


class Bm3d:
    def __init__(self, options: object, runtime: Runtime) -> None:
        pass

    def prepare(self, stack: "NoisyStack", progress: Progress) -> "_Prepared":
        shape = stack.geometry.shape
        if stack.noise.downsampling > 1:  # the estimated texture is that of a coarser grid
            return _Prepared(np.ones(shape), Record("for white noise"))
        correlations = np.fft.irfft2(stack.noise.estimate.spectrum.on_grid(shape), shape)
        return _Prepared(np.abs(np.fft.fft2(correlations)), Record("for the estimated noise spectrum"))


@dataclass(frozen=True)
class _Prepared:
    power: np.ndarray
    """The spectrum of noise whose variance is 1."""
    record: Record

    def apply(self, chunk: "NoisyChunk") -> FloatArray:
        import bm3d

        profile = bm3d.BM3DProfile()
        profile.lambda_thr3d, profile.mu2 = 2.7, 1.0  # the classical values; its own choice needs numpy.trapz, now gone
        denoised = chunk.hu.copy()
        for image, one in zip(denoised, chunk.slices, strict=True):
            if one.noise.typical_hu:
                power = self.power * image.size * (one.noise.typical_hu / _SPAN_HU) ** 2
                image[:] = bm3d.bm3d((image + 1024) / _SPAN_HU, power, profile) * _SPAN_HU - 1024
        return denoised


SPEC = MethodSpec("bm3d", "BM3D, from the bm3d package (non-commercial)", "ldctkit_bm3d:Bm3d", is_baseline=True)

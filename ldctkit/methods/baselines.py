"""Classical filters to compare the methods with. Each is a library's, and is set by the estimated noise."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ldctkit.core.options import NoOptions
from ldctkit.core.progress import Progress
from ldctkit.core.stack import FloatArray
from ldctkit.core.threads import map_in_threads
from ldctkit.core.transform import Record
from ldctkit.methods.protocol import MethodSpec, Runtime

if TYPE_CHECKING:
    from ldctkit.methods.noisy import NoisyChunk, NoisySlice, NoisyStack
    from ldctkit.physics.noise_spectrum import NoiseSpectrum
    from ldctkit.physics.stack_noise import StackNoise

Filter = Callable[[FloatArray, float, "NoiseSpectrum"], FloatArray]
"""Takes a slice, the standard deviation of its noise in HU, and the texture of that noise."""

_GAUSSIAN_NOISE_LEFT = 0.35  # about what the other methods leave
_NLM_CUT_OFF, _TV_WEIGHT = 0.8, 0.85  # times the noise


def _gaussian(hu: FloatArray, noise_hu: float, spectrum: "NoiseSpectrum") -> FloatArray:
    from ldctkit.physics.filters import gaussian

    widths_px = np.geomspace(3, 0.3, 12)
    left = [spectrum.left_by_blur(width_px) for width_px in widths_px]
    return gaussian(hu, float(np.interp(_GAUSSIAN_NOISE_LEFT, left, widths_px)))


def _nlm(hu: FloatArray, noise_hu: float, spectrum: "NoiseSpectrum") -> FloatArray:
    """Buades et al. 2005. In float32, its running sums of squared HU would lose the noise."""
    from skimage.restoration import denoise_nl_means

    return denoise_nl_means(hu.astype(np.float64), 5, 6, h=_NLM_CUT_OFF * noise_hu, sigma=noise_hu).astype(np.float32)


def _tv(hu: FloatArray, noise_hu: float, spectrum: "NoiseSpectrum") -> FloatArray:
    """Rudin et al. 1992, solved as by Chambolle 2004."""
    from skimage.restoration import denoise_tv_chambolle

    return denoise_tv_chambolle(hu, weight=_TV_WEIGHT * noise_hu)


@dataclass(frozen=True)
class _Baseline:
    filter: Filter
    options: NoOptions
    runtime: Runtime

    def prepare(self, stack: "NoisyStack", progress: Progress) -> "_Prepared":
        return _Prepared(self.filter, stack.noise, Record())


@dataclass(frozen=True)
class _Prepared:
    filter: Filter
    noise: "StackNoise"
    record: Record

    def apply(self, chunk: "NoisyChunk") -> FloatArray:
        return np.stack(map_in_threads(self._slice, chunk.slices)) if self.noise.is_present else chunk.hu

    def _slice(self, one: "NoisySlice") -> FloatArray:
        from ldctkit.physics.filters import reduced, resized

        if not one.noise.typical_hu:
            return one.hu
        hu = reduced(one.hu, self.noise.downsampling)
        change = self.filter(hu, one.noise.typical_hu, self.noise.estimate.spectrum) - hu
        return one.hu + resized(change, one.hu.shape, cubic=True)


gaussian, nlm, tv = (partial(_Baseline, function) for function in (_gaussian, _nlm, _tv))

GAUSSIAN = MethodSpec(
    "gaussian", "a Gaussian blur that leaves about a third of the noise", f"{__name__}:gaussian", is_baseline=True
)
NLM = MethodSpec("nlm", "non-local means, from scikit-image", f"{__name__}:nlm", is_baseline=True)
TV = MethodSpec("tv", "total-variation denoising, from scikit-image", f"{__name__}:tv", is_baseline=True)

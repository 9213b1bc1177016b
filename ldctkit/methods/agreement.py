"""Where two images of nearly the same place differ by no more than their noise, so that they may be averaged."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from ldctkit.physics.filters import gaussian, local_maximum, ramp, reduced, resized
from ldctkit.physics.images import Images, as_float, library
from ldctkit.physics.local_noise import LocalNoise
from ldctkit.physics.stack_noise import BLURS_MM, StackNoise

_GRID_MM = 1.5
_MIN_GRID_SIDE = 8
_AGREE_SDS, _DISAGREE_SDS = 3.0, 4.6


@dataclass(frozen=True)
class Outline:
    """A slice on the coarse grid on which slices are compared."""

    blurred: tuple[Images, ...]
    """At each of `BLURS_MM`, or at the first of them."""
    variance: Images
    """Of the slice's noise, before any blur."""
    inside: Images
    """1, and 0 near padding."""

    def part(self, images: slice) -> "Outline":
        """Of a batch."""
        return Outline(tuple(blur[images] for blur in self.blurred), self.variance[images], self.inside[images])


class Comparer:
    def __init__(self, noise: StackNoise, shape: tuple[int, int], pixel_mm: float) -> None:
        self.factor = max(1, min(round(_GRID_MM / pixel_mm), min(shape) // _MIN_GRID_SIDE))
        self.grid_mm = pixel_mm * self.factor
        block_px = ((self.factor**2 - 1) / 12) ** 0.5
        self._sigmas = [max((mm / pixel_mm) ** 2 - block_px**2, 0.1) ** 0.5 / self.factor for mm in BLURS_MM]
        self.noise_gains = noise.blur_gains

    def outline(self, hu: Images, padding: Images, noise: LocalNoise) -> Outline:
        small = reduced(hu, self.factor)
        near_padding = local_maximum(reduced(as_float(padding), self.factor))
        variance = resized(noise.sigma_hu, small.shape) ** 2 + 1e-6
        blurred = tuple(gaussian(small, sigma) for sigma in self._sigmas)
        return Outline(blurred, variance, as_float(near_padding == 0))

    def agreement(
        self, first: Outline, second: Outline, correlation: float = 0.0, tolerances: Sequence[float] = (1.0, 1.0, 1.0)
    ) -> Images:
        """From 1 where they differ by noise alone, to 0 where something stands out of it."""
        xp = library(first.variance)
        scales = zip(first.blurred, second.blurred, self.noise_gains, tolerances, strict=False)
        largest = reduce(xp.maximum, (abs(own - other) / (gain * tolerance) for own, other, gain, tolerance in scales))
        largest /= xp.sqrt((first.variance + second.variance) * max(1 - correlation, 0.02))
        return ramp(local_maximum(largest), _DISAGREE_SDS, _AGREE_SDS) * first.inside * second.inside

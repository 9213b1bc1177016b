"""Average a slice with those that touch it, wherever they agree.

Within one slice, no method can make a lesion easier to detect. Other slices can. Large things extend further along z
than small ones, so coarse detail is averaged over a longer reach than fine detail.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ldctkit.core.stack import FloatArray
from ldctkit.methods.agreement import Comparer, Outline
from ldctkit.physics.filters import gaussian, resized
from ldctkit.physics.images import Images, beside, library

_FINE_WIDTH_MM, _COARSE_WIDTH_MM = 1.0, 1.55
"""The standard deviations of the slice profiles that are aimed at. What the slice's thickness gives is taken off."""

_TOLERANCES = (1.15, 1.5, 1.3)  # at each blur; a faint sphere must not stop the averaging that makes it visible
_MIN_WEIGHT = 0.05
_KEPT_MEAN_MM = 10.0  # whatever is larger stays the slice's own, and with it the mean HU of every region


def reach_mm(thickness_mm: float) -> float:
    return float(_width_mm(_COARSE_WIDTH_MM, thickness_mm) * np.sqrt(-2 * np.log(_MIN_WEIGHT * 2)))


def _width_mm(profile_mm: float, thickness_mm: float) -> float:
    return max(profile_mm**2 - thickness_mm**2 / 8, 1e-6) ** 0.5


@dataclass(frozen=True)
class Neighbourhood:
    """A slice and its neighbours, the slice itself first."""

    images: Sequence[Images]
    outlines: Sequence[Outline]
    distances_mm: FloatArray
    correlation: FloatArray
    """(slices, slices), of their noise."""
    thickness_mm: float


class ZAverage:
    def __init__(self, comparer: Comparer, near: Neighbourhood) -> None:
        own, *others = near.outlines
        self._comparer, self._near, self._xp = comparer, near, library(own.variance)
        agreements = [self._xp.ones_like(own.variance)]
        for other, correlation in zip(others, near.correlation[0, 1:].tolist(), strict=True):
            agreements.append(comparer.agreement(own, other, correlation, _TOLERANCES))
        self._fine, self._coarse = (self._weights(agreements, mm) for mm in (_FINE_WIDTH_MM, _COARSE_WIDTH_MM))

    def averaged(self) -> Images:
        blurred = [outline.blurred[1] for outline in self._near.outlines]
        wanted, given = (_step(blurred, weights) for weights in (self._coarse, self._fine))
        correction = wanted - gaussian(wanted, _KEPT_MEAN_MM / self._comparer.grid_mm) - given
        result = self.fine_average(self._near.images)
        return result + resized(correction, result.shape)

    def fine_average(self, images: Sequence[Images]) -> Images:
        """Of these slices, or of others in their place."""
        return images[0] + _step(images, self._fine)

    def noise_left(self) -> Images:
        """The share, as a map on the comparer's grid."""
        places, weights = list(self._fine), self._xp.stack(list(self._fine.values()))
        correlation = beside(self._near.correlation[np.ix_(places, places)], weights)
        variance = (self._xp.einsum("jk,j...->k...", correlation, weights) * weights).sum(0)
        return self._xp.sqrt(gaussian(variance, 0.8))

    def width_mm(self) -> Images:
        """The standard deviation along z of the weights that fine detail got."""
        squares_mm = np.square(self._near.distances_mm).tolist()
        return self._xp.sqrt(sum(squares_mm[place] * weights for place, weights in self._fine.items()))

    def _weights(self, agreements: Sequence[Images], profile_mm: float) -> dict[int, Images]:
        """Maps that sum to 1, by the places of the slices that count."""
        priors = np.exp(-((self._near.distances_mm / _width_mm(profile_mm, self._near.thickness_mm)) ** 2) / 2).tolist()
        weights = {place: agreements[place] * prior for place, prior in enumerate(priors) if prior > _MIN_WEIGHT}
        total = sum(weights.values())
        return {place: weight / total for place, weight in weights.items()}


def _step(images: Sequence[Images], weights: dict[int, Images]) -> Images:
    """From the first image to the weighted mean of all."""
    step = library(images[0]).zeros_like(images[0])
    for place in list(weights)[1:]:
        step += resized(weights[place], step.shape) * (images[place] - images[0])
    return step

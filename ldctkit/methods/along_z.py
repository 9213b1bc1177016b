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

    images: Sequence[FloatArray]
    outlines: Sequence[Outline]
    distances_mm: FloatArray
    correlation: FloatArray
    """(slices, slices), of their noise."""
    thickness_mm: float


class ZAverage:
    def __init__(self, comparer: Comparer, near: Neighbourhood) -> None:
        self._comparer, self._near = comparer, near
        own = near.outlines[0]
        agreements = np.ones((len(near.images), *own.variance.shape), np.float32)
        for place, other in enumerate(near.outlines[1:], start=1):
            agreements[place] = comparer.agreement(own, other, near.correlation[0, place], _TOLERANCES)
        self._fine_places, self._fine = self._weights(agreements, _FINE_WIDTH_MM)
        self._coarse_places, self._coarse = self._weights(agreements, _COARSE_WIDTH_MM)

    def averaged(self) -> FloatArray:
        blurred = np.stack([outline.blurred[1] for outline in self._near.outlines])
        steps = blurred - blurred[0]
        wanted = np.einsum("kyx,kyx->yx", self._coarse, steps[self._coarse_places])
        given = np.einsum("kyx,kyx->yx", self._fine, steps[self._fine_places])
        correction = wanted - gaussian(wanted, _KEPT_MEAN_MM / self._comparer.grid_mm) - given
        result = self.fine_average(self._near.images)
        return result + resized(correction, result.shape)

    def fine_average(self, images: Sequence[FloatArray]) -> FloatArray:
        """Of these slices, or of others in their place."""
        result = images[0].copy()
        for place, weights in zip(self._fine_places[1:], self._fine[1:], strict=True):
            result += resized(weights, result.shape) * (images[place] - images[0])
        return result

    def noise_left(self) -> FloatArray:
        """The share, as a map on the comparer's grid."""
        correlation = self._near.correlation[np.ix_(self._fine_places, self._fine_places)]
        variance = np.einsum("kyx,kyx->yx", np.einsum("jk,jyx->kyx", correlation, self._fine), self._fine)
        return np.sqrt(gaussian(variance, 0.8))

    def width_mm(self) -> FloatArray:
        """The standard deviation along z of the weights that fine detail got."""
        return np.sqrt(np.einsum("k,kyx->yx", self._near.distances_mm[self._fine_places] ** 2, self._fine))

    def _weights(self, agreements: FloatArray, profile_mm: float) -> tuple[list[int], FloatArray]:
        priors = np.exp(-((self._near.distances_mm / _width_mm(profile_mm, self._near.thickness_mm)) ** 2) / 2)
        places = np.flatnonzero(priors > _MIN_WEIGHT).tolist()
        weights = agreements[places] * priors[places, None, None].astype(np.float32)
        return places, weights / weights.sum(axis=0)

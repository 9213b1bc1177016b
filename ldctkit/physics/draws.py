"""Random numbers that belong to an image, whatever file or chunk it arrives in."""

import hashlib
from functools import lru_cache

import numpy as np

from ldctkit.core.geometry import Geometry
from ldctkit.core.stack import FloatArray
from ldctkit.physics.stack_noise import z_correlation

_REACH_THICKNESSES = 1.3
_WIDTHS = np.geomspace(0.1, 2.0, 48)  # of the smoothing along z, in slice thicknesses


def generator(seed: int, identity: str) -> np.random.Generator:
    return np.random.default_rng([seed, int.from_bytes(hashlib.sha256(identity.encode()).digest())])


class CorrelatedDraws:
    """Standard normal numbers for each slice, which correlate along z as the noise of a real scan does.

    Each slice has numbers of its own. They are smoothed along z, by the Gaussian that gives slices which touch the
    correlation that `z_length` stands for.
    """

    def __init__(self, geometry: Geometry, z_length: float, seed: int, shape: tuple[int, int]) -> None:
        self._geometry, self._z_length, self._seed, self._shape = geometry, z_length, seed, shape
        self._own = lru_cache(max(1, 2**23 // (shape[0] * shape[1])))(self._draw)

    def __call__(self, index: int) -> FloatArray:
        geometry, thickness_mm = self._geometry, self._geometry.thickness_mm(index) or 1.0
        others = geometry.along_z(index, _REACH_THICKNESSES * thickness_mm)
        if not others:
            return self._draw(index)
        indices = [index, *others]
        distances = np.array([geometry.slices[other].position_mm for other in indices]) / thickness_mm
        distances -= distances[0]
        nearest = 1 + int(np.abs(distances[1:]).argmin())
        wanted = float(z_correlation(geometry, [index, indices[nearest]], self._z_length)[0, 1])
        weights = np.exp(-((distances / _width(abs(distances[nearest]), wanted)) ** 2) / 2)
        total = np.zeros(self._shape, np.float32)
        for other, weight in zip(indices, weights / np.linalg.norm(weights), strict=True):
            total += self._own(other) * np.float32(weight)
        return total

    def _draw(self, index: int) -> FloatArray:
        return generator(self._seed, self._geometry.slices[index].identity).standard_normal(self._shape, np.float32)


def _width(step: float, correlation: float) -> float:
    count = max(1, int(_REACH_THICKNESSES / step))
    kernels = np.exp(-((np.arange(-count, count + 1) * step / _WIDTHS[:, None]) ** 2) / 2)
    given = (kernels[:, 1:] * kernels[:, :-1]).sum(axis=1) / np.square(kernels).sum(axis=1)
    rising = slice(int(given.argmax()) + 1)
    return float(np.interp(correlation, given[rising], _WIDTHS[rising]))

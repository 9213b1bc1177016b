"""What a fit sees: crops of the series, as they are and made noisier."""

import math

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.stack import BoolArray, Chunk, FloatArray, spread_over
from ldctkit.core.threads import map_in_threads
from ldctkit.methods.f2n.predictor import PATCH, TILE
from ldctkit.methods.objective import random_lesions
from ldctkit.methods.safeguards import NOISE_LEFT
from ldctkit.physics.exposure import Exposure
from ldctkit.physics.filters import resized
from ldctkit.physics.local_noise import LocalNoise
from ldctkit.physics.noise_models import noise_beam, present_variance, reconstructed_noise
from ldctkit.physics.projector import PixelGrid
from ldctkit.physics.stack_noise import MIN_NOISE_HU, StackNoise

_ADDED_NOISE = 2.0  # times its own, at a quarter of the dose: a variance of 3 from quanta, and 1 from electronics
_MAX_SLICES = 6
_ON_BODY_SHARE = 0.9


class Crops:
    def __init__(self, sample: Chunk, noise: StackNoise, grid: PixelGrid, random: np.random.Generator) -> None:
        count, spectrum = min(len(sample.hu), _MAX_SLICES), noise.estimate.spectrum
        chosen = spread_over(len(sample.hu), count)
        self._hu, padding, self._random = sample.hu[chosen], sample.padding[chosen], random
        local = [LocalNoise.measure(*both, noise.laplacian_scale) for both in zip(self._hu, padding, strict=True)]
        self._sigma_hu = np.array([one.typical_hu for one in local], np.float32).clip(MIN_NOISE_HU)
        self._local = np.stack([resized(one.sigma_hu.clip(MIN_NOISE_HU), grid.shape) for one in local])
        self._local /= self._sigma_hu[:, None, None]

        def like_its_own(hu: FloatArray, outside: BoolArray, random: np.random.Generator) -> FloatArray:
            exposure = Exposure.of(hu, outside, grid)
            variance = exposure.ray_variance() * np.float32(present_variance(exposure, hu, outside, spectrum))
            draws = random.standard_normal(noise_beam(grid, spectrum).shape, np.float32)
            return reconstructed_noise(exposure, variance, spectrum, draws) * ~outside

        self.noise = np.stack(map_in_threads(like_its_own, self._hu, padding, random.spawn(count)))
        """Simulated for each slice, with the size, texture and streaks of its own."""
        self._size = np.minimum(np.array(grid.shape) // 4 * 4, PATCH * TILE)  # so that the views can be shuffled
        inside = ~padding[:, ::PATCH, ::PATCH]
        self._anywhere = np.argwhere(inside | ~inside.any())
        self._body = np.argwhere(inside & (self._hu[:, ::PATCH, ::PATCH] > -880))

    def whole(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The slices themselves, as `plain` gives crops."""
        rows, columns = (side // 4 * 4 for side in self._hu.shape[1:])
        return self._hu[:, :rows, :columns], self._sigma_hu[:, None, None], self._local[:, :rows, :columns]

    def plain(self, count: int) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Crops, the typical noise of each as (crops, 1, 1), and the local noise over that."""
        places = self._places(count)
        return self._cut(self._hu, places), self._sigma_hu[places[:, 0], None, None], self._cut(self._local, places)

    def noisier(self, count: int) -> tuple[FloatArray, ...]:
        """Crops with lesions at a quarter of their dose, their noise, their targets, and the lesions' weights.

        The target is the crop as it is, so the best filter is the one that leaves a quarter of the noise.
        """
        places = self._places(count)
        hu, noise = self._cut(self._hu, places), self._cut(self.noise, places)
        noise *= self._random.choice(np.array([-1, 1], np.float32), (count, 1, 1)) * _ADDED_NOISE
        sigma_hu = self._sigma_hu[places[:, 0], None, None] / math.sqrt(NOISE_LEFT)
        lesions = [random_lesions(*pair, self._random) for pair in zip(hu, sigma_hu.ravel().tolist(), strict=True)]
        added, weights = np.stack(lesions, axis=1)
        return hu + added + noise, sigma_hu, self._cut(self._local, places), hu + added, weights

    def _places(self, count: int) -> NDArray[np.intp]:
        """The slice, top and left of each crop; mostly on the body."""
        on_body = self._random.binomial(count, _ON_BODY_SHARE) if len(self._body) else 0
        shares = ((self._body, on_body), (self._anywhere, count - on_body))
        places = np.vstack([among[self._random.integers(max(len(among), 1), size=size)] for among, size in shares])
        corners = places[:, 1:] * PATCH + self._random.integers(PATCH, size=(count, 2)) - self._size // 2
        places[:, 1:] = corners.clip(0, self._hu.shape[1:] - self._size)
        return places

    def _cut(self, images: FloatArray, places: NDArray[np.intp]) -> FloatArray:
        rows, columns = self._size
        return np.stack([images[index, top : top + rows, left : left + columns] for index, top, left in places])

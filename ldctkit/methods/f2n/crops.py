"""What a fit sees: crops of the series in units of its noise, and the same crops made noisier."""

from dataclasses import dataclass

import numpy as np

from ldctkit.io.stack import Chunk, FloatArray
from ldctkit.methods.f2n.predictor import PATCH, TILE
from ldctkit.physics.noise_estimation import flat_blocks
from ldctkit.physics.noise_spectrum import NoiseSpectrum

_CROPS = 192
_NOISE_SIDE = 256
_ON_BODY_SHARE = 0.9


@dataclass(frozen=True)
class Crops:
    images: FloatArray
    """(crops, rows, columns), HU over `levels`."""
    levels: FloatArray
    """The noise of each crop's slice, in HU."""
    local: FloatArray
    """The noise of each crop itself, over `levels`."""


def cut_crops(sample: Chunk, sigma_hu: FloatArray, spectrum: NoiseSpectrum, random: np.random.Generator) -> Crops:
    """Mostly on the body. Their sides are multiples of 4, so that their views can be shuffled."""
    shape = np.array(sample.hu.shape[1:])
    size = np.minimum(shape // 4 * 4, PATCH * TILE)
    inside = ~sample.padding[:, ::PATCH, ::PATCH]
    anywhere = np.argwhere(inside | ~inside.any())
    body = np.argwhere(inside & (sample.hu[:, ::PATCH, ::PATCH] > -880))
    images, slices, local = [], [], []
    for _ in range(int(np.clip(4 * sample.hu.size // size.prod(), 8, _CROPS))):
        places = body if len(body) and random.random() < _ON_BODY_SHARE else anywhere
        place, *middle = places[random.integers(len(places))]
        top, left = np.clip(np.multiply(middle, PATCH) + random.integers(PATCH, size=2) - size // 2, 0, shape - size)
        where = (place, slice(top, top + size[0]), slice(left, left + size[1]))
        images.append(sample.hu[where] / sigma_hu[place])
        slices.append(place)
        local.append(flat_blocks(sample.hu[where], sample.padding[where]).sigma(spectrum) / sigma_hu[place])
    return Crops(np.stack(images), sigma_hu[slices], np.array(local, np.float32))


class NoiseSource:
    """Noise of variance 1 with the series' spectrum."""

    def __init__(self, spectrum: NoiseSpectrum, random: np.random.Generator) -> None:
        shape = (_NOISE_SIDE, _NOISE_SIDE)
        white = random.standard_normal((4, *shape), np.float32)
        self._fields = np.fft.irfft2(np.fft.rfft2(white) * np.sqrt(spectrum.on_grid(shape)).astype(np.float32))
        self._random = random

    def draw(self, count: int, rows: int, columns: int) -> FloatArray:
        corners = self._random.integers([len(self._fields), _NOISE_SIDE - rows, _NOISE_SIDE - columns], size=(count, 3))
        return np.stack([self._fields[field, top : top + rows, left : left + columns] for field, top, left in corners])

"""Batches of augmented crops, with lesions inserted so that a network learns to keep them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ldctkit.io.stack import FloatArray
from ldctkit.methods.learned.network import NoiseLevels
from ldctkit.methods.learned.plan import TrainingSlice
from ldctkit.physics.lesions import lesion_profile
from ldctkit.training.pairs import Pair, log_uniform, make_pair

_POOL = 96  # pairs in memory, however large the data
_BATCHES_A_NEW_PAIR = 12
_ON_BODY_SHARE = 0.9
_MOST_LESIONS = 3
_LESION_RADII_PX = (0.8, 8.0)
_LESION_SIGNAL_TO_NOISE = (4.5, 30.0)  # contrast x sqrt(area) / sigma; fainter ones would teach it to keep noise
_MOST_CONTRAST_HU = 700.0
_LESION_WEIGHT, _SMALL_LESION_PX = 4.0, 3.0  # the smaller a lesion, the more its pixels count


@dataclass(frozen=True)
class Batch:
    """Images are (crops, 1, side, side)."""

    noise: NoiseLevels
    noisy: Tensor
    target: Tensor
    lesions: Tensor
    """The HU that were added to both."""
    lesion_weights: Tensor
    """What the lesions add to each pixel's weight in the loss."""


class CropSampler:
    """Draws from a pool of pairs, and keeps replacing them."""

    def __init__(self, slices: Sequence[TrainingSlice], side: int, device: str, random: np.random.Generator) -> None:
        self._slices, self._side, self._device, self._random = slices, side, device, random
        self._pool: list[Pair] = []
        self._made = self._batches = 0

    def batch(self, size: int) -> Batch:
        self._batches += 1
        if len(self._pool) < _POOL or self._batches % _BATCHES_A_NEW_PAIR == 0:
            item = self._slices[self._random.integers(len(self._slices))]
            place = self._made % _POOL
            self._pool[place : place + 1] = [make_pair(item, self._side, self._random)]
            self._made += 1
        pairs = [self._pool[place] for place in self._random.integers(len(self._pool), size=size)]
        return crop_batch(pairs, self._side, self._device, self._random)


def crop_batch(pairs: Sequence[Pair], side: int, device: str, random: np.random.Generator) -> Batch:
    """One crop of each pair."""
    images = np.zeros((4, len(pairs), 1, side, side), np.float32)
    rows = []
    for pair, (noisy, target, lesions, weights) in zip(pairs, images[:, :, 0].swapaxes(0, 1), strict=True):
        noisy[:], target[:] = _crop(pair, side, random)
        for _ in range(random.integers(_MOST_LESIONS + 1)):
            _insert_lesion(lesions, weights, target, pair.noise[0], random)
        rows.append([pair.noise[0] * log_uniform((0.9, 1.1), random), *pair.noise[1:]])
    images[:2] += images[2]
    return Batch(NoiseLevels.from_rows(rows, device), *torch.from_numpy(images).to(device))


def _crop(pair: Pair, side: int, random: np.random.Generator) -> FloatArray:
    room = np.subtract(pair.noisy.shape, side)
    if len(pair.body) and random.random() < _ON_BODY_SHARE:
        top, left = np.clip(
            pair.body[random.integers(len(pair.body))] - side // 2 + random.integers(8, size=2), 0, room
        )
    else:
        top, left = random.integers(room + 1)
    both = np.stack([image[top : top + side, left : left + side] for image in (pair.noisy, pair.target)])
    turn = random.integers(8)
    both = both[:, :: -1 if turn & 1 else 1, :: -1 if turn & 2 else 1]
    return both.swapaxes(1, 2) if turn & 4 else both


def _insert_lesion(
    lesions: FloatArray, weights: FloatArray, target: FloatArray, sigma_hu: float, random: np.random.Generator
) -> None:
    row, column = random.uniform(4, len(target) - 5, 2).tolist()
    around_hu = target[int(row) - 2 : int(row) + 3, int(column) - 2 : int(column) + 3].mean()
    if around_hu < -950:
        return
    radius, stretch = log_uniform(_LESION_RADII_PX, random), log_uniform((1, 1.5), random)
    profile = lesion_profile(
        (len(target), len(target)),
        (row, column),
        (radius * stretch, radius / stretch),
        angle_rad=random.uniform(0, np.pi),
        edge_px=log_uniform((0.3, 2.5), random),
    )
    size_hu = min(log_uniform(_LESION_SIGNAL_TO_NOISE, random) * sigma_hu / (1.77 * radius), _MOST_CONTRAST_HU)
    is_dark = random.random() < 0.4 and around_hu - size_hu > -900
    lesions += profile * (-size_hu if is_dark else size_hu)
    np.maximum(weights, profile * (_LESION_WEIGHT * (1 + _SMALL_LESION_PX / radius)), out=weights)

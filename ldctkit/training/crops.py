"""Batches of augmented crops, with lesions inserted so that a network learns to keep them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ldctkit.core.stack import FloatArray
from ldctkit.methods.learned.network import NoiseLevels
from ldctkit.methods.learned.plan import TrainingSlice
from ldctkit.methods.objective import log_uniform, random_lesions
from ldctkit.training.pairs import Pair, make_pair

_POOL = 96  # pairs in memory, however large the data
_BATCHES_A_NEW_PAIR = 12
_ON_BODY_SHARE = 0.9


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
            item = self._slices[int(self._random.integers(len(self._slices)))]
            place = self._made % _POOL
            self._pool[place : place + 1] = [make_pair(item, self._side, self._random)]
            self._made += 1
        pairs = [self._pool[place] for place in self._random.integers(len(self._pool), size=size)]
        return crop_batch(pairs, self._side, self._device, self._random)


def crop_batch(pairs: Sequence[Pair], side: int, device: str, random: np.random.Generator) -> Batch:
    """One crop of each pair."""
    images = np.zeros((4, len(pairs), 1, side, side), np.float32)
    rows = []
    for pair, image in zip(pairs, images[:, :, 0].swapaxes(0, 1), strict=True):
        image[:2] = _crop(pair, side, random)
        image[2:] = random_lesions(image[1], pair.noise[0], random)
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

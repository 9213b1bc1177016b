"""Batches of augmented crops, with lesions inserted so that a network learns to keep them."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import torch
from torch import Tensor

from ldctkit.core.stack import FloatArray
from ldctkit.core.threads import read_ahead
from ldctkit.methods.learned.network import Context
from ldctkit.methods.learned.plan import TrainingSlice
from ldctkit.methods.objective import Focus, log_uniform, random_lesions
from ldctkit.physics.local_noise import CELL
from ldctkit.training.pairs import Lesson, Pair, make_pair

_POOL = 96  # pairs in memory, however large the data
_BATCHES_A_NEW_PAIR = 16
_ON_BODY_SHARE = 0.9


@dataclass(frozen=True)
class Batch:
    """Images are (crops, 1, side, side)."""

    context: Context
    focus: Focus
    noisy: Tensor
    target: Tensor
    lesions: Tensor
    """The HU that were added to both."""
    lesion_weights: Tensor
    """What the lesions add to each pixel's weight in the loss."""
    adjacent_lesions: Tensor
    """The HU that were added to the slices below and above."""


class CropSampler:
    """Draws from a pool of pairs, and keeps replacing them."""

    def __init__(
        self, slices: Sequence[TrainingSlice], lesson: Lesson, device: str, random: np.random.Generator
    ) -> None:
        self._slices, self._lesson, self._device, self._random = slices, lesson, device, random
        self._pool: list[Pair] = []
        self._made = self._batches = 0

    def batches(self, size: int) -> Generator[Batch, None, None]:
        """Without end. Beside a GPU they are made ahead; on the CPU, that would take a core from the network."""
        batches = (self.batch(size) for _ in count())
        return batches if self._device == "cpu" else read_ahead(batches)

    def batch(self, size: int) -> Batch:
        self._batches += 1
        if len(self._pool) < _POOL or self._batches % _BATCHES_A_NEW_PAIR == 0:
            item = self._slices[int(self._random.integers(len(self._slices)))]
            place = self._made % _POOL
            self._pool[place : place + 1] = [make_pair(item, self._lesson, self._random)]
            self._made += 1
        pairs = [self._pool[place] for place in self._random.integers(len(self._pool), size=size)]
        return crop_batch(pairs, self._lesson, self._device, self._random, with_lesions=not self._lesson.as_published)


def crop_batch(
    pairs: Sequence[Pair], lesson: Lesson, device: str, random: np.random.Generator, with_lesions: bool = True
) -> Batch:
    """One crop of each pair."""
    crops, levels = [], []
    for pair in pairs:
        noisy, target, sigma_hu, *direction, below, above = _crop(pair, lesson.side, random)
        lesions, weights = random_lesions(target, float(sigma_hu.mean()), random, lesson.focus)
        if not with_lesions:
            lesions, weights = np.zeros_like(lesions), np.zeros_like(weights)
        # A lesion may end within its slice, or go on into the next.
        adjacent = [lesions * (random.uniform(-0.5, 1.5, 1).clip(0, 1) if there else 1) for there in pair.has_adjacent]
        error = np.float32(1 if lesson.as_published else log_uniform((0.93, 1.07), random))
        images = [noisy + lesions, target + lesions, lesions, weights, sigma_hu * error]
        crops.append([*images, *direction, below + adjacent[0], above + adjacent[1], *adjacent])
        levels.append([pair.levels[0] * float(error), *pair.levels[1:]])
    planes = torch.from_numpy(np.array(crops, np.float32)).to(device).split([1, 1, 1, 1, 1, 2, 2, 2], dim=1)
    context = Context.of(levels, planes[4], planes[5][..., CELL // 2 :: CELL, CELL // 2 :: CELL], planes[6])
    return Batch(context, lesson.focus, planes[0], planes[1], planes[2], planes[3], planes[7])


def _crop(pair: Pair, side: int, random: np.random.Generator) -> FloatArray:
    room = np.subtract(pair.planes.shape[1:], side)
    if len(pair.body) and random.random() < _ON_BODY_SHARE:
        middle = pair.body[random.integers(len(pair.body))] + random.integers(8, size=2)
        top, left = np.clip(middle - side // 2, 0, room)
    else:
        top, left = random.integers(room + 1)
    upside_down, mirrored, transposed = random.integers(2, size=3)
    planes = pair.planes[:, top : top + side, left : left + side]
    planes = planes[:, :: -1 if upside_down else 1, :: -1 if mirrored else 1]
    planes = (planes.swapaxes(1, 2) if transposed else planes).copy()
    planes[3] *= -1 if transposed else 1  # the noise's direction turns with the image
    planes[4] *= -1 if upside_down != mirrored else 1
    return planes

"""Random numbers that belong to an image, whatever file or chunk it arrives in."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from ldctkit.core.geometry import SliceInfo
from ldctkit.core.stack import FloatArray

_THINNEST_SLAB_MM = 0.02  # positions and thicknesses are rounded


def generator(seed: int, identity: str) -> np.random.Generator:
    return np.random.default_rng([seed, int.from_bytes(hashlib.sha256(identity.encode()).digest())])


class SlabDraws:
    """Standard normal numbers for each slice. Two slices correlate by the share of their thickness that overlaps.

    The faces of all slices cut z into slabs. Each slab has its own numbers, and a slice sums those that it covers.
    """

    def __init__(self, slices: Sequence[SliceInfo], seed: int, shape: tuple[int, int]) -> None:
        self._slices, self._seed, self._shape = slices, seed, shape
        self._faces_mm = np.array(
            [info.position_mm + np.array([-0.5, 0.5]) * (info.thickness_mm or 0) for info in slices]
        )
        self._times = np.array([info.time_index for info in slices])
        self._slab = lru_cache(max(1, 2**23 // (shape[0] * shape[1])))(self._draw)

    def __call__(self, index: int) -> FloatArray:
        low, high = self._faces_mm[index]
        overlap_mm = np.minimum(self._faces_mm[:, 1], high) - np.maximum(self._faces_mm[:, 0], low)
        neighbours = np.flatnonzero((overlap_mm > _THINNEST_SLAB_MM) & (self._times == self._times[index]))
        if len(neighbours) < 2:
            return self._draw(self._slices[index].identity)
        faces_mm = self._faces_mm[neighbours]
        cuts_mm = np.unique(faces_mm.clip(low, high))
        total, thickness_mm = np.zeros(self._shape, np.float32), 0.0
        for start, end in pairwise(cuts_mm.tolist()):
            if end - start > _THINNEST_SLAB_MM:
                covering = neighbours[(faces_mm[:, 0] <= start) & (faces_mm[:, 1] >= end)]
                total += self._slab(" ".join(self._slices[place].identity for place in covering)) * (end - start) ** 0.5
                thickness_mm += end - start
        return total / thickness_mm**0.5 if thickness_mm else self._draw(self._slices[index].identity)

    def _draw(self, identity: str) -> FloatArray:
        return generator(self._seed, identity).standard_normal(self._shape, np.float32)

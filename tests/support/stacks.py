"""Stacks on any grid, whose pixels say which slice they are."""

import numpy as np

from ldctkit.core.geometry import Geometry, SliceInfo
from ldctkit.core.stack import Chunk, Stack


def grid_of(positions_mm, thickness_mm=1.0, time_points=1, missing=(), shape=(16, 16), **more):
    """`missing` holds pairs of a time index and a position."""
    slices = [
        SliceInfo(f"{time}/{z}", (0.0, 0.0, z), z, thickness_mm, time)
        for time in range(time_points)
        for z in positions_mm
        if (time, z) not in missing
    ]
    return Geometry(shape, (1.0, 1.0), tuple(slices), **more)


class NumberedStack(Stack):
    """Each slice holds its index, and its first pixel is padding. `reads` lists the slices that were read."""

    def __init__(self, geometry):
        self.geometry, self.reads = geometry, []

    def _read(self, indices):
        self.reads += indices
        hu = np.float32(indices)[:, None, None] + np.zeros(self.geometry.shape, np.float32)
        hu[:, 0, 0] = -1000
        return Chunk(indices, hu, hu == -1000)

import numpy as np
import pytest

from ldctkit.core.geometry import GAP
from ldctkit.core.transform import Reach
from tests.support.stacks import grid_of


def test_a_missing_image_is_a_gap_and_shifts_nothing():
    geometry = grid_of([0, 1, 2], time_points=3, missing=[(1, 1)])
    assert geometry.grid.tolist() == [[0, 1, 2], [3, GAP, 4], [5, 6, 7]]
    assert geometry.along_time(1, 1) == []
    assert geometry.along_time(1, 2) == [6]
    assert geometry.along_z(3, 5) == []


def test_positions_that_differ_by_rounding_are_one_plane():
    geometry = grid_of([0, 0.004, 2, 2.004], time_points=2, missing=[(0, 0.004), (0, 2), (1, 0), (1, 2.004)])
    assert geometry.grid.tolist() == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    ("positions_mm", "thickness_mm", "neighbours"),
    [
        ([0, 1, 2, 3, 4], 1.0, [0, 1, 3, 4]),
        ([0, 0.5, 1, 1.5, 2], 1.0, [0, 1, 3, 4]),
        ([0, 2, 4, 6, 8], 3.0, [1, 3]),
        ([0, 2, 4, 6, 8], 1.0, []),
        ([0, 1, 2, 4, 5], 1.0, [0, 1]),
        ([0, 1, 2, 4, 5], None, [0, 1]),
    ],
    ids=["contiguous", "overlapping", "thick", "spaced", "gap", "gap without thickness"],
)
def test_neighbours_are_the_slices_that_touch_within_the_reach(positions_mm, thickness_mm, neighbours):
    assert grid_of(positions_mm, thickness_mm).along_z(2, 2.0) == neighbours


def test_slices_of_unknown_position_and_lone_slices_have_no_neighbours():
    assert grid_of([0, 1, 2], positions_known=False).along_z(1, 10) == []
    assert grid_of([0], None).along_z(0, 10) == []


def test_the_last_slice_of_a_time_point_does_not_adjoin_the_first_of_the_next():
    assert grid_of([0, 1], time_points=2).along_z(1, 10) == [0]


@pytest.mark.parametrize("seed", range(10))
def test_on_any_grid_neighbours_are_mutual_and_within_the_reach(seed):
    random = np.random.default_rng(seed)
    missing = [(time, z) for time in range(4) for z in range(8) if random.random() < 0.2]
    geometry, reach = grid_of(range(8), time_points=4, missing=missing), Reach(2.0, 1)
    for index, own in enumerate(geometry.slices):
        for other in geometry.along_z(index, 2):
            assert index in geometry.along_z(other, 2)
        for other in geometry.along_time(index, 1):
            assert index in geometry.along_time(other, 1)
        around = reach.around(index, geometry)
        assert index not in around
        assert len(set(around)) == len(around)
        for other in around:
            assert abs(geometry.slices[other].position_mm - own.position_mm) <= 2
            assert abs(geometry.slices[other].time_index - own.time_index) <= 1

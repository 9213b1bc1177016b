import numpy as np
import pytest

from ldctkit.io.arrays import ArrayStack
from ldctkit.physics.stack_noise import StackNoise
from tests.support.stacks import NumberedStack, grid_of


def test_read_gives_all_slices_or_those_asked_for_in_their_order():
    stack = NumberedStack(grid_of(range(5)))
    assert stack.read().hu[:, 1, 1].tolist() == [0, 1, 2, 3, 4]
    assert stack.read(np.array([3, 1])).hu[:, 1, 1].tolist() == [3, 1]
    assert [chunk.indices for chunk in stack.chunks(2 * 16 * 16)] == [(0, 1), (2, 3), (4,)]


@pytest.mark.parametrize("time_points", [1, 2, 3, 16, 32])
@pytest.mark.parametrize("planes", [1, 2, 5, 16, 64])
@pytest.mark.parametrize("count", [8, 16])
def test_a_sample_covers_both_axes(time_points, planes, count):
    stack = NumberedStack(grid_of(range(planes), time_points=time_points))
    sampled = [stack.geometry.slices[index] for index in stack.sample(count).indices]
    assert len(set(sampled)) == len(sampled) == min(count, len(stack))
    positions, times = {info.position_mm for info in sampled}, {info.time_index for info in sampled}
    assert len(positions) == min(count, planes)
    assert len(times) >= 0.75 * min(count, time_points)
    for chosen, total in ((positions, planes), (times, time_points)):
        assert np.diff([-1, *sorted(chosen), total]).max() <= max(1, total / 3)


def test_a_sample_of_a_grid_with_gaps_holds_only_images_that_exist():
    missing = [(time, z) for time in range(1, 6) for z in range(1, 12)]
    stack = NumberedStack(grid_of(range(12), time_points=6, missing=missing))
    indices = stack.sample_indices(14)
    assert len(set(indices)) == len(indices) >= 12
    assert set(indices) <= set(range(len(stack)))


@pytest.mark.parametrize("time_points", [16, 32])
def test_noise_that_changes_along_z_is_followed_in_a_perfusion_series(time_points):
    noise_hu = np.linspace(10, 40, 16)
    stack = ArrayStack(np.random.default_rng(0).normal(40, noise_hu[:, None, None], (time_points, 16, 72, 72)))
    noise, whole = StackNoise.measure(stack), stack.read()
    measured = np.reshape([noise.local(*whole.at(index)).typical_hu for index in whole.indices], (time_points, 16))
    np.testing.assert_allclose(measured / noise_hu, 1, atol=0.15)

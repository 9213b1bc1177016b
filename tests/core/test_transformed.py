import numpy as np
import pytest

import ldctkit
from ldctkit.core.transform import Reach, Record
from ldctkit.core.transformed import TransformedStack
from ldctkit.io.arrays import ArrayStack
from ldctkit.methods.denoising import Denoise
from ldctkit.simulation.simulate import Simulate
from tests.support.methods import TOY
from tests.support.stacks import NumberedStack, grid_of

SLICE = 16 * 16


class SumOfNeighbours:
    def __init__(self, geometry, reach, max_slices=1000):
        self.geometry, self.record, self.max_slices = geometry, Record(reach=reach), max_slices

    def apply(self, chunk):
        if len(chunk.indices) > self.max_slices:
            raise MemoryError
        groups = [[index, *self.record.reach.around(index, self.geometry)] for index in chunk.indices]
        return np.stack([sum(chunk.at(other)[0] for other in group) for group in groups])


def summed(reach, max_slices=1000):
    source = NumberedStack(grid_of(range(7), time_points=3, missing=[(1, 3)]))
    return TransformedStack(source, SumOfNeighbours(source.geometry, reach, max_slices))


@pytest.mark.parametrize("reach", [Reach(), Reach(2.0), Reach(0.0, 1), Reach(1.0, 2)], ids=str)
@pytest.mark.parametrize(("slices_a_chunk", "max_slices"), [(1, 99), (2, 99), (5, 99), (99, 99), (8, 3)])
def test_neither_chunking_nor_lack_of_memory_changes_a_result(reach, slices_a_chunk, max_slices):
    stack, found = summed(reach, max_slices), {}
    for chunk, output in stack.outputs(pixels=slices_a_chunk * SLICE):
        found.update(zip(chunk.indices, output.hu[:, 1, 1], strict=True))
    assert found == {index: index + sum(reach.around(index, stack.geometry)) for index in range(len(stack))}


@pytest.mark.parametrize("reach", [Reach(), Reach(2.0), Reach(1.0, 2)], ids=str)
def test_each_slice_is_read_once(reach):
    stack = summed(reach)
    list(stack.outputs(pixels=3 * SLICE))
    assert sorted(stack.source.reads) == list(range(len(stack)))


def test_only_what_is_asked_for_is_computed_and_padding_is_restored():
    stack = summed(Reach(1.0))
    chunk = stack.read([5, 2, 5])
    assert chunk.hu[:, 1, 1].tolist() == [15, 6, 15]
    assert chunk.hu[chunk.padding].tolist() == [-1000] * 3
    assert sorted(stack.source.reads) == [1, 2, 3, 4, 5, 6]


def test_lack_of_memory_for_one_slice_is_one_line():
    with pytest.raises(ldctkit.LdctkitError, match="out of memory on a single slice"):
        summed(Reach(), max_slices=0).read()


def test_simulating_then_denoising_needs_no_files_and_equals_the_two_steps():
    hu = np.random.default_rng(0).normal(40, 10, (3, 64, 64))
    low = TransformedStack.of(ArrayStack(hu, slice_step_mm=1), Simulate.create(dose=0.25))
    chained = TransformedStack.of(low, Denoise.create(TOY, device="cpu"))
    simulated = ldctkit.simulate_array(hu, slice_step_mm=1, dose=0.25)
    in_steps = ldctkit.denoise_array(simulated, slice_step_mm=1, method=TOY, device="cpu")
    assert hu.std() < in_steps.std() < low.read().hu.std()
    np.testing.assert_array_equal(chained.read().hu, in_steps)
    np.testing.assert_array_equal(chained.read([1]).hu[0], in_steps[1])


def test_describing_loads_no_model(tmp_path):
    request = Denoise.create(TOY, device="cpu", strength=0.5, effect="none", log=tmp_path / "log")
    settings = request.describe().settings
    assert (settings["method"], settings["strength"], settings["effect"]) == ("toy", 0.5, "none")
    assert not (tmp_path / "log").exists()
    TransformedStack.of(ArrayStack(np.zeros((16, 16))), request)
    assert (tmp_path / "log").read_text().startswith("load")

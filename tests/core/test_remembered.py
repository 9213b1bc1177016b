from ldctkit.core import remembered
from tests.support.stacks import NumberedStack, grid_of


def test_slices_are_read_once_until_newer_ones_have_filled_the_memory(monkeypatch):
    monkeypatch.setattr(remembered, "_MAX_PIXELS", 3 * 16 * 16)
    stack = remembered.RememberedStack(NumberedStack(grid_of(range(9))))
    for indices in ([2, 0, 2], [0, 1], [4, 5, 6, 7], [7, 0]):
        chunk = stack.read(indices)
        assert chunk.hu[:, 1, 1].tolist() == indices
        chunk.hu[:] = -1
    assert stack.source.reads == [0, 2, 1, 4, 5, 6, 7, 0]

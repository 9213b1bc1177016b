import pytest

import ldctkit
from ldctkit.evaluation.sites import find_slabs, tasks_for


@pytest.mark.parametrize(
    ("scan", "names"),
    [
        ("routine/head-GE", ["brain"]),
        ("series/thin-liver", ["liver", "stone"]),
        ("series/thin-chest", ["liver", "stone", "lung-nodule"]),
        ("phantom/water", ["liver", "stone"]),
    ],
)
def test_the_default_tasks_suit_the_anatomy_and_their_sites_lie_in_their_tissue(shared_data, scan, names):
    stack = ldctkit.read_export(shared_data / scan).series[0].stacks[0]
    tasks = tasks_for(stack)
    assert [task.name for task in tasks] == names
    slab = find_slabs(stack, tasks[-1].tissue, tasks[-1].diameter_mm)[0]
    hu = stack.read([slab.middle]).hu[0]
    levels_hu = [hu[row - 5 : row + 6, column - 5 : column + 6].mean() for row, column in slab.places[slab.sites]]
    low_hu, high_hu = (-960, -550) if tasks[-1].tissue == "lung" else (-40, 210)
    assert low_hu < min(levels_hu) <= max(levels_hu) < high_hu

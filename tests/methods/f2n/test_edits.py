import numpy as np
import pytest
from matplotlib.path import Path

from ldctkit.methods.f2n.edits import Adjustment, Edits, Region, changed_widths, inside
from tests.support.tuning import box

UNITS = np.array([30, 0.5, 0.8], np.float32)


@pytest.mark.parametrize("seed", range(10))
def test_an_outline_holds_the_pixels_that_matplotlib_finds_in_it(seed):
    random = np.random.default_rng(seed)
    angles, radii = np.sort(random.uniform(0, 2 * np.pi, 20)), random.uniform(3, 40, 20)  # past every border
    outline = np.transpose([25 + radii * np.cos(angles), 20 + radii * np.sin(angles)])[:: (-1) ** seed]
    rows, columns = np.indices((40, 50)) + 0.5
    expected = Path(outline).contains_points(np.column_stack([columns.ravel(), rows.ravel()]))
    assert np.array_equal(inside(tuple(map(tuple, outline)), (40, 50)).ravel(), expected)


def test_an_outline_that_overshoots_its_start_leaves_no_hole():
    outline = box(2, 3, 10, 7).outline
    expected = np.zeros((12, 12), bool)
    expected[3:7, 2:10] = True
    assert np.array_equal(inside(outline * 2, (12, 12)), expected)


def test_scales_multiply_and_every_cap_holds_in_any_order():
    widths = np.random.default_rng(0).uniform(0.5, 3, (2, 3, 16, 16)).astype(np.float32)
    regions = box(0, 0, 8, 16, cap=(41.3, None, 0.7, None)), box(4, 0, 12, 16, scale=(3, 0.5, 1, 1))
    expected = widths * UNITS[:, None, None] * np.array([2, 1, 1])[:, None, None]
    expected[..., 4:12] *= np.array([3, 0.5, 1])[:, None, None]
    expected[..., :8] = np.minimum(expected[..., :8], np.array([41.3, np.inf, 0.7])[:, None, None])
    for ordered in (regions, regions[::-1]):
        maps = changed_widths(widths, UNITS, Edits(Adjustment((2, 1, 1, 1)), ordered).at(0, 0)) * UNITS[:, None, None]
        np.testing.assert_allclose(maps, expected, rtol=1e-6)
        assert maps[:, 0, :, :8].max() <= np.float32(41.3)


@pytest.mark.parametrize("scale", [0.01, 10])
def test_piled_up_regions_leave_widths_that_the_filter_can_square(scale):
    edits = Edits(regions=(box(0, 0, 4, 4, scale=(scale, scale, scale, 1), cap=(1e300,) * 4),) * 60)
    widths = changed_widths(np.ones((1, 3, 4, 4), np.float32), UNITS, edits.at(0, 0))
    assert np.isfinite([widths**2, widths**-2]).all()


@pytest.mark.parametrize(
    "make",
    [
        lambda: Adjustment(scale=(0, 1, 1, 1)),
        lambda: Adjustment(scale=(np.nan, 1, 1, 1)),
        lambda: Adjustment(cap=(None, -1, None, None)),
        lambda: box(0, 0, 4, 4, first=3, last=2),
        lambda: box(0, 0, np.nan, 4),
        lambda: Region(0, 0, 0, ((0, 0), (1, 1)), Adjustment()),
        lambda: Edits(regions=(box(0, 0, 4, 4),) * 201),
    ],
)
def test_senseless_edits_are_refused(make):
    with pytest.raises(ValueError, match=r"must|may"):
        make()

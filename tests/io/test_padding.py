import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from ldctkit.io.padding import chunk_from_values, find_padding
from tests.support.checker import add_checker
from tests.support.volumes import body_hu, load_volume, save_nifti

OUTSIDE = np.hypot(*(np.indices((61, 75)) - [[[30]], [[37]]])) > 33


def scan(padding_hu, floor_hu=-1024):
    air = np.random.default_rng(0).normal(-985, 5, OUTSIDE.shape).round().clip(floor_hu)
    return np.where(OUTSIDE, padding_hu, air).astype(np.float32)


@pytest.mark.parametrize("padding_hu", [-3024, -2000, -1500, -1024, -1000.0])
@pytest.mark.parametrize("declared_hu", [None, -2000, 2000])
def test_padding_is_found_whatever_the_header_says(padding_hu, declared_hu):
    np.testing.assert_array_equal(find_padding(scan(padding_hu, -999), declared_hu), OUTSIDE)


def test_a_constant_surround_of_a_drawn_image_is_padding_only_if_declared():
    drawn = np.where(OUTSIDE, 0, 40).astype(np.float32)
    assert not find_padding(drawn).any()
    np.testing.assert_array_equal(find_padding(drawn, declared_hu=0), OUTSIDE)


def test_air_at_the_floor_inside_the_body_is_not_padding():
    hu = scan(-1024)
    hu[25:35, 30:40] = -1024
    np.testing.assert_array_equal(find_padding(hu), OUTSIDE)


def test_methods_see_air_in_place_of_padding_and_of_values_that_are_not_finite():
    hu = scan(-2000)
    hu[30, 30:32] = np.nan, np.inf
    chunk = chunk_from_values([0], hu[None])
    assert chunk.padding.sum() == OUTSIDE.sum() + 2
    assert (chunk.hu[chunk.padding] == -1000).all()


def masked(region, fill_hu):
    return np.where(region, fill_hu, body_hu(1, 96, 96)[0]).astype(np.float32)


ROWS, COLUMNS = np.indices((96, 96))
REGIONS = {"box": (abs(ROWS - 40) < 17) & (abs(COLUMNS - 45) < 15), "surround": np.hypot(ROWS - 48, COLUMNS - 48) > 25}


@pytest.mark.parametrize("region", REGIONS)
@pytest.mark.parametrize("fill_hu", [0, -1024, 100])
def test_a_region_filled_with_a_constant_is_padding(region, fill_hu):
    padding = find_padding(masked(REGIONS[region], fill_hu))
    assert padding[REGIONS[region]].all()
    assert padding.sum() < REGIONS[region].sum() + 15  # pixels at its edge that have the value by chance


def test_saturated_metal_and_drawn_phantoms_are_no_fills():
    assert not find_padding(masked(np.hypot(ROWS - 48, COLUMNS - 48) < 14, 3071)).any()
    drawn = gaussian_filter(np.select([REGIONS["box"], ~REGIONS["surround"]], [40.0, -100], 0), 1.5)
    assert not find_padding(drawn.astype(np.float32)).any()


def test_a_fill_stays_exactly_even_in_slices_that_hold_nothing_else(tmp_path):
    hu = np.stack([masked(REGIONS["surround"], 0), np.zeros((96, 96), np.float32)])
    add_checker(save_nifti(tmp_path / "scan.nii", hu), tmp_path / "new.nii")
    change = load_volume(tmp_path / "new.nii") - hu
    assert not change[1].any()
    assert not change[0][REGIONS["surround"]].any()
    assert np.mean(np.abs(change[0][~REGIONS["surround"]]) == 10) > 0.99

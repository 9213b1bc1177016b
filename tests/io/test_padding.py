import numpy as np
import pytest

from ldctkit.io.padding import chunk_from_values, find_padding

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

import numpy as np
import pytest
from scipy.ndimage import binary_fill_holes

from ldctkit.physics.body import body_mask
from tests.support.scans import clean_body, noisy_body

TRUTH = binary_fill_holes(clean_body()[0] > -500)


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def test_lungs_and_gas_are_in_and_the_table_is_out():
    hu = noisy_body(40)[0]
    hu[222:224, 20:236], hu[232:244, 40:216] = 300, 100
    mask = body_mask(hu)
    assert overlap(mask, TRUTH) > 0.99
    assert not mask[220:].any()


def test_a_lung_that_the_field_of_view_cuts_open_is_in():
    assert overlap(body_mask(noisy_body(20)[0, :, 60:196]), TRUTH[:, 60:196]) > 0.99


def test_arms_are_in():
    hu = np.pad(clean_body()[0], ((0, 0), (50, 50)), constant_values=-1000)
    hu[110:150, 5:45] = 40
    assert body_mask(hu)[112:148, 7:43].all()


def test_each_slice_of_a_stack_gets_its_own_mask_without_padding():
    hu = np.stack([clean_body()[0], np.full(TRUTH.shape, -1000, np.float32)])
    padding = np.zeros(hu.shape, bool)
    padding[:, :, :30] = True
    masks = body_mask(hu, padding)
    assert overlap(masks[0], TRUTH & ~padding[0]) > 0.99
    assert not masks[1].any()


@pytest.mark.parametrize("shape", [(16, 16), (17, 301)])
def test_an_image_full_of_water_is_all_body(shape):
    assert body_mask(np.zeros(shape, np.float32)).all()

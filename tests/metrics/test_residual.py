import math

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from ldctkit.metrics.residual import anatomy_removed, tissue_bias
from ldctkit.physics.body import body_mask
from tests.support.scans import clean_body, noisy_body

CLEAN, NOISY = clean_body()[0], noisy_body(25)[0]
BODY, EVERYWHERE = body_mask(CLEAN), np.ones(CLEAN.shape, bool)


def test_each_tissue_shows_its_own_shift():
    shifted = NOISY + 7 * (CLEAN < -500) - 3 * (CLEAN > 0)
    found = {tissue.name: bias for tissue, bias in tissue_bias(shifted, NOISY, BODY).items()}
    assert (found["lung"], found["fat"], found["soft tissue"]) == pytest.approx((7, 0, -3), abs=0.2)


def test_removing_exactly_the_noise_shows_no_fault():
    assert all(abs(bias) < tissue.tolerance_hu / 4 for tissue, bias in tissue_bias(CLEAN, NOISY, BODY).items())
    assert abs(anatomy_removed(CLEAN, NOISY, EVERYWHERE, BODY)) < 0.02


@pytest.mark.parametrize("share", [0.2, -0.1])
def test_the_share_of_anatomy_that_was_taken_is_found(share):
    assert anatomy_removed(NOISY - share * CLEAN, NOISY, EVERYWHERE, BODY) == pytest.approx(share, abs=0.01)


def test_a_wider_blur_removes_more():
    slight, strong = (anatomy_removed(gaussian_filter(NOISY, px), NOISY, EVERYWHERE, BODY) for px in (0.5, 1))
    assert 0.05 < slight < strong


def test_noise_alone_has_no_edges():
    noise = NOISY - CLEAN
    assert math.isnan(anatomy_removed(0 * noise, noise, EVERYWHERE, EVERYWHERE))

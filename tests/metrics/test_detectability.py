import math

import numpy as np
import pytest

from ldctkit.metrics.detectability import contrast_to_noise, detectability


def test_cnr_is_the_contrast_over_the_noise_of_the_background():
    assert contrast_to_noise(np.array([0.0, 20.0]), np.array([38.0, 40.0, 42.0])) == 15
    assert math.isnan(contrast_to_noise(np.ones(4), np.zeros(4)))


def test_d_prime_in_white_noise_is_the_norm_of_the_signal_over_the_noise():
    random = np.random.default_rng(0)
    profile = np.zeros((20, 20), np.float32)
    profile[8:12, 8:12] = 1
    backgrounds = random.normal(0, 10, (4000, 20, 20)) + random.uniform(-100, 100, (4000, 1, 1))
    expected = 30 * math.sqrt(16 * (1 - 16 / 400)) / 10  # not knowing the level costs the lesion's share of the patch
    few = backgrounds[:5]
    assert detectability(profile, backgrounds, few, few - 30 * profile) == pytest.approx(expected, rel=0.03)


def test_a_lesion_that_survives_only_half_the_time_is_hard_to_detect_however_low_the_noise():
    profile = np.eye(8, dtype=np.float32)
    backgrounds = np.random.default_rng(0).normal(0, 0.1, (200, 8, 8))
    present = backgrounds + 100 * profile * (np.arange(200) % 2)[:, None, None]
    assert detectability(profile, backgrounds, backgrounds, present) == pytest.approx(math.sqrt(2), rel=0.01)

import math

import numpy as np
import pytest
from scipy import stats

from ldctkit.metrics.detectability import (
    MAX_GAIN_BY_BLUR,
    Estimate,
    contrast_to_noise,
    eye_filter,
    field_radius_mm,
    hotelling_channels,
    measured_d_prime,
    npwe_templates,
    spectral_d_prime,
)
from ldctkit.metrics.texture import frequencies_per_mm
from ldctkit.physics.lesions import sphere_in_slice


def test_cnr_is_the_contrast_over_the_noise_of_the_background():
    assert contrast_to_noise(np.array([0.0, 20.0]), np.array([38.0, 40.0, 42.0])) == 15
    assert math.isnan(contrast_to_noise(np.ones(4), np.zeros(4)))


def test_the_eye_is_most_sensitive_at_four_cycles_a_degree():
    frequency = np.linspace(0, 2, 2001)
    assert frequency[eye_filter(frequency).argmax()] * 500 * math.tan(math.radians(1)) == pytest.approx(4, abs=0.01)
    assert eye_filter(frequency)[2] / eye_filter(frequency)[1] == pytest.approx(2**1.3, rel=1e-4)


@pytest.mark.parametrize("spacing_mm", [(0.3, 0.3), (0.7, 1.0), (2.5, 2.5)])
def test_no_observer_sees_the_level_of_the_tissue(spacing_mm):
    shape = tuple(2 * round(8 / step) + 1 for step in spacing_mm)
    channels = hotelling_channels(shape, spacing_mm).reshape(-1, math.prod(shape))
    np.testing.assert_allclose(channels @ channels.T, np.eye(len(channels)), atol=1e-9)
    np.testing.assert_allclose(channels.sum(axis=1), 0, atol=1e-6)
    assert npwe_templates(np.random.default_rng(0).random((1, *shape)), spacing_mm).sum() == pytest.approx(0, abs=1e-9)


def test_in_white_noise_a_matched_filter_gives_the_norm_of_the_signal_over_the_noise():
    lesion = np.exp(-(np.hypot(*np.mgrid[-15:16, -15:16]) ** 2) / 8)
    signal = np.fft.fft2(np.fft.ifftshift(np.pad(lesion, 10))).real
    assert spectral_d_prime(lesion[None], signal, np.full(signal.shape, 25.0)) == pytest.approx(
        np.linalg.norm(lesion) / 5
    )


@pytest.mark.parametrize("diameter_mm", [1, 2, 4, 6, 8, 12, 20])
def test_no_gaussian_blur_gains_more_than_the_stated_bound(diameter_mm):
    spacing_mm, radius_mm = (0.7, 0.7), field_radius_mm(diameter_mm)
    lesion = sphere_in_slice(diameter_mm, 0, 3, spacing_mm, radius_mm + 20)
    signal, frequency = np.fft.fft2(np.fft.ifftshift(lesion)).real, frequencies_per_mm(lesion.shape, spacing_mm)
    channels = hotelling_channels((2 * round(radius_mm / 0.7) + 1,) * 2, spacing_mm)
    for cutoff_per_mm in (0.25, 0.8):
        power = 3000 * frequency * np.exp(-((frequency / cutoff_per_mm) ** 2))
        blurs = [np.exp(-2 * (np.pi * sigma_mm * frequency) ** 2) for sigma_mm in (0, 0.5, 1, 2, 3, 4)]
        plain, *blurred = (spectral_d_prime(channels, signal * blur, power * blur**2 + 1 / 12) for blur in blurs)
        assert max(blurred) < MAX_GAIN_BY_BLUR * plain


def test_the_hotelling_observer_is_unbiased_and_its_intervals_cover_the_mahalanobis_distance():
    random = np.random.default_rng(0)
    mixing, signal = random.normal(0, 10, (12, 12)) + 40 * np.eye(12), random.normal(0, 30, 12)
    truth = math.sqrt(signal @ np.linalg.solve(mixing.T @ mixing, signal))
    groups, sites, estimates = np.arange(200) // 20, np.arange(0, 200, 5), []
    for _ in range(200):
        backgrounds = random.standard_normal((200, 12)) @ mixing + 100
        estimates.append(measured_d_prime(backgrounds, groups, sites, backgrounds[sites] + signal))
    assert Estimate.over(estimates).value == pytest.approx(truth, rel=0.01)
    assert 0.91 <= np.mean([found.ci95[0] < truth < found.ci95[1] for found in estimates]) <= 0.99


def test_a_lesion_that_survives_only_half_the_time_is_hard_to_detect_however_low_the_noise():
    backgrounds, places = np.random.default_rng(0).normal(0, 1, (400, 1)), np.arange(400)
    present = backgrounds + 1000 * (places % 2)[:, None]
    found = measured_d_prime(backgrounds, places // 40, places, present)
    assert found.value == pytest.approx(math.sqrt(2), rel=0.03)


def test_showing_some_lesions_more_strongly_does_not_count_as_a_loss():
    backgrounds, places = np.random.default_rng(0).normal(0, 10, (2000, 1)), np.arange(2000)
    plain = backgrounds + 40
    stretched = np.where(plain > 45, 5 * plain, plain)  # which keeps their order, and so the ROC curve
    before, after = (measured_d_prime(backgrounds, places // 200, places, present) for present in (plain, stretched))
    assert (after / before).value == pytest.approx(1, abs=0.01)


def test_an_image_that_was_wiped_blank_has_no_detectability():
    places = np.arange(40)
    assert measured_d_prime(np.zeros((40, 3)), places // 10, places, np.zeros((40, 3))).ci95[1] < 0.01


def test_the_ratio_of_two_estimates_has_the_interval_of_a_paired_t_test():
    first, second = np.random.default_rng(0).normal(0, 0.2, (2, 9))
    expected = np.exp(stats.ttest_rel(first, second).confidence_interval())
    assert (Estimate(tuple(first)) / Estimate(tuple(second))).ci95 == pytest.approx(expected)

import math

import numpy as np
import pytest
from skimage.metrics import mean_squared_error, peak_signal_noise_ratio, structural_similarity

from ldctkit.core.errors import UsageError
from ldctkit.metrics.fidelity import mse, psnr, ssim
from ldctkit.metrics.windows import PRESETS, Window, find_window
from tests.support.scans import noisy_body


def in_window(hu, window):
    return np.clip(hu.astype(np.float64), window.low_hu, window.high_hu) - window.low_hu


def assert_as_scikit_image(image, reference, window):
    a, b, data_range = in_window(image, window), in_window(reference, window), window.range_hu
    assert mse(image, reference, window) == pytest.approx(mean_squared_error(a, b), rel=1e-4)
    assert psnr(image, reference, window) == pytest.approx(
        peak_signal_noise_ratio(b, a, data_range=data_range), abs=1e-3
    )
    assert ssim(image, reference, window) == pytest.approx(structural_similarity(a, b, data_range=data_range), abs=2e-5)


@pytest.mark.parametrize("window", PRESETS.values(), ids=PRESETS)
def test_a_body_scores_as_in_scikit_image(window):
    assert_as_scikit_image(noisy_body(30)[0], noisy_body(10, seed=1)[0], window)


@pytest.mark.parametrize("seed", range(20))
def test_any_matrix_and_window_scores_as_in_scikit_image(seed):
    random = np.random.default_rng(seed)
    shape = random.permutation([random.integers(16, 120), random.integers(16, 900)])
    reference = random.normal(random.uniform(-50, 50), 10 ** random.uniform(0, 2.5), shape).astype(np.float32)
    image = reference + random.normal(0, 10 ** random.uniform(0, 2), shape).astype(np.float32)
    assert_as_scikit_image(image, reference, Window(-random.uniform(60, 1100), random.uniform(60, 3000)))


def test_a_mask_keeps_to_its_pixels():
    image, reference, window = noisy_body(30)[0], noisy_body(10, seed=1)[0], PRESETS["soft"]
    mask = np.zeros(image.shape, bool)
    mask[60:140, 30:200] = True
    a, b = in_window(image, window), in_window(reference, window)
    _, similarity = structural_similarity(a, b, data_range=400, full=True)
    assert ssim(image, reference, window, mask) == pytest.approx(similarity[mask].mean(), abs=1e-5)
    assert mse(image, reference, window, mask) == pytest.approx(mean_squared_error(a[mask], b[mask]), rel=1e-5)
    assert math.isnan(psnr(image, reference, window, np.zeros_like(mask)))


def test_an_error_of_4_hu_is_40_db_and_none_is_infinite():
    flat = np.zeros((16, 16), np.float32)
    assert psnr(flat + 4, flat) == pytest.approx(40, abs=1e-4)
    assert psnr(flat, flat) == math.inf
    assert ssim(flat, flat) == 1


@pytest.mark.parametrize("request_", [(240, -160), (0, 0), (0, math.inf), (math.nan, 1), "bone"])
def test_a_senseless_window_is_refused(request_):
    with pytest.raises(UsageError, match="window"):
        find_window(request_)

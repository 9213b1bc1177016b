"""Filters and statistics of an array and of a batch, against SciPy, NumPy and each other."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from ldctkit.physics import filters
from ldctkit.physics.images import quantile


def random_images(seed):
    random = np.random.default_rng(seed)
    return random.normal(0, 100, (3, *random.integers(16, 70, 2))).astype(np.float32)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("ours", "truth"),
    [
        (lambda hu: filters.gaussian(hu, (1.3, 3.1)), lambda hu: ndimage.gaussian_filter(hu, (1.3, 3.1), truncate=3)),
        (lambda hu: filters.local_maximum(hu, 2), lambda hu: ndimage.maximum_filter(hu, 5)),
        (
            lambda hu: filters.filtered(hu, (1, 2, 0), (-1, 0, 1), repeats_border=False),
            lambda hu: ndimage.correlate(hu, np.outer((1, 2, 0), (-1, 0, 1)), mode="mirror"),
        ),
        (
            lambda hu: filters.resized(hu, (81, 90)),
            lambda hu: ndimage.zoom(hu, np.divide((81, 90), hu.shape), order=1, mode="nearest", grid_mode=True),
        ),
        (lambda hu: filters.reduced(hu[..., :16, :12], 4), lambda hu: hu[:16, :12].reshape(4, 4, 3, 4).mean((1, 3))),
    ],
)
def test_against_scipy(ours, truth, seed):
    images = random_images(seed)
    expected = np.stack([truth(image) for image in images])
    assert np.stack([ours(image) for image in images]) == pytest.approx(expected, abs=0.01)
    assert ours(torch.from_numpy(images)).numpy() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "function",
    [
        lambda hu: filters.gaussian(hu, 11.0),
        lambda hu: filters.gaussian(filters.reduced(hu, 8), 2.0),
        lambda hu: filters.reduced(hu, 3),
        lambda hu: filters.resized(hu, (70, 131), cubic=True),
        lambda hu: filters.resized(hu, (9, 8)),
    ],
)
def test_a_batch_is_filtered_as_its_images_are(function, seed):
    images = random_images(seed)
    expected = np.stack([function(image) for image in images])
    assert function(torch.from_numpy(images)).numpy() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("share", [0, 0.08, 0.5, 1])
def test_a_quantile_of_chosen_pixels(share):
    images = random_images(0)
    among = images > np.array([0, 200, 9999])[:, None, None]
    expected = [np.quantile(images[0][among[0]], share), np.quantile(images[1][among[1]], share), 1]
    assert [quantile(image, share, chosen) for image, chosen in zip(images, among, strict=True)] == pytest.approx(
        expected
    )
    assert quantile(torch.from_numpy(images), share, torch.from_numpy(among)).ravel() == pytest.approx(
        expected, rel=1e-5
    )

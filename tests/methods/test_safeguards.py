import numpy as np
import pytest
import torch
from scipy import ndimage

from ldctkit.methods.safeguards import blur, safe_to_remove
from tests.support.noise import rms, textured_noise

IMAGE = textured_noise((2, 40, 57), 10, 0)


def test_the_blur_is_nearly_gaussian_keeps_the_mean_and_is_the_same_in_torch():
    expected = ndimage.gaussian_filter(IMAGE, 5**0.5, axes=(1, 2))
    assert rms(blur(IMAGE) - expected) < 0.1 * rms(expected)
    assert blur(IMAGE).mean() == pytest.approx(IMAGE.mean(), abs=1e-5)
    assert blur(torch.from_numpy(IMAGE)).numpy() == pytest.approx(blur(IMAGE), abs=1e-5)


def test_no_method_can_shift_hu():
    assert np.abs(safe_to_remove(np.full_like(IMAGE, 20), IMAGE)).max() < 1e-4


def test_nothing_is_removed_from_metal():
    assert not safe_to_remove(IMAGE, np.full_like(IMAGE, 2500)).any()


def test_dense_bone_just_below_metal_keeps_its_mean():
    noise = textured_noise((128, 128), 80, 0)
    assert abs(safe_to_remove(0.75 * noise, 2200 + noise).mean()) < 0.1

import numpy as np
import pytest

from ldctkit.metrics.texture import find_flat_patches, noise_power_spectrum
from tests.support.scans import ct_noise, ramp_spectrum


def spectrum_of(hu, spacing_mm):
    hu = hu.astype(np.float32)
    patches = find_flat_patches(hu, hu, np.zeros(hu.shape, bool), spacing_mm)
    return noise_power_spectrum(patches.cut(hu), spacing_mm)


@pytest.mark.parametrize("spacing_mm", [(0.5, 0.5), (0.6, 0.8)])
def test_white_noise_has_its_variance_times_the_pixel_area(spacing_mm):
    spectrum = spectrum_of(np.random.default_rng(0).normal(40, 20, (6, 320, 320)), spacing_mm)
    measured = spectrum.power_hu2_mm2[spectrum.frequency_per_mm > 0.12]
    assert measured == pytest.approx(400 * np.prod(spacing_mm), rel=0.12)
    assert measured.mean() == pytest.approx(400 * np.prod(spacing_mm), rel=0.03)
    assert spectrum.frequency_per_mm[-1] == pytest.approx(0.5 / max(spacing_mm), rel=0.01)


@pytest.mark.parametrize(("pixel_mm", "cutoff_per_mm"), [(0.7, 0.3), (0.4, 0.5)])
def test_a_known_spectrum_is_recovered_among_shading_and_vessels(pixel_mm, cutoff_per_mm):
    hu = ct_noise((8, 384, 384), 20, cutoff_per_px=cutoff_per_mm * pixel_mm) + np.linspace(30, 50, 384)
    hu[:, :130:25] += 150
    hu[:, 330:] = -1000
    spectrum = spectrum_of(hu, (pixel_mm, pixel_mm))
    # The integral of the ramp spectrum over the plane is cutoff³ π^1.5 / 2.
    expected = 400 * ramp_spectrum(spectrum.frequency_per_mm, cutoff_per_mm) / (cutoff_per_mm**3 * np.pi**1.5 / 2)
    clear = spectrum.frequency_per_mm > 0.15
    assert spectrum.power_hu2_mm2[clear] == pytest.approx(expected[clear], abs=0.1 * expected.max())
    assert spectrum.peak_per_mm == pytest.approx(cutoff_per_mm / np.sqrt(2), rel=0.1)


@pytest.mark.parametrize("hu", [np.full((1, 128, 128), -850.0), np.zeros((1, 16, 16))], ids=["lung", "tiny"])
def test_no_patch_is_found_without_enough_soft_tissue(hu):
    assert not len(find_flat_patches(hu, hu, np.zeros(hu.shape, bool), (0.7, 0.7)).corners)


def test_padding_is_never_taken_for_flat_tissue():
    hu = ct_noise((1, 128, 128), 20)
    padding = np.zeros(hu.shape, bool)
    padding[:, :64], hu[:, :64] = True, 0
    assert find_flat_patches(hu, hu, padding, (0.7, 0.7)).corners[:, 1].min() >= 64

import numpy as np
import pytest

from ldctkit.physics.anscombe import stabilise, to_hounsfield
from ldctkit.physics.noise_estimation import estimate_noise
from ldctkit.physics.noise_spectrum import NoiseSpectrum
from ldctkit.physics.phantoms import perfusion_phantom
from tests.support.noise import neighbour_correlation, noisy_body, textured_noise


@pytest.mark.parametrize("sigma_hu", [8, 30, 120])
@pytest.mark.parametrize("blur_px", [0, 0.5, 0.9])
def test_size_and_texture_are_found_amid_anatomy(sigma_hu, blur_px):
    clean, noisy, _ = noisy_body((384, 384), 2, sigma_hu, blur_px)
    estimate = estimate_noise(noisy)
    assert estimate.sigma_hu == pytest.approx(sigma_hu, rel=0.1)
    assert estimate.spectrum.neighbour_correlation == pytest.approx(neighbour_correlation(noisy - clean), abs=0.1)


@pytest.mark.parametrize("sigma_hu", [4, 12])
def test_edges_do_not_pass_for_noise_where_flat_tissue_is_scarce(sigma_hu):
    chest = perfusion_phantom(frames=4).hu
    assert estimate_noise(chest + textured_noise(chest.shape, sigma_hu, 0.6)).sigma_hu == pytest.approx(
        sigma_hu, rel=0.1
    )


@pytest.mark.parametrize("side", [256, 512])
def test_a_clean_phantom_has_next_to_no_noise(side):
    assert estimate_noise(perfusion_phantom((side, side), frames=2).hu).sigma_hu < 1.5


def test_corners_filled_with_0_do_not_hide_the_noise():
    _, noisy, _ = noisy_body((256, 256), 1)
    noisy[:, np.hypot(*(np.indices((256, 256)) - 128)) > 120] = 0
    assert estimate_noise(noisy).sigma_hu == pytest.approx(30, rel=0.1)


@pytest.mark.parametrize("level_hu", [-1000, -700, 900])
def test_a_scan_without_soft_tissue_still_gets_an_estimate(level_hu):
    assert estimate_noise(level_hu + textured_noise((96, 96), 20)).sigma_hu == pytest.approx(20, rel=0.15)


def test_constant_and_fully_padded_images_have_no_noise():
    image = np.full((32, 32), 40.3, np.float32)
    assert estimate_noise(image).sigma_hu == 0
    assert estimate_noise(image + textured_noise((32, 32), 9), np.ones((32, 32), bool)).sigma_hu == 0


@pytest.mark.parametrize("share", [0.0, 0.4, 0.8])
def test_the_poisson_share_is_recovered(share):
    clean, noisy, _ = noisy_body((384, 384), 2, 30, 0)
    noisy = clean + (noisy - clean) * np.sqrt(1 + share * clean / 1024)
    assert estimate_noise(noisy).poisson_share == pytest.approx(share, abs=0.12)


@pytest.mark.parametrize("cutoff", [0.15, 0.3, 0.6])
def test_a_spectrum_and_its_autocorrelation_are_a_fourier_pair(cutoff):
    spectrum = NoiseSpectrum(cutoff, 1, 3)
    assert np.fft.irfft2(spectrum.on_grid((128, 128)))[:4, :4] == pytest.approx(spectrum.autocorrelation(4), abs=0.01)


def test_the_anscombe_transform_is_the_textbook_one_up_to_a_constant():
    counts, gain, read_noise = np.linspace(50, 3000, 40), 2.0, 9.0
    textbook = 2 / gain * np.sqrt(gain * counts + read_noise**2)
    variance_at_water = gain * 1024 + read_noise**2
    ours = stabilise(counts - 1024, variance_at_water**0.5, gain * 1024 / variance_at_water)
    assert np.ptp(ours - textbook) < 1e-9


@pytest.mark.parametrize("share", [0.0, 1e-12, 0.5, 0.9])
def test_the_transform_inverts_and_holds_at_no_gain(share):
    hu = np.linspace(-1100, 3071, 50, dtype=np.float32)
    stabilised = stabilise(hu, 25.0, share)
    assert to_hounsfield(stabilised, 25.0, share) == pytest.approx(hu, abs=0.01)
    if share < 1e-6:
        assert stabilised == pytest.approx(hu / 25, abs=1e-4)

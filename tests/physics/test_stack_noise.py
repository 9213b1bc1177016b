"""The blind noise model against noise whose level, direction and correlation are known."""

import numpy as np
import pytest
from scipy import ndimage

import ldctkit
from ldctkit.io.arrays import ArrayStack
from ldctkit.physics.filters import gaussian, resized
from ldctkit.physics.noise_figure import FlatRegions, noise_figures
from ldctkit.physics.stack_noise import BLURS_MM, StackNoise
from tests.support.noise import noisy_body, rms, textured_noise


def correlated_along_z(shape, correlation):
    """A moving average of two, whose neighbours correlate by a b / (a^2 + b^2)."""
    angle = np.arcsin(2 * correlation) / 2
    noise = textured_noise((shape[0] + 1, *shape[1:]), 25, 0.6)
    return 40 + np.cos(angle) * noise[1:] + np.sin(angle) * noise[:-1]


def step_correlation(noise):
    return np.corrcoef(noise[1:].ravel(), noise[:-1].ravel())[0, 1]


@pytest.mark.parametrize("sigma_px", [0.7, 3.0, 12.0])
def test_the_blur_is_scipys(sigma_px):
    image = noisy_body((256, 256), 1)[1][0]
    assert rms(gaussian(image, sigma_px) - ndimage.gaussian_filter(image, sigma_px)) < 0.01 * image.std()


@pytest.mark.parametrize("blur_px", [0, 0.7])
def test_the_map_follows_the_level_across_a_body_and_not_its_edges(blur_px):
    clean = noisy_body((384, 384), 2)[0]
    level_hu = np.broadcast_to(np.linspace(15, 45, 384, dtype=np.float32), (384, 384))
    stack = ArrayStack(clean + level_hu * textured_noise(clean.shape, 1, blur_px))
    found_hu = resized(StackNoise.measure(stack).local(*stack.read([0]).at(0)).sigma_hu, (384, 384))
    errors = np.log(found_hu / level_hu)[clean[0] > -900]
    assert abs(errors.mean()) < 0.12 and errors.std() < 0.1


@pytest.mark.parametrize(
    ("across", "down", "expected"), [(1, 0, (1, 0)), (0, 1, (-1, 0)), (1, 1, (0, 1)), (1, -1, (0, -1))]
)
def test_the_direction_of_streaks_is_found(across, down, expected):
    rows, columns = np.indices((128, 128))
    line = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 60, 600), 1.2)
    stack = ArrayStack(40 + line[200 + across * columns + down * rows])
    direction = StackNoise.measure(stack).local(*stack.read().at(0)).direction
    found = direction.mean(axis=(1, 2))
    assert np.linalg.norm(found) > 0.5
    assert found / np.linalg.norm(found) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("correlation", [0.1, 0.3, 0.5])
def test_the_correlation_along_z_is_found_and_simulated(correlation):
    hu = correlated_along_z((8, 128, 128), correlation)
    stack = ArrayStack(hu, slice_step_mm=1.5)
    assert StackNoise.measure(stack).step_correlation(stack.geometry) == pytest.approx(correlation, abs=0.04)
    added = ldctkit.simulate_array(hu, slice_step_mm=1.5) - hu
    assert step_correlation(added) == pytest.approx(correlation, abs=0.05)
    assert added.std(axis=(1, 2)) == pytest.approx(added.std(), rel=0.12)


def test_slices_that_do_not_touch_get_independent_noise():
    hu = correlated_along_z((6, 96, 96), 0.3)
    assert abs(step_correlation(ldctkit.simulate_array(hu) - hu)) < 0.03


def test_what_each_blur_leaves_is_measured():
    hu = correlated_along_z((6, 256, 256), 0.25)
    expected = [ndimage.gaussian_filter(hu, mm / 0.7, axes=(1, 2)).std() / hu.std() for mm in BLURS_MM[:2]]
    assert StackNoise.measure(ArrayStack(hu, slice_step_mm=1)).blur_gains[:2] == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize(("sigma_hu", "blur_px"), [(5, 0.7), (30, 0), (30, 1.5), (90, 0.7)])
def test_the_figure_is_the_standard_deviation_in_flat_tissue(sigma_hu, blur_px):
    _, noisy, spacing_mm = noisy_body((512, 512), 2, sigma_hu, blur_px)
    assert noise_figures(ArrayStack(noisy).read(), spacing_mm) == pytest.approx(sigma_hu, rel=0.06)


def test_a_small_flat_insert_gives_the_figure_and_rough_bone_does_not():
    hu = np.full((256, 256), -1000, np.float32)
    hu[20:60, 20:60] = 100
    hu[100:, :] = 700 + textured_noise((156, 256), 80, 2)
    hu += textured_noise(hu.shape, 5, 0.6)
    assert FlatRegions.find(hu, hu > 1e4, (1.0, 1.0)).noise_hu(hu) == pytest.approx(5, rel=0.15)


def test_a_slice_without_flat_tissue_has_no_figure():
    stripes = np.where(np.indices((128, 128))[1] // 12 % 2, 900, -1000).astype(np.float32)
    for hu in (stripes, np.full((64, 64), -1000, np.float32)):
        assert np.isnan(FlatRegions.find(hu, hu > 1e4, (0.7, 0.7)).noise_hu(hu))


@pytest.mark.parametrize("name", ["phantom/water", "phantom/water-volume", "phantom/modulated-current"])
def test_the_figure_agrees_with_a_physicists_regions_in_a_real_phantom(shared_data, name):
    (stack,) = ldctkit.read_export(shared_data / name).series[0].stacks
    chunk, pixel_mm = stack.sample(3), stack.geometry.pixel_mm
    for hu, figure_hu in zip(chunk.hu, noise_figures(chunk, stack.geometry.spacing_mm), strict=True):
        rows, columns = (np.indices(hu.shape) - np.reshape(ndimage.center_of_mass(hu > -200), (2, 1, 1))) * pixel_mm
        places_mm = ((0, 0), (55, 0), (-55, 0), (0, 55), (0, -55))
        spreads_hu = [hu[np.hypot(rows - down, columns - across) < 12].std() for down, across in places_mm]
        assert figure_hu == pytest.approx(np.mean(spreads_hu), rel=0.1)

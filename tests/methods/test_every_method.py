"""What holds for all four methods, with their defaults and shipped weights."""

import numpy as np
import pytest
import torch
from scipy import ndimage
from skimage.metrics import structural_similarity

import ldctkit
from ldctkit.core.transformed import TransformedStack
from ldctkit.io.arrays import ArrayStack
from ldctkit.methods.denoising import Denoise
from ldctkit.physics.lesions import lesion_profile
from ldctkit.physics.phantoms import perfusion_phantom
from tests.support.command_line import run_shared_check
from tests.support.noise import neighbour_correlation, noisy_body, rms, textured_noise

pytestmark = pytest.mark.parametrize("method", ["f2n", "dncnn-gat", "du-bm3d", "aide"])


def denoise(hu, method, **options):
    return ldctkit.denoise_array(hu, method=method, device="cpu", **options)


def specks(hu):
    detail = ndimage.gaussian_filter(hu, 0.7, axes=(1, 2)) - ndimage.gaussian_filter(hu, 3.5, axes=(1, 2))
    return ndimage.label(np.abs(detail[:, 6:-6, 6:-6]) > 5 * detail.std())[1]


def quick(method):
    return {"steps": 4} if method == "f2n" else {}


@pytest.mark.parametrize(("sigma_hu", "blur_px", "most_left"), [(30, 0, 0.6), (60, 0.8, 0.8), (12, 0.6, 0.95)])
def test_noise_falls_and_hu_stay(method, sigma_hu, blur_px, most_left):
    clean, noisy, spacing_mm = noisy_body((256, 256), 2, sigma_hu, blur_px)
    result = denoise(noisy, method, spacing_mm=spacing_mm)
    assert rms(result - clean) < most_left * sigma_hu
    for low, high, limit_hu in ((-150, 250, 1), (-950, -600, 3)):
        tissue = ndimage.binary_erosion((clean > low) & (clean < high), np.ones((1, 5, 5)))
        assert abs((result - noisy)[tissue].mean()) < limit_hu


def test_images_without_noise_stay_as_they_are(method):
    clean, _, spacing_mm = noisy_body((256, 256), 1)
    assert np.abs(denoise(clean, method, spacing_mm=spacing_mm) - clean).max() < 0.5
    for level_hu in (-1000, 0, 3000):
        assert (denoise(np.full((2, 20, 20), level_hu), method) == level_hu).all()


@pytest.mark.parametrize("shape", [(16, 16), (17, 33), (131, 16), (65, 79)])
def test_any_matrix_works(method, shape):
    noisy = 40 + textured_noise((3, *shape), 20, 0)
    assert denoise(noisy, method, **quick(method)).std() < 16


def test_metal_comes_out_as_it_went_in_and_leaves_no_halo(method):
    clean, noisy, spacing_mm = noisy_body((128, 128), 1)
    metal = np.zeros(noisy.shape, bool)
    metal[:, 60:66, 50:56] = True
    noisy[metal] += 25_000
    result = denoise(noisy, method, spacing_mm=spacing_mm)
    assert (result[metal] == noisy[metal]).all()
    around = ndimage.binary_dilation(metal, iterations=4) & ~metal
    assert rms((result - clean)[around]) < 1.2 * rms((noisy - clean)[around])


def test_tissue_beside_padding_is_denoised_like_any_other(method):
    noisy = 40 + textured_noise((2, 128, 128), 30, 0.5)
    noisy[..., :40] = -2048
    result = denoise(noisy, method, **quick(method))
    assert rms(result[..., 40:43] - 40) < 1.4 * rms(result[..., 60:] - 40)


def test_strength_scales_what_is_removed(method):
    _, noisy, _ = noisy_body((64, 64))
    none, half, whole = (denoise(noisy, method, strength=value, **quick(method)) for value in (0, 0.5, 1))
    assert np.array_equal(none, noisy)
    assert half - noisy == pytest.approx((whole - noisy) / 2, abs=1e-3)


def test_pixels_depend_on_neither_chunks_nor_threads(method, monkeypatch):
    stack, results, before = ArrayStack(noisy_body((128, 128), 4)[1], slice_step_mm=1), [], torch.get_num_threads()
    try:
        for threads, slices_a_chunk in ((1, 1), (2, 4)):
            monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
            torch.set_num_threads(threads)
            denoised = TransformedStack.of(stack, Denoise.create(method, device="cpu", **quick(method)))
            results.append(np.concatenate([chunk.hu for chunk in denoised.chunks(slices_a_chunk * 128 * 128)]))
    finally:
        torch.set_num_threads(before)
    assert np.array_equal(*results)


def test_perfusion_frames_steady_and_curves_keep_peak_and_area(method):
    phantom = perfusion_phantom(frames=12, interval_s=2.5)
    spacing = {"spacing_mm": phantom.spacing_mm}
    full = ldctkit.simulate_array(phantom.hu[:, None], noise_hu=12, **spacing)
    low = ldctkit.simulate_array(full, dose=0.25, **spacing)
    low, result = low[:, 0], denoise(low, method, **spacing)[:, 0]

    def temporal_ssim(frames):
        frames = frames.clip(-160, 240)
        return np.mean([structural_similarity(frames[i], frames[i + 1], data_range=400) for i in range(11)])

    assert temporal_ssim(result) > temporal_ssim(low)
    truth, curve = (frames[:, phantom.masks["myocardium"]].mean(axis=1) for frames in (phantom.hu, result))
    assert (curve - truth[0]).max() == pytest.approx((truth - truth[0]).max(), rel=0.03)
    assert (curve - truth[0]).sum() == pytest.approx((truth - truth[0]).sum(), rel=0.03)


def test_real_pairs_meet_the_targets_for_psnr_bias_and_lesions(method, shared_data):
    run_shared_check(shared_data, "quality", method)


def test_oversampled_noise_leaves_no_checkered_pattern(method):
    noisy = 40 + textured_noise((2, 200, 200), 25, blur_px=1.6)
    result = denoise(noisy, method, spacing_mm=(0.35, 0.35), **quick(method))[:, 8:-8, 8:-8]
    bends = np.diff(result, 2, axis=2)[..., :180]
    assert bends[..., ::2].std() == pytest.approx(bends[..., 1::2].std(), rel=0.05)


def test_a_thin_volume_gains_from_its_neighbours_and_keeps_a_flat_stone(method):
    clean = np.full((9, 96, 96), 40, np.float32)
    clean[4] += 200 * lesion_profile((96, 96), (48, 48), (2.2, 2.2))
    noisy = clean + textured_noise(clean.shape, 30, 0.6)
    together, alone = (denoise(noisy, method, slice_step_mm=1, neighbours=used) for used in (True, False))
    coarse_errors = [ndimage.gaussian_filter(hu - clean, 2, axes=(1, 2)) for hu in (together, alone)]
    assert rms(coarse_errors[0]) < 0.8 * rms(coarse_errors[1])
    profile = together[:, 47:50, 47:50].mean(axis=(1, 2)) - 40
    assert profile[4] > 160 and np.abs(profile[[3, 5]]).max() < 35


def test_uniform_noise_gets_no_specks_and_meets_a_target_with_its_grain(method):
    noisy = 40 + textured_noise((4, 192, 192), 40, 0.6)
    default, target = (denoise(noisy, method, **options) for options in ({}, {"target_noise_hu": 20}))
    assert max(specks(default), specks(target)) <= specks(noisy) + 2
    assert target.std(axis=(1, 2)) == pytest.approx(20, rel=0.05)
    assert neighbour_correlation(target - 40) == pytest.approx(neighbour_correlation(noisy - 40), abs=0.06)


@pytest.mark.parametrize("shape", [(200, 200), (131, 163)])
def test_noise_that_spans_many_fine_pixels_is_removed_too(method, shape):
    clean = np.where(np.indices(shape)[1] > 70, 240, 40)
    noisy = clean + textured_noise((2, *shape), 25, blur_px=1.6)
    on_fine_grid, on_usual_grid = (denoise(noisy, method, spacing_mm=(mm, mm)) for mm in (0.3, 0.7))
    assert rms(on_fine_grid - clean) < 0.9 * rms(on_usual_grid - clean)
    assert (on_fine_grid[..., 71] - on_fine_grid[..., 70]).mean() == pytest.approx(200, rel=0.1)

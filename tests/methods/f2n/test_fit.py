import numpy as np
import pytest
import torch

import ldctkit
from ldctkit.core.transformed import TransformedStack
from ldctkit.methods.denoising import Denoise
from ldctkit.methods.f2n.model import AttentionGuidedFilter
from ldctkit.methods.f2n.predictor import _spread
from ldctkit.physics.body import body_mask
from tests.support.noise import noisy_body, rms


def test_widths_spread_as_torchs_bilinear_interpolation_does():
    coarse = torch.rand(2, 3, 5, 7, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(
        _spread(coarse), torch.nn.functional.interpolate(coarse, scale_factor=8, mode="bilinear")
    )


def test_there_are_at_most_5000_parameters():
    assert 1000 < sum(parameter.numel() for parameter in AttentionGuidedFilter(2, True).parameters()) <= 5000


@pytest.mark.parametrize(
    "options",
    [
        {"stages": 1},
        {"attention": False},
        {"shuffle": False},
        {"fit": "slice"},
        {"edge_weight": 100},
        {"fit": "slice", "edge_weight": 100},
    ],
)
def test_each_variant_denoises_and_differs_from_the_default(options):
    clean, noisy, spacing_mm = noisy_body((160, 164), sigma_hu=50, blur_px=0)
    default, variant = (ldctkit.denoise_array(noisy, spacing_mm=spacing_mm, steps=8, **o) for o in ({}, options))
    assert rms(variant - clean) < 0.85 * rms(noisy - clean)
    assert not np.array_equal(variant, default)


def test_fitting_beats_the_starting_filter():
    clean, noisy, spacing_mm = noisy_body((256, 256), sigma_hu=20)
    unfitted, fitted = (ldctkit.denoise_array(noisy, spacing_mm=spacing_mm, steps=steps) for steps in (1, None))
    target = clean + (noisy - clean) / 4
    assert rms(fitted - target) < rms(unfitted - target)


@pytest.mark.parametrize("case", ["L096-D45-3mm", "L506-B30-1mm"])
def test_the_range_width_varies_within_real_bodies_of_a_sharp_and_a_smooth_kernel(case, shared_data):
    stack = ldctkit.read_export(shared_data / "pairs" / case / "low").series[0].stacks[0]
    denoised = TransformedStack.of(stack, Denoise.create("f2n", maps=True, device="cpu"))
    ((chunk, output),) = denoised.outputs(stack.sample_indices(4))
    for stage in (1, 2):
        sigmas_hu = output.maps[f"stage{stage}_sigma_r_hu"]
        bodies = [image[body] for image, body in zip(sigmas_hu, body_mask(chunk.hu, chunk.padding), strict=True)]
        assert np.mean([body.std() / body.mean() for body in bodies]) > 0.15


def test_the_seed_decides_the_pixels_and_torchs_generator_does_not():
    _, noisy, _ = noisy_body((64, 64))
    results = []
    for seed, torch_seed in ((0, 1), (0, 2), (1, 1)):
        torch.manual_seed(torch_seed)
        results.append(ldctkit.denoise_array(noisy, steps=5, seed=seed))
    assert np.array_equal(results[0], results[1])
    assert not np.array_equal(results[0], results[2])

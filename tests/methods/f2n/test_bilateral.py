import numpy as np
import pytest
import torch
from scipy import ndimage

from ldctkit.methods.f2n.bilateral import RADIUS, bilateral, plain_bilateral


def widths(shape, sigma_r, sigma_x, sigma_y):
    return torch.tensor([sigma_r, sigma_x, sigma_y]).view(1, 3, 1, 1).expand(shape[0], 3, *shape[1:])


@pytest.mark.parametrize("function", [bilateral, plain_bilateral])
def test_a_wide_range_gives_a_gaussian_blur(function):
    image = np.random.default_rng(0).standard_normal((1, 20, 31), np.float32)
    expected = ndimage.gaussian_filter(image[0], (0.8, 1.7), radius=RADIUS, mode="mirror")
    assert function(torch.from_numpy(image), widths(image.shape, 1e4, 1.7, 0.8))[0].numpy() == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("function", [bilateral, plain_bilateral])
def test_a_step_far_above_the_range_is_kept(function):
    image = torch.zeros(1, 16, 16)
    image[:, :, 8:] = 30_000
    assert (function(image, widths(image.shape, 2.0, 3.0, 3.0)) - image).abs().max() < 0.01


@pytest.mark.parametrize("seed", range(6))
def test_the_kernel_equals_the_definition_in_value_and_gradient(seed):
    random = torch.Generator().manual_seed(seed)
    count, (rows, columns) = 1 + seed % 3, torch.randint(8, 70, (2,), generator=random).tolist()
    images = torch.randn(count, rows, columns, generator=random) * 2
    sigmas = torch.rand(count, 3, rows, columns, generator=random) * 3 + 0.3
    upstream = torch.randn(images.shape, generator=random)
    radii = torch.randint(1, 10, (count, 2, rows, columns), generator=random).float() if seed % 2 else None
    results = []
    for function, dtype in ((bilateral, torch.float32), (plain_bilateral, torch.float64)):
        inputs = [tensor.to(dtype).requires_grad_() for tensor in (images.clone(), sigmas.clone())]
        output = function(*inputs, radii)
        results.append([output, *torch.autograd.grad(output, inputs, upstream.to(dtype))])
    for fused, plain in zip(*results, strict=True):
        torch.testing.assert_close(fused.double(), plain, atol=3e-3, rtol=1e-3)

import numpy as np
import pytest
import torch

from ldctkit.core.transformed import TransformedStack
from ldctkit.io.arrays import ArrayStack
from ldctkit.methods.denoising import Denoise
from ldctkit.methods.f2n.bilateral import bilateral
from ldctkit.methods.f2n.edits import Adjustment
from ldctkit.methods.f2n.window import Window
from tests.support.noise import noisy_body

SIDE = 101


def uniform(sigma_x, sigma_y):
    return torch.tensor([1e4, sigma_x, sigma_y]).view(1, 3, 1, 1).repeat(1, 1, SIDE, SIDE)


def spread_of_a_point(window):
    """The standard deviations along x and y of what the filter makes of one bright pixel."""
    image = torch.zeros(1, SIDE, SIDE)
    image[0, SIDE // 2, SIDE // 2] = 1
    spread, squares = bilateral(image, *window)[0].numpy(), (np.arange(SIDE) - SIDE // 2) ** 2
    return [(spread.sum(axis=axis) @ squares) ** 0.5 for axis in (0, 1)]


@pytest.mark.parametrize("make", [Window, Window.adaptive])
@pytest.mark.parametrize("sigmas", [(0.4, 1.0), (2.5, 6.0)])
def test_the_stated_blur_is_how_far_a_point_is_spread(make, sigmas):
    window = make(uniform(*sigmas))
    assert window.widths()[1:, 0, 0] == pytest.approx(spread_of_a_point(window), rel=0.002)


@pytest.mark.parametrize("scale", [0.125, 0.5, 0.95, 1.05, 2, 8])
def test_a_scale_spreads_a_point_that_much_further_and_only_along_its_axis(scale):
    window = Window(uniform(5.0, 0.9))
    changed = window.changed(window.widths(), window.widths() * np.float32([1, scale, 1])[:, None, None])
    assert np.divide(spread_of_a_point(changed), spread_of_a_point(window)) == pytest.approx([scale, 1], rel=0.005)
    assert (changed.radii is None) == (scale < 1)


def test_the_adaptive_window_follows_equation_9():
    assert Window.adaptive(uniform(0.3, 2.2)).radii.unique().tolist() == [2 * 4]


@pytest.mark.parametrize("axis", range(3))
def test_each_step_of_a_slider_changes_the_image_and_scales_its_map(axis):
    stack = ArrayStack(noisy_body((96, 96), 1, sigma_hu=40)[1])
    pipeline = TransformedStack.of(stack, Denoise.create("f2n", steps=4, device="cpu")).prepared
    (one,) = pipeline.neighbours.averaged(stack.read())
    unedited, images = pipeline.method.unedited(one), []
    for scale in 2.0 ** np.arange(-3, 4):
        adjustment = Adjustment(tuple(scale if place == axis else 1.0 for place in range(4)))
        edited = unedited.changed([(adjustment, None)], (0.7, 0.7))
        np.testing.assert_allclose(edited.widths[:, axis], scale * unedited.widths[:, axis], rtol=1e-5)
        images.append(pipeline.finished(one, edited.denoised, edited.steering))
    assert np.diff(images, axis=0).std(axis=(1, 2)).min() > 0.25

import numpy as np
import pytest
import torch
from scipy import ndimage
from torch.nn import functional

from ldctkit.methods.f2n.loss import balanced_edge_weight, edges, local_shuffle, reconstruction_loss, views
from tests.support.noise import textured_noise

IMAGES = torch.from_numpy(textured_noise((2, 16, 24), 1, 0))


def test_the_views_are_the_papers_two_strided_convolutions():
    kernels = torch.tensor([[[0, 0.5], [0.5, 0]], [[0.5, 0], [0, 0.5]]])
    expected = functional.conv2d(IMAGES[:, None], kernels[:, None], stride=2)
    torch.testing.assert_close(views(IMAGES), expected.transpose(0, 1))


def test_the_shuffle_swaps_the_closest_pair_and_the_first_of_a_tie():
    image = torch.tensor([[[1.0, 10, 0, 1], [20, 2, 5, 6]]])
    assert local_shuffle(image).tolist() == [[[2, 10, 1, 0], [20, 1, 5, 6]]]


def test_the_loss_is_the_four_terms_over_three():
    (first, second), (g1, g2) = (filtered_views := views(IMAGES.flip(1))), views(IMAGES)
    expected = sum(functional.l1_loss(*pair) for pair in ((first, second), (first, g1), (second, g2), (g1, g2))) / 3
    torch.testing.assert_close(reconstruction_loss(filtered_views, IMAGES), expected)


def test_edges_are_a_difference_of_cut_gaussians():
    narrow, wide = (ndimage.gaussian_filter(IMAGES.double().numpy(), s, radius=3, axes=(1, 2)) for s in (9, 10))
    assert edges(IMAGES + 40).numpy() == pytest.approx(np.abs(narrow - wide)[:, 3:-3, 3:-3], abs=2e-6)


def test_smooth_noise_takes_a_lower_edge_weight_whatever_its_size():
    white, loud, smooth = (
        balanced_edge_weight(torch.from_numpy(textured_noise((2, 64, 64), *kind)))
        for kind in ((1, 0), (50, 0), (1, 0.9))
    )
    assert loud == pytest.approx(white, rel=0.01)
    assert smooth < white / 2

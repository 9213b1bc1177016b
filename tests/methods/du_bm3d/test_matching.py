import itertools

import numpy as np
import pytest
import torch

from ldctkit.methods.du_bm3d.aggregation import Aggregation, pixel_indices
from ldctkit.methods.du_bm3d.matching import lattice, match_blocks, quantise


def random_case(seed):
    random = np.random.default_rng(seed)
    patch = int(random.choice([8, 12, 16]))
    shape = (2, *random.integers(patch, 48, 2))
    images = quantise(torch.from_numpy(random.normal(0, 300, shape).astype(np.float32)))
    return (
        images,
        patch,
        int(random.choice([7, 13, 39])),
        int(random.integers(1, 9)),
        int(random.integers(4, patch + 1)),
    )


@pytest.mark.parametrize("seed", range(6))
def test_groups_are_those_of_a_brute_force_search(seed):
    images, patch, window, group, stride = random_case(seed)
    _, rows, columns = images.shape
    patches = np.lib.stride_tricks.sliding_window_view(images.double().numpy(), (patch, patch), axis=(1, 2))
    patches = patches - patches.mean(axis=(-2, -1), keepdims=True)
    expected = []
    for image, top, left in itertools.product(range(2), lattice(rows, patch, stride), lattice(columns, patch, stride)):
        distances = np.square(patches[image] - patches[image, top, left]).sum(axis=(-2, -1))
        near = [(y, x) for y, x in np.ndindex(distances.shape) if max(abs(y - top), abs(x - left)) <= window // 2]
        best = sorted(near, key=distances.__getitem__) + [(top, left)] * group
        expected.append([(image * rows + y) * columns + x for y, x in best[:group]])
    assert torch.cat(list(match_blocks(images, patch, window, group, stride, at_once=7))).tolist() == expected


def test_a_copy_is_found_whatever_its_mean():
    image = quantise(torch.randn(1, 40, 40, generator=torch.Generator().manual_seed(0)) * 100)
    image[0, 17:33, 5:21] = image[0, :16, :16] + 30
    assert next(match_blocks(image, 16, 39, 2, 12, at_once=1)).tolist() == [[0, 17 * 40 + 5]]


@pytest.mark.parametrize("seed", range(12))
def test_aggregating_unchanged_groups_returns_the_image(seed):
    images, patch, *sizes = random_case(seed)
    aggregation = Aggregation(images.double(), patch)
    for starts in match_blocks(images, patch, *sizes, at_once=5):
        indices = pixel_indices(starts, patch, images.shape[-1])
        aggregation.add(images.double().take(indices), indices)
    torch.testing.assert_close(aggregation.images(), images.double(), atol=1e-10, rtol=0)

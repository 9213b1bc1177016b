"""The paper's self-supervised loss. Images are (images, rows, columns) with even sides."""

from functools import cache
from itertools import combinations

import torch
from torch import Tensor
from torch.nn import functional

_DOG_SIGMAS, _DOG_RADIUS = (9.0, 10.0), 3
_PAIRS = list(combinations(range(4), 2))


def views(images: Tensor) -> Tensor:
    """(2, images, rows / 2, columns / 2): the means of each 2 x 2 block's two diagonals (Eq. 10)."""
    a, b, c, d = functional.pixel_unshuffle(images[:, None], 2).unbind(1)
    return torch.stack([b + c, a + d]) / 2


def local_shuffle(images: Tensor) -> Tensor:
    """Euclidean Local Shuffle: in each 2 x 2 block, the first pair of most similar pixels swap places (Eq. 11)."""
    blocks = functional.pixel_unshuffle(images[:, None], 2).movedim(1, -1)
    first, second = torch.tensor(_PAIRS, device=images.device).T
    orders = [[{one: other, other: one}.get(place, place) for place in range(4)] for one, other in _PAIRS]
    closest = (blocks[..., first] - blocks[..., second]).abs().argmin(dim=-1)
    shuffled = blocks.gather(-1, torch.tensor(orders, device=images.device)[closest])
    return functional.pixel_shuffle(shuffled.movedim(-1, 1), 2)[:, 0]


def reconstruction_loss(filtered_views: Tensor, filtered: Tensor) -> Tensor:
    """The filtered views agree with each other and with the views of the filtered image, and so do those (Eq. 13)."""
    of_filtered = views(filtered)
    terms = [filtered_views[:1] - filtered_views[1:], filtered_views - of_filtered, of_filtered[:1] - of_filtered[1:]]
    return torch.cat(terms).abs().mean() * (4 / 3)


def edges(images: Tensor) -> Tensor:
    """|DoG| (Eq. 15 and 16). The Gaussians are cut to 7 x 7 and normalised, as the weights of 200 to 500 assume."""
    images = images - images.mean(dim=(1, 2), keepdim=True).detach()  # the two differ so little that rounding matters
    narrow, wide = (
        _blur_matrix(images.shape[1], sigma).to(images) @ images @ _blur_matrix(images.shape[2], sigma).to(images).T
        for sigma in _DOG_SIGMAS
    )
    return (narrow - wide).abs()


def balanced_edge_weight(noise: Tensor) -> float:
    """The weight at which, on pure noise, removing all of it costs as much as leaving all of it."""
    return float(reconstruction_loss(views(noise), noise) / edges(noise).mean().clamp(min=1e-9))


@cache
def _blur_matrix(side: int, sigma: float) -> Tensor:
    distance = torch.arange(side) - torch.arange(_DOG_RADIUS, side - _DOG_RADIUS)[:, None]
    weights = torch.exp(-(distance**2) / (2 * sigma**2)) * (distance.abs() <= _DOG_RADIUS)
    return weights / weights.sum(dim=1, keepdim=True)

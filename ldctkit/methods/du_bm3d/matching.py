"""Block matching: for each reference patch, the most similar patches around it (Eq. 1).

A patch is named by the flat index of its first pixel in the batch of images.
"""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

# Matching sees whole numbers within +-255. Their sums over 16 x 16 pixels are exact in float32, in any order, so
# every device finds the same groups.
_STEP_HU, _MIDDLE_HU, _MAX_STEPS = 5.0, 200.0, 255
_BEYOND_IMAGE = 2**40


def quantise(hu: Tensor) -> Tensor:
    return ((hu - _MIDDLE_HU) * (1 / _STEP_HU)).round().clamp(-_MAX_STEPS, _MAX_STEPS)


def lattice(side: int, patch: int, stride: int) -> list[int]:
    """Where reference patches start. The last one ends at the border."""
    return [*range(0, side - patch, stride), side - patch]


def match_blocks(
    images: Tensor,
    patch: int,
    window: int,
    group: int,
    stride: int,
    at_once: int,
    within: Tensor | None = None,
    threshold_hu: float | None = None,
) -> Iterator[Tensor]:
    """Groups (references, group) for images (images, rows, columns), `at_once` references at a time.

    Each starts with its reference, unless patches are sought `within` other images. They are ordered by their mean-free
    squared distance from it, |r|^2 + |c|^2 - 2 r.c - (sum r - sum c)^2 / pixels, of which r.c is one convolution for
    all offsets. Where too few lie within `threshold_hu`, as a root mean square, the reference fills the group.
    """
    count, rows, columns = images.shape
    starts = [range(count), lattice(rows, patch, stride), lattice(columns, patch, stride)]
    references = torch.cartesian_prod(*(torch.tensor(values, device=images.device) for values in starts))
    if group == 1 and within is None:
        yield from _flat(references, rows, columns)[:, None].split(at_once)
        return
    searched, reach = images if within is None else within, window // 2
    side, border = 2 * reach + 1, (reach,) * 4
    surroundings = _windows(functional.pad(searched, border), patch + 2 * reach)
    sums = _windows(functional.pad(_box_sums(searched, patch), border), side)
    energies = _windows(functional.pad(_box_sums(searched.square(), patch), border, value=torch.inf), side)
    for some in references.split(at_once):
        where = tuple(some.T)
        own = _windows(images, patch)[where]
        products = functional.conv2d(surroundings[where][None], own[:, None], groups=len(some))[0]
        mean_part = (sums[where] - own.sum(dim=(1, 2), keepdim=True)).square_().div_(patch * patch)
        distances = energies[where].sub_(products, alpha=2).sub_(mean_part)
        if threshold_hu is not None:
            distances += own.square().sum(dim=(1, 2), keepdim=True)  # the order alone does not need this term
            distances.masked_fill_(distances > (threshold_hu / _STEP_HU * patch) ** 2, torch.inf)
        offsets = _closest(distances, group, must_hold_middle=within is None)
        yield _flat(some, rows, columns)[:, None] + (offsets // side - reach) * columns + offsets % side - reach


def _closest(distances: Tensor, count: int, must_hold_middle: bool) -> Tensor:
    """Flat offsets in each window. Devices break ties differently, so the nearer offset is made part of the key."""
    side = distances.shape[-1]
    middle = side * side // 2
    nearness = (torch.arange(side * side, device=distances.device) - middle + 0.25).abs().argsort().argsort()
    keys = distances.flatten(1).clamp(max=_BEYOND_IMAGE).round().long() * side * side + nearness
    if must_hold_middle:
        keys[:, middle] = torch.iinfo(torch.long).min
    best, offsets = keys.topk(count, largest=False)
    return torch.where(best < _BEYOND_IMAGE * side * side, offsets, middle)


def _flat(references: Tensor, rows: int, columns: int) -> Tensor:
    return (references[:, 0] * rows + references[:, 1]) * columns + references[:, 2]


def _windows(images: Tensor, side: int) -> Tensor:
    return images.unfold(1, side, 1).unfold(2, side, 1)


def _box_sums(images: Tensor, side: int) -> Tensor:
    for axis in (1, 2):
        fours = sum(images.narrow(axis, shift, images.shape[axis] - 3) for shift in range(4))
        assert isinstance(fours, Tensor)
        length = images.shape[axis] - side + 1
        images = torch.stack([fours.narrow(axis, shift, length) for shift in range(0, side, 4)]).sum(dim=0)
    return images

"""Cut patches out of images, and put them back as a weighted mean."""

import torch
from torch import Tensor

_KAISER_BETA = 2.0


def pixel_indices(starts: Tensor, patch: int, columns: int) -> Tensor:
    """(..., patch, patch) flat indices, for patches that are named by that of their first pixel."""
    steps = torch.arange(patch, device=starts.device)
    return starts[..., None, None] + (steps[:, None] * columns + steps)


class Aggregation:
    """Each pixel becomes the mean of all patches that hold it, weighted by a Kaiser window."""

    def __init__(self, like: Tensor, patch: int) -> None:
        self._shape = like.shape
        self._sums, self._weights = like.new_zeros(like.numel()), like.new_zeros(like.numel())
        taper = torch.kaiser_window(patch, periodic=False, beta=_KAISER_BETA).to(like)
        self._window = taper[:, None] * taper

    def add(self, patches: Tensor, indices: Tensor) -> None:
        self._sums = self._sums.scatter_add(0, indices.flatten(), (patches * self._window).flatten())
        self._weights.scatter_add_(0, indices.flatten(), self._window.expand(indices.shape).flatten())

    def images(self) -> Tensor:
        return (self._sums / self._weights).view(self._shape)

"""Cut patches out of images, and put them back as a weighted mean (Eq. 3)."""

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

    def add(self, patches: Tensor, indices: Tensor, counts: Tensor | None = None) -> None:
        """`counts` is false for the patches that are to be left out."""
        places, window = indices.flatten(), self._window if counts is None else self._window * counts[..., None, None]
        for total, values in ((self._sums, patches * window), (self._weights, window.expand(indices.shape))):
            if total.is_cuda:  # its scatter adds in any order, and a rerun would round differently
                total.index_put_((places,), values.flatten(), accumulate=True)
            else:
                total.scatter_add_(0, places, values.flatten())

    def images(self) -> Tensor:
        return (self._sums / self._weights).view(self._shape)

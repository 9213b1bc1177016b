"""The few operations in which one NumPy image and a batch of torch images differ.

Denoising is written once for both. On the CPU, each thread works on one array of (rows, columns). A GPU works on a
tensor of (images, rows, columns). What is one number for an image is then a tensor of (images, 1, 1).
tests/methods/test_batches.py holds the two to the same result.
"""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

Images = Any
"""One float32 or boolean array, or a batch as a tensor."""

PerImage = Any
"""A float32 scalar, or a tensor of (images, 1, 1)."""


def is_batch(images: Images) -> bool:
    return not isinstance(images, np.ndarray | np.generic | float)


def library(images: Images) -> Any:
    """numpy or torch, for the functions that they name alike."""
    return import_module("torch") if is_batch(images) else np


def beside(values: Any, images: Images) -> Any:
    """An array or a tensor, as the kind that `images` are and on their device."""
    return library(images).as_tensor(values, device=images.device) if is_batch(images) else on_host(values)


def on_host(values: Any) -> NDArray[Any]:
    return values.cpu().numpy() if is_batch(values) else values


def as_float(mask: Images) -> Images:
    return mask.float() if is_batch(mask) else mask.astype(np.float32)


def total(values: Images) -> PerImage:
    return values.sum(dim=(-2, -1), keepdim=True) if is_batch(values) else values.sum()


def anywhere(mask: Images) -> PerImage:
    return total(mask) > 0 if is_batch(mask) else mask.any()


def weighted_mean(values: Images, weights: Images) -> PerImage:
    """0 where nothing has weight."""
    return total(values * weights) / (total(weights) + np.finfo(np.float32).tiny)


def quantile(values: Images, share: float, among: Images | None = None) -> PerImage:
    """Interpolated as NumPy's, whose checks take longer than the sort. It is 1 where `among` holds no pixel."""
    if not is_batch(values):
        ordered = np.sort(values if among is None else values[among], axis=None)
        count = len(ordered)
        return np.float32(np.interp(share * (count - 1), np.arange(count), ordered) if count else 1)
    torch = library(values)
    among = torch.ones_like(values, dtype=torch.bool) if among is None else among
    ordered, count = torch.where(among, values, torch.inf).flatten(1).sort().values[..., None], total(among)
    place = share * (count - 1.0).clip(min=0)
    below, above = (ordered.gather(1, whole.long()) for whole in (place.floor(), place.ceil()))
    return torch.where(count > 0, below.lerp(above, place.frac()), 1)

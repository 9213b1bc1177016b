"""Distances between two sets of feature vectors, each (images, features) with at least two images."""

import numpy as np
from numpy.typing import NDArray

from ldctkit.metrics.statistics import Summary

Features = NDArray[np.floating]
_SUBSETS = 100
_LARGEST_SUBSET = 1000


def frechet_distance(first: Features, second: Features) -> float:
    """FID (Heusel 2017): |mean1 - mean2|² + tr(C1 + C2 - 2 (C1 C2)^½).

    With C = RᵀR, the trace of the root is the sum of the singular values of R1 R2ᵀ. That stays exact, and quick, when
    there are fewer images than features and C is singular.
    """
    first, second = first.astype(np.float64), second.astype(np.float64)
    one, two = (np.asarray(np.linalg.qr(x - x.mean(axis=0), mode="r")) / np.sqrt(len(x) - 1) for x in (first, second))
    offset = first.mean(axis=0) - second.mean(axis=0)
    return max(0.0, float(offset @ offset + (one**2).sum() + (two**2).sum() - 2 * np.linalg.norm(one @ two.T, "nuc")))


def kernel_distance(first: Features, second: Features, seed: int = 0) -> Summary:
    """KID (Bińkowski 2018): the unbiased squared MMD of the whole sets, with its SD over random halves of them."""
    first, second = first.astype(np.float64), second.astype(np.float64)
    xx, yy, xy = ((a @ b.T / a.shape[1] + 1) ** 3 for a, b in ((first, first), (second, second), (first, second)))
    size, sd = min(len(first) // 2, len(second) // 2, _LARGEST_SUBSET), None
    if size >= 2:
        random = np.random.default_rng(seed)
        draws = [
            (random.permutation(len(first))[:size], random.permutation(len(second))[:size]) for _ in range(_SUBSETS)
        ]
        sd = float(np.std([_mmd(xx[np.ix_(x, x)], yy[np.ix_(y, y)], xy[np.ix_(x, y)]) for x, y in draws], ddof=1))
    return Summary(_mmd(xx, yy, xy), len(first), sd)


def _mmd(xx: Features, yy: Features, xy: Features) -> float:
    within = sum((kernel.sum() - kernel.trace()) / (len(kernel) * (len(kernel) - 1)) for kernel in (xx, yy))
    return float(within - 2 * xy.mean())

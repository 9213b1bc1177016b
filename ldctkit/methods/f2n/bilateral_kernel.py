"""`plain_bilateral` and its gradient as fused CPU kernels. Inner loops run along a row, so that they vectorise.

Where `radii` is None, numba compiles the kernels without the branches that read it.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ldctkit.core.kernels import inlined, kernel, run_split
from ldctkit.core.stack import FloatArray

F = np.float32
_COST = 8  # of one weight, in the steps that `run_split` counts


class FusedBilateral(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, padded: Tensor, sigmas: Tensor, radii: Tensor | None) -> Tensor:
        padded, sigmas = padded.detach().contiguous(), sigmas.detach().contiguous()
        count, _, rows, columns = sigmas.shape
        filtered, totals = padded.new_empty(count, rows, columns), padded.new_empty(count, rows, columns)
        ctx.save_for_backward(padded, sigmas, filtered, totals)
        ctx.radii = None if radii is None else radii.contiguous().numpy()
        arrays = (tensor.numpy() for tensor in (padded, sigmas, filtered, totals))
        run_split(_forward, count * rows, *arrays, ctx.radii, cost=columns * _COST)
        return filtered

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        padded, sigmas = ctx.saved_tensors[:2]
        gradients = torch.zeros_like(padded), torch.zeros_like(sigmas)
        arrays = (tensor.detach().numpy() for tensor in (*ctx.saved_tensors, upstream.contiguous(), *gradients))
        run_split(_backward, len(padded), *arrays, ctx.radii, cost=padded[0].numel() * 2 * _COST)
        return *gradients, None


@inlined
def _decay(exponent: F) -> F:
    """exp(-exponent), as a series for exp(-exponent / 16) to the 16th power. The library's exp does not vectorise."""
    x = min(exponent, F(20)) * F(-1 / 16)
    value = F(1) + x * (F(1) + x * (F(1 / 2) + x * (F(1 / 6) + x * (F(1 / 24) + x * F(1 / 120)))))
    value *= value
    value *= value
    value *= value
    return value * value


@inlined
def _set_rates(rates: FloatArray, sigmas: FloatArray, image: int, row: int) -> None:
    for axis in range(3):
        line, rate = sigmas[image, axis, row], rates[axis]
        for column in range(len(line)):
            rate[column] = F(0.5) / (line[column] * line[column])


@inlined
def _in_window(x2: F, y2: F, radius_x: F, radius_y: F) -> F:
    return F((x2 <= radius_x * radius_x) & (y2 <= radius_y * radius_y))


@kernel
def _forward(
    first: int,
    last: int,
    padded: FloatArray,
    sigmas: FloatArray,
    filtered: FloatArray,
    totals: FloatArray,
    radii: FloatArray | None,
) -> None:
    _, rows, columns = filtered.shape
    radius = (padded.shape[2] - columns) // 2
    rates = np.empty((3, columns), F)
    rate_r, rate_x, rate_y = rates[0], rates[1], rates[2]
    for line in range(first, last):
        image, row = divmod(line, rows)
        _set_rates(rates, sigmas, image, row)
        centre, moved, total = padded[image, row + radius, radius:], filtered[image, row], totals[image, row]
        moved[:], total[:] = 0, 0
        reach_x = reach_y = radius
        if radii is not None:
            radii_x, radii_y = radii[image, 0, row], radii[image, 1, row]
            reach_x, reach_y = int(radii_x.max()), int(radii_y.max())
        for down in range(radius - reach_y, radius + reach_y + 1):
            for across in range(radius - reach_x, radius + reach_x + 1):
                near, y2, x2 = padded[image, row + down, across:], F((down - radius) ** 2), F((across - radius) ** 2)
                for column in range(columns):
                    step = near[column] - centre[column]
                    weight = _decay(step * step * rate_r[column] + x2 * rate_x[column] + y2 * rate_y[column])
                    if radii is not None:
                        weight *= _in_window(x2, y2, radii_x[column], radii_y[column])
                    moved[column] += weight * step
                    total[column] += weight
        for column in range(columns):
            moved[column] = centre[column] + moved[column] / total[column]


@kernel
def _backward(
    first: int,
    last: int,
    padded: FloatArray,
    sigmas: FloatArray,
    filtered: FloatArray,
    totals: FloatArray,
    upstream: FloatArray,
    by_padded: FloatArray,
    by_sigmas: FloatArray,
    radii: FloatArray | None,
) -> None:
    _, rows, columns = filtered.shape
    radius = (padded.shape[2] - columns) // 2
    rates, scratch = np.empty((3, columns), F), np.empty((4, columns), F)
    rate_r, rate_x, rate_y = rates[0], rates[1], rates[2]
    scale, shares, pulls, by_centre = scratch[0], scratch[1], scratch[2], scratch[3]
    for image in range(first, last):
        for row in range(rows):
            _set_rates(rates, sigmas, image, row)
            centre, result = padded[image, row + radius, radius:], filtered[image, row]
            by_r, by_x, by_y = by_sigmas[image, 0, row], by_sigmas[image, 1, row], by_sigmas[image, 2, row]
            for column in range(columns):
                scale[column], by_centre[column] = upstream[image, row, column] / totals[image, row, column], 0
            reach_x = reach_y = radius
            if radii is not None:
                radii_x, radii_y = radii[image, 0, row], radii[image, 1, row]
                reach_x, reach_y = int(radii_x.max()), int(radii_y.max())
            for down in range(radius - reach_y, radius + reach_y + 1):
                for across in range(radius - reach_x, radius + reach_x + 1):
                    near, by_near = padded[image, row + down, across:], by_padded[image, row + down, across:]
                    y2, x2 = F((down - radius) ** 2), F((across - radius) ** 2)
                    # Three short loops: with more arrays in one, the compiler gives up on vectorising it.
                    for column in range(columns):
                        step = near[column] - centre[column]
                        exponent = step * step * rate_r[column] + x2 * rate_x[column] + y2 * rate_y[column]
                        shares[column] = scale[column] * _decay(exponent)
                        if radii is not None:
                            shares[column] *= _in_window(x2, y2, radii_x[column], radii_y[column])
                    for column in range(columns):
                        step = near[column] - centre[column]
                        pulls[column] = shares[column] * (near[column] - result[column])
                        through_weight = F(2) * pulls[column] * step * rate_r[column]
                        by_near[column] += shares[column] - through_weight
                        by_centre[column] += through_weight
                    for column in range(columns):
                        step = near[column] - centre[column]
                        by_r[column] += pulls[column] * step * step
                        by_x[column] += pulls[column] * x2
                        by_y[column] += pulls[column] * y2
            own = by_padded[image, row + radius, radius:]
            for column in range(columns):
                own[column] += by_centre[column]
            for axis in range(3):
                sigma, by_sigma = sigmas[image, axis, row], by_sigmas[image, axis, row]
                for column in range(columns):
                    by_sigma[column] /= sigma[column] * sigma[column] * sigma[column]

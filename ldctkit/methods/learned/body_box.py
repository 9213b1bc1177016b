"""Spend a network on the body alone. The air and the table around it get a plain filter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from types import EllipsisType

import numpy as np

from ldctkit.core.stack import AIR_HU, BoolArray, FloatArray
from ldctkit.physics.filters import UNCHANGED, Taps, filtered, gaussian, gaussian_taps, local_maximum, reduced, resized
from ldctkit.physics.images import Images, as_float, is_batch, on_host, total

_ABOVE_AIR_HU, _ABOVE_AIR_SDS = (60.0, 300.0), 6.0
_DENSE_HU = -850.0  # the foam of a table or a mattress is lighter
_CELL_MM, _FILLED_SHARE = 2.8, 0.8  # the shell of a table does not fill three by three cells
_WHOLE_BODY_MM = 260.0  # a smaller field of view may end within a lung
_THICK_SHARE = 0.6  # of all attenuation; a lung on its own has less in thick parts
_MASKED_SHARE = 0.3  # the corners around a round field of view are 0.21
_FADING_PX = 8
_STEP_PX = 16  # torch prepares its convolutions anew for each size
_BLUR_PX, _REMOVED_SHARE = 1.7, 0.85  # they leave about as much noise as the networks do
_VARIANCES = (3.0, 0.35)  # what passes for noise across and down, in that of the noise; a table runs across


@dataclass(frozen=True)
class Box:
    images: slice | EllipsisType
    """Those of a batch that have this box."""
    rows: slice
    columns: slice

    def of(self, images: Images) -> Images:
        return images[self.images, self.rows, self.columns]

    def weights(self, shape: tuple[int, ...]) -> FloatArray:
        """1 within, and falling to 0 at those sides that are not the image's own, so that no seam shows."""
        return np.outer(_fading(self.rows, shape[-2]), _fading(self.columns, shape[-1]))


def body_boxes(hu: Images, padding: Images, sigma_hu: Images, pixel_mm: float) -> Iterator[Box]:
    """An image that is empty has no box."""
    cell_px = max(1, round(_CELL_MM / pixel_mm))
    filled = reduced(as_float((hu > _DENSE_HU) & ~padding), cell_px)
    is_thick = local_maximum(1 - filled) < 1 - _FILLED_SHARE
    spans = _spans(is_thick, hu.shape, 2 * cell_px)
    if not (is_whole := _shows_whole_body(hu, padding, is_thick, cell_px, pixel_mm)).all():
        above_air = _spans(hu > (sigma_hu * _ABOVE_AIR_SDS).clip(*_ABOVE_AIR_HU) + AIR_HU, hu.shape, 2 * cell_px)
        spans = [spans[number] if whole else above_air[number] for number, whole in enumerate(is_whole)]
    for (its_rows, its_columns), alike in groupby(range(len(spans)), spans.__getitem__):
        first, *rest = alike
        if its_rows and its_columns:
            yield Box(slice(first, first + 1 + len(rest)) if is_batch(hu) else ..., its_rows, its_columns)


def removed_around_body(hu: Images, sigma_hu: Images) -> Images:
    """A blur across and then down. Each gives way to an edge that it meets, so the table is smoothed along itself."""
    variance = reduced(sigma_hu, 2) ** 2
    across = _noise_in(filtered(hu, UNCHANGED, _high_pass()), variance * _VARIANCES[0])
    down = _noise_in(filtered(hu - across, _high_pass(), UNCHANGED), variance * _VARIANCES[1])
    return (across + down) * _REMOVED_SHARE


@cache
def _high_pass() -> Taps:
    """What a blur takes away, taken twice over, so that little of a gentle slope or bend is in it."""
    once = -np.array(gaussian_taps(_BLUR_PX))
    once[len(once) // 2] += 1
    return tuple(np.convolve(once, once).tolist())


def _noise_in(detail: Images, variance: Images) -> Images:
    """All of it where it is no stronger than noise, and less the stronger it is (Lee 1980)."""
    energy = gaussian(reduced(detail**2, 2), 1.0)
    return detail * resized((variance / (energy + 1e-6)).clip(max=1), detail.shape)


def _shows_whole_body(hu: Images, padding: Images, is_thick: Images, cell_px: int, pixel_mm: float) -> BoolArray:
    """For each image. Only then does a chest wall enclose the lungs, which are as light and thin as a table."""
    rows, columns = hu.shape[-2:]
    attenuation = reduced(hu, cell_px) - AIR_HU
    is_solid = total(attenuation * is_thick) > _THICK_SHARE * total(attenuation)
    is_unmasked = total(padding) < _MASKED_SHARE * rows * columns
    return np.ravel(on_host(is_solid & is_unmasked)) & (min(rows, columns) * pixel_mm >= _WHOLE_BODY_MM)


def _spans(is_body: Images, shape: Sequence[int], reach_px: int) -> list[tuple[slice | None, slice | None]]:
    """The rows and the columns, for each image."""
    down, across = (np.atleast_2d(on_host(is_body.any(axis))) for axis in (-1, -2))
    rows, columns = shape[-2:]
    return [(_span(a, rows, reach_px), _span(b, columns, reach_px)) for a, b in zip(down, across, strict=True)]


def _span(is_body: np.ndarray, side: int, reach_px: int) -> slice | None:
    """The lines of the image that hold the body and a margin. `is_body` may lie on a coarser grid."""
    if not len(cells := np.flatnonzero(is_body)):
        return None
    scale, margin = side / len(is_body), reach_px + _FADING_PX
    start, stop = int(cells[0] * scale) - margin, int((cells[-1] + 1) * scale) + margin
    return slice(max(0, start // _STEP_PX * _STEP_PX), min(side, -(-stop // _STEP_PX) * _STEP_PX))


def _fading(lines: slice, side: int) -> FloatArray:
    places = np.arange(lines.start, lines.stop, dtype=np.float32)
    weights = np.ones_like(places)
    if lines.start > 0:
        weights = weights.clip(max=(places - lines.start) / _FADING_PX)
    if lines.stop < side:
        weights = weights.clip(max=(lines.stop - 1 - places) / _FADING_PX)
    return weights

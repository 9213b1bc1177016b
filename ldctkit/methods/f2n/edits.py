"""What a user changes in the filter's widths: everywhere, or in regions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from ldctkit.core.stack import BoolArray, FloatArray
from ldctkit.methods.f2n import MIN_CAP

MIN_SCALE, MAX_SCALE = 0.01, 10.0
Z_AXIS = 3
MAX_REGIONS, MAX_POINTS = 200, 2000
_FINITE_WIDTHS = 1e-4, 1e4  # past them the filter acts no differently, and their squares would leave float32

Outline = tuple[tuple[float, float], ...]
"""A polygon's corners as (column, row), counted in pixels from the image's corner."""


@dataclass(frozen=True)
class Adjustment:
    """For σ_r, σ_x and σ_y in all stages, and for σ_z, the width of the averaging with neighbouring slices."""

    scale: tuple[float, float, float, float] = (1.0, 1.0, 1.0, 1.0)
    cap: tuple[float | None, float | None, float | None, float | None] = (None, None, None, None)
    """In HU, and then in mm."""

    def __post_init__(self) -> None:
        if not all(MIN_SCALE <= scale <= MAX_SCALE for scale in self.scale):
            raise ValueError(f"a scale must be from {MIN_SCALE:g} to {MAX_SCALE:g}")
        if self.scale[Z_AXIS] > 1:
            raise ValueError("the width along z can only be narrowed")
        if not all(cap is None or MIN_CAP <= cap < math.inf for cap in self.cap):
            raise ValueError(f"a cap must be at least {MIN_CAP:g}")

    def __bool__(self) -> bool:
        return self != Adjustment()


@dataclass(frozen=True)
class Region:
    stack: int
    first: int
    last: int
    """Planes, as `Geometry.planes` counts them. A region holds at every time point, so that time curves stay whole."""
    outline: Outline
    adjustment: Adjustment

    def __post_init__(self) -> None:
        if self.stack < 0 or not 0 <= self.first <= self.last:
            raise ValueError("a region's slices must run from first to last")
        if not 3 <= len(self.outline) <= MAX_POINTS or not (np.abs(self.outline) < 1e6).all():
            raise ValueError(f"an outline must have 3 to {MAX_POINTS} points near the image")


Change = tuple[Adjustment, Outline | None]
"""With no outline, it holds for the whole slice."""


@dataclass(frozen=True)
class Edits:
    everywhere: Adjustment = field(default_factory=Adjustment)
    regions: tuple[Region, ...] = ()

    def __post_init__(self) -> None:
        if len(self.regions) > MAX_REGIONS:
            raise ValueError(f"there may be at most {MAX_REGIONS} regions")

    def __bool__(self) -> bool:
        return bool(self.everywhere) or any(region.adjustment for region in self.regions)

    def change_blur(self) -> bool:
        """Whether any of them scales or caps σ_x or σ_y."""
        adjustments = [self.everywhere, *(region.adjustment for region in self.regions)]
        return any(one.scale[1:Z_AXIS] != (1, 1) or any(one.cap[1:Z_AXIS]) for one in adjustments)

    def extent(self) -> str:
        regions = sum(bool(region.adjustment) for region in self.regions)
        places = ["everywhere"] if self.everywhere else []
        if regions:
            places.append("in 1 region" if regions == 1 else f"in {regions} regions")
        return " and ".join(places)

    def capped(self, caps: Sequence[float | None]) -> "Edits":
        r, x, y, z = (min(filter(None, pair), default=None) for pair in zip(self.everywhere.cap, caps, strict=True))
        return Edits(Adjustment(self.everywhere.scale, (r, x, y, z)), self.regions)

    def at(self, stack: int, plane: int) -> list[Change]:
        here = [region for region in self.regions if region.stack == stack and region.first <= plane <= region.last]
        changes: list[Change] = [(self.everywhere, None), *((region.adjustment, region.outline) for region in here)]
        return [change for change in changes if change[0]]


def changed_widths(widths: FloatArray, units: FloatArray, changes: Sequence[Change]) -> FloatArray:
    """Of (stages, 3, rows, columns), which `units` turns into HU and mm. Caps come last, so that each one holds."""
    widths = widths.copy()
    places = [True if outline is None else inside(outline, widths.shape[-2:]) for _, outline in changes]
    for axis, (values, unit) in enumerate(zip(widths.swapaxes(0, 1), units, strict=True)):
        for (adjustment, _), where in zip(changes, places, strict=True):
            if (scale := adjustment.scale[axis]) != 1:
                np.copyto(values, (values * np.float32(scale)).clip(*_FINITE_WIDTHS), where=where)
        for (adjustment, _), where in zip(changes, places, strict=True):
            if cap := adjustment.cap[axis]:
                rounded_down = np.nextafter(np.float32(min(cap / float(unit), _FINITE_WIDTHS[1])), np.float32(0))
                np.minimum(values, rounded_down, out=values, where=where)
    return widths


def neighbour_share(z_width_mm: FloatArray, range_scale: FloatArray, changes: Sequence[Change]) -> FloatArray:
    """The part of the averaging with neighbours that stays. Its width goes with the square root of that.

    A narrower σ_r forbids averaging over differences, so it holds for other slices as for other pixels.
    """
    share = np.square(np.minimum(range_scale, 1))
    places = [True if outline is None else inside(outline, z_width_mm.shape) for _, outline in changes]
    for (adjustment, _), where in zip(changes, places, strict=True):
        np.multiply(share, adjustment.scale[Z_AXIS] ** 2, out=share, where=where)
    for (adjustment, _), where in zip(changes, places, strict=True):
        if cap_mm := adjustment.cap[Z_AXIS]:
            np.minimum(share, np.square(0.9999 * cap_mm / np.maximum(z_width_mm, 1e-6)), out=share, where=where)
    return share


@lru_cache(maxsize=32)
def inside(outline: Outline, shape: tuple[int, int]) -> BoolArray:
    """The pixels whose centres the outline winds around. Drawing libraries would add those that it only touches."""
    (x, y), (next_x, next_y) = np.transpose(outline), np.roll(outline, -1, axis=0).T
    centres = np.arange(shape[0])[:, None] + 0.5
    rows, edges = np.nonzero((y <= centres) != (next_y <= centres))
    across, down = (next_x - x)[edges], (next_y - y)[edges]
    crossings = x[edges] + (rows + 0.5 - y[edges]) * across / down
    turns = np.zeros((shape[0], shape[1] + 1), np.int16)
    np.add.at(turns, (rows, np.ceil(crossings - 0.5).clip(0, shape[1]).astype(int)), np.sign(down).astype(np.int16))
    return turns.cumsum(axis=1, dtype=np.int16)[:, :-1] != 0

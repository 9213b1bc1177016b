"""Round regions of interest, as a user gives them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.errors import UsageError
from ldctkit.core.geometry import Geometry
from ldctkit.core.stack import BoolArray
from ldctkit.evaluation.cases import Case

_NUMBER = r"\s*([0-9]{1,6}(?:\.[0-9]*)?)\s*"
_SYNTAX = re.compile(rf"{_NUMBER},{_NUMBER},{_NUMBER}(?:@\s*([0-9]{{1,6}})(?:-([0-9]{{1,6}}))?\s*)?")
_MIN_RADIUS_PX = 1.5


@dataclass(frozen=True)
class Roi:
    x_px: float
    """The column, from 0 at the left."""
    y_px: float
    radius_px: float
    slices: tuple[int, int] | None = None
    """The first and last, from 1 at the lowest position; None for all."""

    @classmethod
    def parse(cls, text: str, cases: Sequence[Case] = ()) -> "Roi":
        """Refuses a region that does not lie within each of the cases."""
        match = _SYNTAX.fullmatch(text)
        if not match:
            raise UsageError(f"a region is X,Y,RADIUS in pixels, with @SLICE or @FIRST-LAST if wanted; not {text!r}")
        x, y, radius, first, last = match.groups()
        if float(radius) < _MIN_RADIUS_PX:
            raise UsageError(f"the radius of region {text} must be at least {_MIN_RADIUS_PX} pixels")
        roi = cls(float(x), float(y), float(radius), (int(first), int(last or first)) if first else None)
        for case in cases:
            roi.check(case.geometry)
        return roi

    def __str__(self) -> str:
        slices = "@" + "-".join(map(str, dict.fromkeys(self.slices))) if self.slices else ""
        return f"{self.x_px:g},{self.y_px:g},{self.radius_px:g}{slices}"

    def check(self, geometry: Geometry) -> None:
        rows, columns = geometry.shape
        if min(self.x_px, self.y_px, columns - 1 - self.x_px, rows - 1 - self.y_px) < self.radius_px:
            raise UsageError(f"region {self} reaches outside the image, which is {columns} pixels wide and {rows} high")
        count = len(geometry.planes_mm)
        if self.slices and not 1 <= self.slices[0] <= self.slices[1] <= count:
            raise UsageError(f"the slices of region {self} must run upwards, from 1 to at most {count}")

    def offsets_px(self, shape: tuple[int, int]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        rows, columns = np.indices(shape, np.float64)
        return columns - self.x_px, rows - self.y_px

    def mask(self, shape: tuple[int, int]) -> BoolArray:
        return np.hypot(*self.offsets_px(shape)) <= self.radius_px

    def covers(self, geometry: Geometry) -> BoolArray:
        """Which images of a stack the region lies in."""
        numbers = geometry.planes + 1
        first, last = self.slices or (1, numbers.max())
        return (numbers >= first) & (numbers <= last)

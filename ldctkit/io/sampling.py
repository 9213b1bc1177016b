"""How a stack samples z: its step, and the gaps and tilt that a reader should know of."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

import numpy as np

from ldctkit.core.geometry import SAME_POSITION_MM, Geometry


@dataclass(frozen=True)
class Sampling:
    positions: int
    step_mm: float | None
    """The usual distance between planes; None for a single one."""
    steps_mm: tuple[float, ...]
    """Every distinct distance."""
    gaps: int
    """Steps of at least one and a half times the usual between slices of that thickness."""
    tilt_degrees: float
    """Between the slice normal and the line on which the slices lie."""


def sampling_of(geometry: Geometry) -> Sampling:
    planes = [geometry.slices[index] for index in geometry.grid.max(axis=0)]
    if len(planes) < 2:
        return Sampling(len(planes), None, (), 0, 0.0)
    steps = np.diff([info.position_mm for info in planes])
    usual = median_low(steps.tolist())
    distinct: list[float] = []
    for step in np.sort(steps).tolist():
        if not distinct or step - distinct[-1] > max(2 * SAME_POSITION_MM, 0.02 * usual):  # positions are rounded
            distinct.append(step)
    by_thickness: dict[tuple[float | None, float | None], list[float]] = {}
    for (first, second), step in zip(pairwise(planes), steps.tolist(), strict=True):
        by_thickness.setdefault((first.thickness_mm, second.thickness_mm), []).append(step)
    travel = np.subtract(planes[-1].origin_mm, planes[0].origin_mm)
    tilt = np.degrees(np.arctan2(np.linalg.norm(np.cross(travel, geometry.normal)), abs(travel @ geometry.normal)))
    return Sampling(
        positions=len(planes),
        step_mm=round(usual, 3),
        steps_mm=tuple(round(step, 3) for step in distinct),
        gaps=sum(step >= 1.5 * median_low(alike) for alike in by_thickness.values() for step in alike),
        tilt_degrees=round(float(tilt), 1),
    )

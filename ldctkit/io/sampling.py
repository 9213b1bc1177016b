"""How a stack samples z: its step, and the gaps and tilt that a reader should know of."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

import numpy as np

from ldctkit.core.geometry import GAP, SAME_POSITION_MM, Geometry


@dataclass(frozen=True)
class Sampling:
    positions: int
    step_mm: float | None
    """The usual distance between planes; None for a single one."""
    steps_mm: tuple[float, ...]
    """Every distinct distance."""
    gaps: int
    """Steps of at least one and a half times the usual between slices of that thickness."""
    gaps_mm: tuple[tuple[float, float], ...]
    """The positions on either side of each."""
    tilt_degrees: float
    """Between the slice normal and the line on which the slices lie."""


def gap_notes(geometry: Geometry) -> list[str]:
    """For the summary of a run."""
    notes = []
    if gaps := sampling_of(geometry).gaps_mm:
        where = ", ".join(f"{start:g} and {end:g} mm" for start, end in gaps[:3]) + (", and more" if gaps[3:] else "")
        notes.append(f"{len(gaps)} {'gaps' if gaps[1:] else 'gap'} in its slices, between {where}")
    if missing := np.count_nonzero(geometry.grid == GAP):
        time_points, positions = geometry.grid.shape
        notes.append(
            f"a gap in time: it lacks {missing} of the images of {time_points} time points at {positions} positions"
        )
    return notes


def sampling_of(geometry: Geometry) -> Sampling:
    planes = [geometry.slices[index] for index in geometry.grid.max(axis=0)]
    if len(planes) < 2 or not geometry.positions_known:
        return Sampling(len(planes), None, (), 0, (), 0.0)
    steps = np.diff([info.position_mm for info in planes])
    usual = median_low(steps.tolist())
    distinct: list[float] = []
    for step in np.sort(steps).tolist():
        if not distinct or step - distinct[-1] > max(2 * SAME_POSITION_MM, 0.02 * usual):  # positions are rounded
            distinct.append(step)
    by_thickness: dict[tuple[float | None, float | None], list[float]] = {}
    for (first, second), step in zip(pairwise(planes), steps.tolist(), strict=True):
        by_thickness.setdefault((first.thickness_mm, second.thickness_mm), []).append(step)
    usual_between = {thicknesses: median_low(alike) for thicknesses, alike in by_thickness.items()}
    gaps_mm = tuple(
        (round(first.position_mm, 2), round(second.position_mm, 2))
        for first, second in pairwise(planes)
        if second.position_mm - first.position_mm >= 1.5 * usual_between[first.thickness_mm, second.thickness_mm]
    )
    travel = np.subtract(planes[-1].origin_mm, planes[0].origin_mm)
    tilt = np.degrees(np.arctan2(np.linalg.norm(np.cross(travel, geometry.normal)), abs(travel @ geometry.normal)))
    return Sampling(
        positions=len(planes),
        step_mm=round(usual, 3),
        steps_mm=tuple(round(step, 3) for step in distinct),
        gaps=len(gaps_mm),
        gaps_mm=gaps_mm,
        tilt_degrees=round(float(tilt), 1),
    )

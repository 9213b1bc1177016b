"""What the page is told of a session. It never learns who the patient is."""

from dataclasses import asdict
from typing import Any

import numpy as np
from matplotlib import colormaps

from ldctkit.core.geometry import Vector
from ldctkit.methods.f2n import MIN_CAP
from ldctkit.methods.f2n.edits import MAX_POINTS, MAX_REGIONS, Edits
from ldctkit.tuning.colours import AXES, COLOUR_MAPS, UNITS, colour_range
from ldctkit.tuning.session import Session


def describe(session: Session) -> dict[str, Any]:
    return {
        "description": session.series.description.encode(errors="replace").decode(),
        "stacks": [_stack(session, number) for number in range(len(session.stacks))],
        "axes": [
            {"name": name, "unit": unit, "colours": colormaps[colours](np.arange(256), bytes=True)[:, :3].tolist()}
            for name, unit, colours in zip(AXES, UNITS, COLOUR_MAPS, strict=True)
        ],
        "limits": {"cap": MIN_CAP, "regions": MAX_REGIONS, "points": MAX_POINTS},
        "edits": asdict(session.edits),
        "saved": None if session.saved is None else asdict(session.saved),
    }


def _stack(session: Session, number: int) -> dict[str, Any]:
    geometry = session.stacks[number].geometry
    planes = geometry.planes.tolist()
    middle = session.frame(number, (max(planes) + 1) // 2, Edits())
    return {
        "shape": geometry.shape,
        "spacing_mm": geometry.spacing_mm,
        "sides": [_sides(geometry.row_direction), _sides(geometry.column_direction)],
        "planes": max(planes) + 1,
        "times": geometry.time_points,
        "slices": [
            {"plane": plane, "time": info.time_index, "position_mm": info.position_mm}
            for plane, info in zip(planes, geometry.slices, strict=True)
        ],
        "colour_ranges": [[colour_range(one, middle.before, middle.padding) for one in stage] for stage in middle.maps],
    }


def _sides(direction: Vector) -> str:
    """The sides of the patient from which and to which it runs."""
    axis = int(np.abs(direction).argmax())
    return ("RL", "AP", "FH")[axis][:: 1 if direction[axis] > 0 else -1]

"""What the page can ask for. It never learns who the patient is."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from matplotlib import colormaps
from pydantic import TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ldctkit.batch.map_figure import MapName, colour_range
from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.geometry import Vector
from ldctkit.io.series import one_line
from ldctkit.methods.f2n import MIN_CAP
from ldctkit.methods.f2n.edits import MAX_POINTS, MAX_REGIONS, Edits, inside
from ldctkit.tuning.session import TuningSession

T = TypeVar("T")


@dataclass(frozen=True)
class _FrameRequest:
    stack: int
    index: int
    edits: Edits
    map: tuple[int, int] | None = None
    """Its stage and axis."""
    selected: int | None = None
    """The region whose widths are wanted."""


def build_app(session: TuningSession, stop: Callable[[], None]) -> Starlette:
    def frame(asked: _FrameRequest) -> Response:
        """The slice before and after, and the map, as float32. A header holds the least and most of each width."""
        shown = session.frame(asked.stack, asked.index, asked.edits)
        try:
            images = [shown.before, shown.after, *([shown.maps[asked.map]] if asked.map else [])]
            region = None if asked.selected is None else asked.edits.regions[asked.selected]
        except IndexError as error:
            raise UsageError("there is no such map or region") from error
        session.edits = asked.edits
        where = inside(region.outline, shown.padding.shape) if region else ~shown.padding
        widths = [values[where] for values in shown.maps.reshape(-1, *where.shape)] if where.any() else []
        spans = [[float(values.min()), float(values.max())] for values in widths]
        return Response(np.array(images, "<f4").tobytes(), headers={"X-Widths": json.dumps(spans)})

    def quit_now(request: Request) -> Response:
        stop()
        return Response()

    routes = [
        Route("/api/session", lambda request: JSONResponse(describe(session))),
        Route("/api/progress", lambda request: JSONResponse(session.saved_share)),
        Route("/api/quit", quit_now, methods=["POST"]),
        _posted("/api/frame", _FrameRequest, frame),
        _posted("/api/recipe", Edits, lambda edits: Response(session.recipe(edits))),
        _posted("/api/save", Edits, lambda edits: JSONResponse({"slices": session.save(edits).slices})),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True)),
    ]
    return Starlette(routes=routes, exception_handlers=dict.fromkeys((LdctkitError, OSError), _refusal))


def _posted(path: str, kind: type[T], answer: Callable[[T], Response]) -> Route:
    adapter = TypeAdapter(kind)

    async def endpoint(request: Request) -> Response:
        try:
            value = adapter.validate_json(await request.body())
        except ValidationError as error:
            raise UsageError(error.errors()[0]["msg"]) from error
        return await run_in_threadpool(answer, value)

    return Route(path, endpoint, methods=["POST"])


def _refusal(request: Request, error: Exception) -> Response:
    return PlainTextResponse(one_line(error).encode(errors="replace"), 400 if isinstance(error, UsageError) else 500)


def describe(session: TuningSession) -> dict[str, Any]:
    return {
        "description": session.series.description.encode(errors="replace").decode(),
        "stacks": [_stack(session, number) for number in range(len(session.stacks))],
        "axes": [
            {"name": name, "unit": unit, "colours": _colours(MapName(None, name, unit))}
            for name, unit in (("r", "HU"), ("x", "mm"), ("y", "mm"))
        ],
        "limits": {"cap": MIN_CAP, "regions": MAX_REGIONS, "points": MAX_POINTS},
        "edits": asdict(session.edits),
        "saved": None if session.saved is None else asdict(session.saved),
    }


def _stack(session: TuningSession, number: int) -> dict[str, Any]:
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
        "colour_ranges": [[colour_range(one, middle.before) for one in stage] for stage in middle.maps],
    }


def _colours(name: MapName) -> list[list[int]]:
    return colormaps[name.colour_map](np.arange(256), bytes=True)[:, :3].tolist()


def _sides(direction: Vector) -> str:
    """The sides of the patient from which and to which it runs."""
    axis = int(np.abs(direction).argmax())
    return ("RL", "AP", "FH")[axis][:: 1 if direction[axis] > 0 else -1]

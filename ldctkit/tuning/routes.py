"""What the page can ask for."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.io.series import one_line
from ldctkit.methods.f2n.edits import Edits, inside
from ldctkit.tuning.description import describe
from ldctkit.tuning.session import Session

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


def build_app(session: Session, stop: Callable[[], None]) -> Starlette:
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

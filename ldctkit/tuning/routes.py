"""What the page of `ldctkit tune` can ask for."""

import json
import threading
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ldctkit.batch.map_figure import MapName
from ldctkit.core.errors import UsageError
from ldctkit.methods.f2n import MIN_CAP
from ldctkit.methods.f2n.edits import MAX_POINTS, MAX_REGIONS, Edits, inside
from ldctkit.tuning.session import TuningSession
from ldctkit.web.scene import Scene, middle_index
from ldctkit.web.server import posted

PAGE = Path(__file__).with_name("page")

# In the order of `Adjustment.scale` and `Adjustment.cap`.
_AXES = (
    {"name": "r", "unit": "HU", "meaning": "range", "max_scale": 8},
    {"name": "x", "unit": "mm", "meaning": "across", "max_scale": 8},
    {"name": "y", "unit": "mm", "meaning": "down", "max_scale": 8},
    {"name": "z", "unit": "mm", "meaning": "between slices", "max_scale": 1},
)


@dataclass(frozen=True)
class _SliceRequest:
    stack: int
    index: int
    edits: Edits
    map: str | None = None
    selected: int | None = None
    """The region whose widths are wanted."""


@dataclass(frozen=True)
class _Change:
    revision: int
    """That of the edits which the tab has changed."""
    edits: Edits


def tune_routes(session: TuningSession) -> list[Route]:
    shared = _SharedEdits(session)
    return [
        Route("/api/session", lambda request: JSONResponse(describe(session) | shared.state())),
        Route("/api/edits", lambda request: JSONResponse(shared.state())),
        posted("/api/edits", _Change, lambda change: JSONResponse(shared.change(change))),
        posted("/api/slice", _SliceRequest, lambda asked: _slice(session, asked)),
        posted("/api/recipe", Edits, lambda edits: Response(session.recipe(edits))),
        posted("/api/save", Edits, lambda edits: JSONResponse({"slices": session.save(edits).slices})),
    ]


class _SharedEdits:
    """All tabs show the same edits. One that has not seen the latest cannot replace them."""

    def __init__(self, session: TuningSession) -> None:
        self._session, self._revision, self._lock = session, 0, threading.RLock()

    def state(self) -> dict[str, Any]:
        with self._lock:
            session = self._session
            saved = None if session.saved is None else asdict(session.saved)
            return {
                "revision": self._revision,
                "edits": asdict(session.edits),
                "saved": saved,
                "saving": session.saving,
            }

    def change(self, change: _Change) -> dict[str, Any]:
        with self._lock:
            accepted = change.revision == self._revision
            if accepted:
                self._session.edits, self._revision = change.edits, self._revision + 1
            return self.state() | {"accepted": accepted}


def describe(session: TuningSession) -> dict[str, Any]:
    """The page is told where IN and OUT are, and no name or ID from the headers."""
    source, out = (str(Path(path).absolute()) for path in (session.source, session.out))
    texts = {"description": session.series.description, "source": source, "out": out}
    maps = []
    for key in session.frame(0, middle_index(session.stacks[0].geometry), Edits()).maps:
        name = MapName.parse(key)
        colours = colormaps[name.colour_map](np.arange(256), bytes=True)[:, :3].tolist()
        maps.append({"key": key, "axis": name.quantity[-1], "stage": name.stage, "unit": name.unit, "colours": colours})
    return {
        **{name: text.encode(errors="replace").decode() for name, text in texts.items()},
        "scenes": [Scene({"Before": stack, "After": stack}).describe() for stack in session.stacks],
        "axes": _AXES,
        "maps": maps,
        "limits": {"cap": MIN_CAP, "regions": MAX_REGIONS, "points": MAX_POINTS},
    }


def _slice(session: TuningSession, asked: _SliceRequest) -> Response:
    """Before, after and the map, as float32 with NaN for padding. A header holds each map's min and max."""
    tuned = session.frame(asked.stack, asked.index, asked.edits)
    try:
        images = [tuned.before, tuned.after, *([tuned.maps[asked.map]] if asked.map else [])]
        region = None if asked.selected is None else asked.edits.regions[asked.selected]
    except LookupError as error:
        raise UsageError("there is no such map or region") from error
    where = ~tuned.padding & (inside(region.outline, tuned.padding.shape) if region else True)
    spans = {}
    for key, values in tuned.maps.items():
        if (widths := values[where]).size:
            spans[key] = float(widths.min()), float(widths.max())
    body = np.where(tuned.padding, np.nan, images).astype("<f4").tobytes()
    return Response(body, headers={"X-Widths": json.dumps(spans)})

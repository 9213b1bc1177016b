"""What the page of `ldctkit view` can ask for."""

from collections.abc import Sequence
from pathlib import Path

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ldctkit.core.errors import UsageError
from ldctkit.core.stack import Stack
from ldctkit.web.frames import Frames
from ldctkit.web.scene import Scene
from ldctkit.web.view.scenes import TitledScene

PAGE = Path(__file__).with_name("page")


def view_routes(scenes: Sequence[TitledScene]) -> list[Route]:
    frames = Frames()

    def scene_in(request: Request) -> Scene:
        if request.path_params["scene"] >= len(scenes):
            raise UsageError("there is no such series")
        return scenes[request.path_params["scene"]].scene

    def stack_in(request: Request) -> Stack:
        stacks = list(scene_in(request).scans.values())
        if request.path_params["scan"] >= len(stacks):
            raise UsageError("there is no such scan")
        return stacks[request.path_params["scan"]]

    def describe(request: Request) -> Response:
        scene = scene_in(request)
        return JSONResponse(scene.describe(reformats=Frames.fit_in_memory(list(scene.scans.values()))))

    def slice_of(request: Request) -> Response:
        return Response(bytes(frames.slice(stack_in(request), request.path_params["index"])))

    def cut_of(request: Request) -> Response:
        time, kind, line = (request.path_params[name] for name in ("time", "kind", "line"))
        return Response(bytes(frames.cut(stack_in(request), time, kind == "row", line)))

    return [
        Route("/api/scenes", lambda request: JSONResponse([scene.title for scene in scenes])),
        Route("/api/scenes/{scene:int}", describe),
        Route("/api/scenes/{scene:int}/{scan:int}/{index:int}", slice_of),
        Route("/api/scenes/{scene:int}/{scan:int}/{time:int}/{kind}/{line:int}", cut_of),
    ]

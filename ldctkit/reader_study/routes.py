"""What a reader's page can ask for. It knows a reading only by its place in that reader's own order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.stack import Stack
from ldctkit.metrics.windows import Window
from ldctkit.reader_study.readers import COMMENT, MAX_COMMENT_LETTERS, Field, Reader, Reading
from ldctkit.reader_study.study import Study
from ldctkit.web.frames import Frame
from ldctkit.web.scene import Scene
from ldctkit.web.server import posted

PAGE = Path(__file__).with_name("page")
_MAX_HU = 2**15 - 1


@dataclass(frozen=True)
class _Answer:
    name: str
    reading: int
    field: Field
    value: int | str
    before: int | str | None
    """The answer that the tab showed until now."""


def study_routes(
    folder: Path, study: Study, scans: Sequence[Sequence[Stack]], warn: Callable[[str], None]
) -> list[Route]:
    """Errors name files, so they go to `warn`, and the reader is only told to ask for help."""
    orders: dict[str, list[Reading]] = {}
    lock = FileLock(folder / ".lock")  # against other threads and other servers

    def blinded(answer: Callable[[Any], Response]) -> Callable[[Any], Response]:
        def endpoint(asked: Any) -> Response:
            try:
                return answer(asked)
            except UsageError:
                raise
            except (LdctkitError, OSError) as error:
                warn(str(error))
                raise LdctkitError(
                    "A file of the study has changed, or cannot be used. Your earlier answers are safe. "
                    "Please tell whoever runs the study: the terminal says more."
                ) from error

        return endpoint

    def state_of(reader: Reader, **more: Any) -> Response:
        orders[reader.path.stem] = reader.order
        fields = [*range(len(study.questions)), COMMENT]
        answers = [
            {field: reader.answers.get((place, field)) for field in fields} for place in range(len(reader.order))
        ]
        about = {"design": study.design, "questions": study.questions, "max_comment": MAX_COMMENT_LETTERS}
        return JSONResponse({"name": reader.name, "key": reader.path.stem, "answers": answers, **about, **more})

    def sign_in(name: str) -> Response:
        with lock:
            return state_of(Reader.sign_in(folder, study, name))

    def take(given: _Answer) -> Response:
        """A tab that has not seen the latest answer cannot replace it."""
        with lock:
            reader = Reader.sign_in(folder, study, given.name)
            accepted = reader.answers.get((given.reading, given.field)) in (given.before, given.value)
            if accepted:
                reader.answer(study, given.reading, given.field, given.value)
            return state_of(reader, accepted=accepted)

    def reading_in(request: Request) -> Reading:
        try:
            return orders[request.path_params["key"]][request.path_params["place"]]
        except LookupError as error:
            raise UsageError("There is no such reading. Reload the page.") from error

    def describe(request: Request) -> Response:
        """The same for every arm of a case, and with none of the headers' numbers that could find the patient."""
        reading = reading_in(request)
        stack, window = scans[reading.case][0], Window(*study.cases[reading.case].window_hu)
        labels = ["Image 1", "Image 2"] if study.design == "choice" else [""]
        return JSONResponse(Scene(dict.fromkeys(labels, stack), window=window).describe_blinded())

    def slice_of(request: Request) -> Response:
        """In whole HU and without a mask of padding, whatever the arm's format."""
        reading, side, index = reading_in(request), request.path_params["side"], request.path_params["index"]
        if side >= len(reading.arms) or index >= len(scans[reading.case][0]):
            raise UsageError("There is no such image.")
        hu = scans[reading.case][reading.arms[side]].read([index]).hu[0]
        return Response(bytes(Frame.of(np.rint(hu).clip(-_MAX_HU, _MAX_HU))))

    return [
        posted("/api/reader", str, blinded(sign_in)),
        posted("/api/answer", _Answer, blinded(take)),
        Route("/api/readings/{key}/{place:int}", blinded(describe)),
        Route("/api/readings/{key}/{place:int}/{side:int}/{index:int}", blinded(slice_of)),
    ]

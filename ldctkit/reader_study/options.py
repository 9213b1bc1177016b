"""What a user can ask of a new study."""

from dataclasses import dataclass
from typing import Literal

from ldctkit.core.errors import UsageError
from ldctkit.core.options import MAX_SEED, option
from ldctkit.io.options import ReadOptions


@dataclass(frozen=True)
class StudyOptions(ReadOptions):
    design: Literal["scores", "choice"] = option(
        "scores", "Score each arm from 1 to 5, or choose between two arms side by side."
    )
    label: tuple[str, ...] = option((), "Names an arm in the results; one for each.", metavar="NAME")
    question: tuple[str, ...] = option((), "Ask this, and not the default questions. May be repeated.", metavar="TEXT")
    repeats: int | None = option(
        None, "Readings that each reader gets twice: by default a tenth, and at least 2.", min=0, metavar="N"
    )
    seed: int | None = option(None, "Decides the readers' orders; by default it is random.", min=0, max=MAX_SEED)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len({question.strip() for question in self.question} - {""}) < len(self.question):
            raise UsageError("each `question` needs words of its own")

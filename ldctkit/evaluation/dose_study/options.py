"""What a dose study is asked, and where its results go."""

from dataclasses import dataclass
from pathlib import Path

from ldctkit.core.errors import UsageError
from ldctkit.core.options import option
from ldctkit.io.options import ReadOptions
from ldctkit.physics.lesions import LESION_HELP

_MIN_DOSE, _MAX_DOSES = 0.01, 12


@dataclass(frozen=True, kw_only=True)
class DoseStudyOptions(ReadOptions):
    doses: tuple[str, ...] = option(
        ("0.75,0.5,0.25",), "Fractions of the routine dose; by default 0.75,0.5,0.25.", metavar="LIST"
    )
    lesion: tuple[str, ...] = option((), f"{LESION_HELP} By default, those that suit the scan.", metavar="TASK")
    margin: float = option(0.05, "The share of d′ that may be lost.", min=0, max=0.5)
    report: Path | None = option(None, "Write a self-contained report.", metavar="FILE.html")  # noqa: RUF009
    csv: Path | None = option(None, "Write the figures of every task, dose and method.", metavar="FILE")  # noqa: RUF009
    overwrite: bool = option(False, "Replace an existing report or CSV file.")
    jobs: int = option(0, "Patients side by side; by default, one at a time.", min=0, metavar="N", short="-j")

    @property
    def fractions(self) -> tuple[float, ...]:
        """The routine dose, which is 1, and then the lower ones, descending."""
        fractions = {1.0}
        for word in " ".join(self.doses).replace(",", " ").replace(" %", "%").split():
            try:
                fraction = float(word.removesuffix("%")) / (100 if word.endswith("%") else 1)
            except ValueError:
                fraction = 0
            if not _MIN_DOSE <= fraction <= 1:
                raise UsageError(f"`doses` takes fractions from {_MIN_DOSE} to 1, such as 0.75,0.5; not {word!r}")
            fractions.add(fraction)
        if not 1 <= len(fractions) - 1 <= _MAX_DOSES:
            raise UsageError(f"`doses` takes 1 to {_MAX_DOSES} fractions below 1, such as 0.75,0.5")
        return tuple(sorted(fractions, reverse=True))

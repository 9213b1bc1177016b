"""How a batch is going, and what became of each series."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from ldctkit.io.series import LeftOut, Series, place

SeriesStatus = Literal["done", "kept", "skipped", "failed", "planned"]
WRITING_PHASE = "slices"


@dataclass(frozen=True)
class StackResult:
    slices: int
    record: str
    details: Mapping[str, object]
    """What preparing decided."""
    measurements: Mapping[str, object]
    """What was measured on the way, such as `noise_after_hu`."""


@dataclass(frozen=True)
class SeriesResult:
    status: SeriesStatus
    series_uid: str
    input: str
    """The file, or the folder that holds the files."""
    description: str
    files: int
    slices: int = 0
    reason: str | None = None
    output: str | None = None
    seconds: float = 0.0
    stacks: tuple[StackResult, ...] = ()
    """Largest first."""
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What was assumed in reading it, its gaps, and that nothing was removed."""

    @classmethod
    def of_series(cls, status: SeriesStatus, series: Series, root: Path, **more: Any) -> "SeriesResult":
        where = place(root, tuple(file.name for file in series.files))
        return cls(status, series.uid, where, series.description, len(series.files), series.slice_count, **more)

    @classmethod
    def of_left_out(cls, status: SeriesStatus, files: LeftOut, root: Path) -> "SeriesResult":
        where = place(root, files.names)
        return cls(status, files.series_uid, where, files.description, len(files.names), reason=files.reason)

    def as_json(self) -> dict[str, Any]:
        """The largest stack's measurements also stand at the top, as most series have only one."""
        top = self.stacks[0].measurements if self.stacks else {}
        own = asdict(self) | {"seconds": round(self.seconds, 3)}
        return own | {name: value for name, value in top.items() if name not in own}


class BatchObserver:
    """Hears how a batch is going. This one ignores it."""

    def preparing(self, phase: str, done: int, total: int) -> None:
        """Before any series is started."""

    def starting(self, series: Sequence[SeriesResult]) -> None:
        """The series that will be worked on, numbered from 0 in the calls below."""

    def advanced(self, number: int, phase: str, done: int, total: int) -> None: ...

    def finished(self, number: int) -> None: ...

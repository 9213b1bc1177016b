"""What became of each series."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from ldctkit.io.series import LeftOut, Series, place

Status = Literal["done", "kept", "skipped", "failed", "planned"]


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
    status: Status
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

    @classmethod
    def of_series(cls, status: Status, series: Series, root: Path, **more: Any) -> "SeriesResult":
        where = place(root, tuple(file.name for file in series.files))
        return cls(status, series.uid, where, series.description, len(series.files), series.slice_count, **more)

    @classmethod
    def of_left_out(cls, status: Status, files: LeftOut, root: Path) -> "SeriesResult":
        where = place(root, files.names)
        return cls(status, files.series_uid, where, files.description, len(files.names), reason=files.reason)

    def as_json(self) -> dict[str, Any]:
        """The largest stack's measurements also stand at the top, as most series have only one."""
        top = self.stacks[0].measurements if self.stacks else {}
        own = asdict(self) | {"seconds": round(self.seconds, 3)}
        return own | {name: value for name, value in top.items() if name not in own}

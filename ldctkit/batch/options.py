"""What a user can ask of a batch, whatever its transform."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ldctkit.core.errors import UsageError
from ldctkit.core.options import option
from ldctkit.io.options import ReadOptions

Format = Literal["dicom", "nifti", "nrrd", "mha", "npy"]
CHOOSING, OUTPUT, RUNNING = "Choosing series", "Output", "Running"


@dataclass(frozen=True)
class BatchOptions(ReadOptions):
    series: tuple[str, ...] = option((), "Only this series. May be repeated.", metavar="UID", topic=CHOOSING)
    description: str | None = option(
        None, "Only series whose description holds this; * and ? work.", metavar="PATTERN", topic=CHOOSING
    )
    min_slices: int = option(1, "Only series with at least this many slices.", min=1, metavar="N", topic=CHOOSING)
    again: bool = option(False, "Also denoise series that ldctkit has denoised.", topic=CHOOSING)
    overwrite: bool = option(False, "Replace ldctkit's earlier output of the same series.", topic=OUTPUT)
    format: Format | None = option(  # noqa: RUF009
        None, "Write every series in this format, and not in its own.", metavar="FORMAT", topic=OUTPUT
    )
    compress: bool = option(False, "Compress without loss; DICOM as JPEG-LS.", topic=OUTPUT)
    keep_private: bool = option(False, "Keep private DICOM tags.", topic=OUTPUT)
    maps: Path | None = option(None, "Save the widths of f2n's filter here.", metavar="DIR", topic=OUTPUT)  # noqa: RUF009
    preview: Path | None = option(  # noqa: RUF009
        None, "Draw a slice of each series, before and after, into this file.", metavar="FILE.png", topic=OUTPUT
    )
    dry_run: bool = option(False, "Print the plan, and write nothing.", topic=RUNNING)
    jobs: int | None = option(
        0, "Series side by side: by default 1, or one for each GPU.", min=0, metavar="N", short="-j", topic=RUNNING
    )
    """Worker processes. 0 works in the calling process. None, the command line's default, lets the batch choose."""
    scheduler: str | None = option(None, "Run on this Dask cluster.", metavar="ADDRESS", topic=RUNNING)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scheduler is not None and self.jobs:
            raise UsageError("`jobs` and `scheduler` exclude each other: the cluster decides how many workers it has")

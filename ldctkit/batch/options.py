"""What a user can ask of a batch, whatever its operation."""

from dataclasses import dataclass

from ldctkit.core.errors import UsageError


@dataclass(frozen=True)
class BatchOptions:
    overwrite: bool = False
    dry_run: bool = False
    series: tuple[str, ...] = ()
    """Series Instance UIDs; none means all."""
    description: str | None = None
    """Text that must occur in the series description, in either case. * and ? are wildcards."""
    min_slices: int = 1
    again: bool = False
    """Also denoise what ldctkit has denoised."""
    compress: bool = False
    keep_private: bool = False
    jobs: int | None = 0
    """Worker processes. 0 works in the calling process; None takes one, or one for each GPU."""
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 0:
            raise UsageError(f"`jobs` must be 0 or more, not {self.jobs}")
        if self.min_slices < 1:
            raise UsageError(f"`min_slices` must be 1 or more, not {self.min_slices}")
        if self.scheduler is not None and self.jobs:
            raise UsageError("`jobs` and `scheduler` exclude each other: the cluster decides how many workers it has")

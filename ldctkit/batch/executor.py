"""The one seam between a batch and whatever runs its tasks: this process, local workers or a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from ldctkit.core.progress import Progress

T = TypeVar("T")
R = TypeVar("R")

TaskProgress = Callable[[int, str, int, int], None]
"""A `Progress` with the task's number in front."""


@dataclass(frozen=True)
class Worker:
    """What a task knows of the place where it runs."""

    progress: Progress
    gpu: int | None = None
    """The CUDA device that is this worker's own, where there are several."""


@dataclass(frozen=True)
class WorkerLost:
    """Stands in for the result of a task whose process died."""

    reason: str


class Executor:
    """Runs tasks one after another in this process. Subclasses run them elsewhere."""

    def run(
        self, function: Callable[[T, Worker], R], tasks: Sequence[T], progress: TaskProgress
    ) -> Iterator[tuple[int, R | WorkerLost]]:
        """Each task's number and result, as they finish. What `function` raises is raised here."""
        for number, task in enumerate(tasks):
            yield number, function(task, Worker(partial(progress, number)))

    def close(self) -> None:
        """Stop whatever still runs."""

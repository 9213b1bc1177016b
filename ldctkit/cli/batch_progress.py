"""Show a batch at work: a bar for the whole, and one for each series under way."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path

from ldctkit.batch.options import BatchOptions
from ldctkit.batch.results import SeriesResult
from ldctkit.batch.run import BatchObserver, run_batch
from ldctkit.batch.task import WRITING_PHASE
from ldctkit.cli.progress import ProgressDisplay
from ldctkit.core.transform import Transform

Runner = Callable[..., Generator[SeriesResult, None, None]]
"""Stands in for `run_batch`."""


def run_with_progress(
    source: str, out: str, operation: Transform, options: BatchOptions, quiet: bool, runner: Runner | None
) -> Generator[SeriesResult, None, None]:
    """The bars are off the screen while the caller has a result."""
    runner = runner or run_batch
    with ProgressDisplay(quiet) as display, closing(runner(source, out, operation, options, _Bars(display))) as run:
        for result in run:
            with display.hidden():
                yield result


class _Bars(BatchObserver):
    def __init__(self, display: ProgressDisplay) -> None:
        self.display = display
        self.series: Sequence[SeriesResult] = ()
        self.slices_done: dict[int, int] = {}
        self.series_done = 0

    def preparing(self, phase: str, done: int, total: int) -> None:
        self.display(phase, done, total)

    def starting(self, series: Sequence[SeriesResult]) -> None:
        self.series, self.slices_done, self.series_done = series, {}, 0
        self.display.remove()
        self._show_batch()

    def advanced(self, number: int, phase: str, done: int, total: int) -> None:
        series = self.series[number]
        self.display(phase, done, total, (series.description or Path(series.input).name)[:30], row=number)
        if phase == WRITING_PHASE:
            self.slices_done[number] = done
            self._show_batch()

    def finished(self, number: int) -> None:
        self.display.remove(number)
        self.slices_done[number] = self.series[number].slices
        self.series_done += 1
        self._show_batch()

    def _show_batch(self) -> None:
        if len(self.series) > 1:
            total = sum(series.slices for series in self.series)
            self.display(
                "batch", sum(self.slices_done.values()), total, f"{self.series_done}/{len(self.series)} series"
            )

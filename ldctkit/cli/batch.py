"""What `denoise` and `simulate` have in common: run a batch, and show its progress and results."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import typer
from rich.text import Text

from ldctkit.batch.options import BatchOptions
from ldctkit.batch.results import WRITING_PHASE, BatchObserver, SeriesResult
from ldctkit.batch.run import run_batch
from ldctkit.cli.console import counted, plain, show, show_json, spell_flags, warn
from ldctkit.cli.progress import ProgressDisplay
from ldctkit.core.errors import LdctkitError
from ldctkit.core.transform import Transform
from ldctkit.web.preview import check_preview, write_preview

_STYLES = {"done": "green", "kept": "cyan", "planned": "cyan", "skipped": "dim", "failed": "bold red"}


def run_and_show(source: str, out: str, transform: Transform, batch: dict[str, Any], json: bool, quiet: bool) -> None:
    """`batch` holds the `BatchOptions` that were given. Exits with 1 if a series failed or none was found."""
    batch.setdefault("jobs", None)
    options, results = BatchOptions(**batch), []
    check_preview(source, out, options)
    with ProgressDisplay(quiet) as display, closing(run_batch(source, out, transform, options, _Bars(display))) as run:
        for result in run:
            results.append(result)
            with display.hidden():
                if json:
                    show_json(result.as_json())
                elif not quiet:
                    show(*_lines(result))
                for warning in result.warnings:
                    warn(warning)
    if write_preview(source, options, results) and not (json or quiet):
        show(plain(f"preview {options.preview}"))
    counts: Counter[str] = Counter(result.status for result in results)
    if not (json or quiet) and len(results) > 1:
        show(", ".join(f"{counts[status]} {status}" for status in _STYLES if status in counts))
    for result in results:
        if result.status == "failed":
            warn(f"{result.input}: {_reason(result)}", label="failed")
    if counts["failed"]:
        raise typer.Exit(1)
    if counts["skipped"] == len(results):
        raise LdctkitError(f"no CT to {transform.kind} was found in {source}")


class _Bars(BatchObserver):
    """A bar for the whole batch, and one for each series under way."""

    def __init__(self, display: ProgressDisplay) -> None:
        self._display = display
        self._series: Sequence[SeriesResult] = ()
        self._slices_done: dict[int, int] = {}
        self._series_done = 0

    def preparing(self, phase: str, done: int, total: int) -> None:
        self._display(phase, done, total)

    def starting(self, series: Sequence[SeriesResult]) -> None:
        self._series = series
        self._display.remove()
        self._show_batch()

    def advanced(self, number: int, phase: str, done: int, total: int) -> None:
        series = self._series[number]
        self._display(phase, done, total, (series.description or Path(series.input).name)[:30], row=number)
        if phase == WRITING_PHASE:
            self._slices_done[number] = done
            self._show_batch()

    def finished(self, number: int) -> None:
        self._display.remove(number)
        self._slices_done[number] = self._series[number].slices
        self._series_done += 1
        self._show_batch()

    def _show_batch(self) -> None:
        if len(self._series) > 1:
            done, total = sum(self._slices_done.values()), sum(series.slices for series in self._series)
            self._display("batch", done, total, f"{self._series_done}/{len(self._series)} series")


def _lines(result: SeriesResult) -> list[Text]:
    size = counted(result.slices, "slice") if result.slices else counted(result.files, "file")
    facts = [f'"{result.description}"', size] if result.description else [size]
    if result.status == "done":
        facts.append(f"{result.seconds:.1f} s")
    head = f"{result.input} -> {result.output}" if result.output else result.input
    tail = f": {spell_flags(_reason(result))}" if result.reason else ""
    lines = [Text.assemble((f"{result.status:8}", _STYLES[result.status]), plain(f"{head} ({', '.join(facts)}){tail}"))]
    for number, stack in enumerate(result.stacks, start=1):
        name = f"stack {number}: " if len(result.stacks) > 1 else ""
        for text in filter(None, (_measurements(stack.measurements), stack.record, _words(stack.details))):
            lines.append(Text(" " * 8 + plain(name + text)))
    return lines + [Text(" " * 8 + plain(spell_flags(f"note: {note}")), "yellow") for note in result.notes]


def _reason(result: SeriesResult) -> str:
    """Without the file's name, where the series is that one file."""
    name, _, rest = (result.reason or "").partition(": ")
    return rest if rest and result.files == 1 and result.input.endswith(name) else result.reason or ""


def _measurements(values: Mapping[str, object]) -> str:
    rest = dict(values)
    before, after = rest.pop("noise_before_hu", None), rest.pop("noise_after_hu", None)
    noise = f"noise {before:.1f} -> {after:.1f} HU" if before is not None and after is not None else ""
    return ", ".join(filter(None, (noise, _words(rest))))


def _words(values: Mapping[str, object]) -> str:
    """Lists and tables are left to --json."""
    return ", ".join(
        f"{name.replace('_', ' ')} {f'{value:.4g}' if isinstance(value, float) else value}"
        for name, value in values.items()
        if isinstance(value, str | int | float)
    )

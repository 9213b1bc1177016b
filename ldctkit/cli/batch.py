"""What `denoise` and `simulate` have in common: the options of a batch, and the report of its run."""

from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from ldctkit.batch.options import BatchOptions
from ldctkit.cli.common import Json, Quiet
from ldctkit.cli.console import counted, plain, show, show_json, spell_flags, warn
from ldctkit.cli.options import with_option_group
from ldctkit.core.errors import LdctkitError
from ldctkit.core.transform import Transform

if TYPE_CHECKING:
    from ldctkit.batch.results import SeriesResult
    from ldctkit.cli.batch_progress import Runner

_STYLES = {"done": "green", "kept": "cyan", "planned": "cyan", "skipped": "dim", "failed": "bold red"}


@dataclass(frozen=True)
class BatchRequest:
    options: BatchOptions
    json: bool = False
    quiet: bool = False


def _request(
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace ldctkit's earlier output of the same series.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan, and write nothing.")] = False,
    series: Annotated[list[str] | None, typer.Option(metavar="UID", help="Only this series. May be repeated.")] = None,
    description: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="Only series whose description holds this; * and ? work.")
    ] = None,
    min_slices: Annotated[int, typer.Option(metavar="N", help="Only series with at least this many slices.")] = 1,
    compress: Annotated[bool, typer.Option("--compress", help="Write lossless JPEG-LS.")] = False,
    keep_private: Annotated[bool, typer.Option("--keep-private", help="Keep private DICOM tags.")] = False,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", metavar="N", help="Series side by side. [default: 1, or one a GPU]")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    json: Json = False,
    quiet: Quiet = False,
) -> BatchRequest:
    options = BatchOptions(
        overwrite=overwrite,
        dry_run=dry_run,
        series=tuple(series or ()),
        description=description,
        min_slices=min_slices,
        compress=compress,
        keep_private=keep_private,
        jobs=jobs,
        scheduler=scheduler,
    )
    return BatchRequest(options, json, quiet)


with_batch_options = with_option_group("batch", _request)
"""Decorates a command that has the parameter `batch: BatchRequest`."""


def run_operation(
    source: str, out: str, operation: Transform, batch: BatchRequest, runner: "Runner | None" = None
) -> None:
    """Run a batch, showing progress and results. Exits with 1 if a series failed or none was found."""
    from ldctkit.cli.batch_progress import run_with_progress

    results = []
    with closing(run_with_progress(source, out, operation, batch.options, batch.quiet, runner)) as run:
        for result in run:
            results.append(result)
            if batch.json:
                show_json(result.as_json())
            elif not batch.quiet:
                show(*_lines(result))
    counts = Counter(result.status for result in results)
    if not (batch.json or batch.quiet) and len(results) > 1:
        show(", ".join(f"{counts[status]} {status}" for status in _STYLES if status in counts))  # type: ignore[index]
    for result in results:
        if result.status == "failed":
            warn(f"{result.input}: {_reason(result)}", label="failed")
    if counts["failed"]:
        raise typer.Exit(1)
    if counts["skipped"] == len(results):
        raise LdctkitError(f"no CT to {operation.kind} was found in {source}")


def _lines(result: "SeriesResult") -> list[Text]:
    size = counted(result.slices, "slice") if result.slices else counted(result.files, "file")
    facts = [f'"{result.description}"'] * bool(result.description) + [size]
    if result.status == "done":
        facts.append(f"{result.seconds:.1f} s")
    head = f"{result.input} -> {result.output}" if result.output else result.input
    tail = f": {spell_flags(_reason(result))}" if result.reason else ""
    lines = [Text.assemble((f"{result.status:8}", _STYLES[result.status]), plain(f"{head} ({', '.join(facts)}){tail}"))]
    for number, stack in enumerate(result.stacks, start=1):
        name = f"stack {number}: " if len(result.stacks) > 1 else ""
        for text in filter(None, (_measurements(stack.measurements), stack.record, _words(stack.details))):
            lines.append(Text(" " * 8 + plain(name + text)))
    return lines


def _reason(result: "SeriesResult") -> str:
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

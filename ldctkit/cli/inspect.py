"""ldctkit inspect"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.text import Text

from ldctkit.cli.common import Json, Quiet, Source
from ldctkit.cli.console import counted, plain, show, show_json, spell_flags
from ldctkit.cli.options import with_options
from ldctkit.core.errors import LdctkitError
from ldctkit.io.options import ReadOptions

if TYPE_CHECKING:
    from ldctkit.core.geometry import Geometry
    from ldctkit.io.series import LeftOut, Series


@with_options("reading", ReadOptions)
def inspect(*, source: Source, reading: dict[str, Any], json: Json = False, quiet: Quiet = False) -> None:
    """Show what IN holds: its CT stacks, and what would be skipped and why."""
    from ldctkit.cli.progress import ProgressDisplay
    from ldctkit.io.export import read_export

    with ProgressDisplay(quiet) as progress:
        export = read_export(source, progress, **reading)
    root = export.root if export.is_tree else export.root.parent
    report = {
        "series": [_series(series, root) for series in export.series],
        "skipped": [_left_out(files, root) for files in export.skipped],
        "failed": [_left_out(files, root) for files in export.failed],
    }
    if json:
        show_json(report)
    else:
        show(Text("\n").join(_lines(report)))
    if export.failed:
        raise LdctkitError(f"{counted(len(export.failed), 'series')} cannot be read")
    if not export.series:
        raise LdctkitError(f"no CT was found in {source}")


def _series(series: "Series", root: Path) -> dict[str, Any]:
    from ldctkit.io.sampling import gap_notes
    from ldctkit.io.series import place

    return {
        "series_uid": series.uid,
        "input": place(root, tuple(file.name for file in series.files)),
        "description": series.description,
        "files": len(series.files),
        "slices": series.slice_count,
        "protocol": asdict(series.protocol),
        "protocol_text": str(series.protocol),
        "made_by": series.made_by,
        "settings": series.provenance.settings if series.provenance else None,
        "notes": [*series.notes, *(note for stack in series.stacks for note in gap_notes(stack.geometry))],
        "stacks": [_stack(stack.geometry) for stack in series.stacks],
    }


def _stack(geometry: "Geometry") -> dict[str, Any]:
    from ldctkit.io.sampling import sampling_of

    return {
        "slices": len(geometry.slices),
        "time_points": geometry.time_points,
        "matrix": geometry.shape,
        "spacing_mm": geometry.spacing_mm,
        "thicknesses_mm": sorted({info.thickness_mm for info in geometry.slices if info.thickness_mm}),
        "axial": geometry.is_axial,
        **asdict(sampling_of(geometry)),
    }


def _left_out(files: "LeftOut", root: Path) -> dict[str, Any]:
    from ldctkit.io.series import place

    return {"input": place(root, files.names), "files": len(files.names), **asdict(files)}


def _lines(report: dict[str, list[dict[str, Any]]]) -> list[Text]:
    lines = []
    for series in report["series"]:
        description = f' "{series["description"]}"' if series["description"] else ""
        lines.append(Text.assemble(("series  ", "green"), (plain(series["input"] + description), "bold")))
        notes = [f"UID {series['series_uid']}", series["protocol_text"], *map(_stack_text, series["stacks"])]
        notes += [f"note: {spell_flags(note)}" for note in series["notes"]]
        if series["made_by"]:
            again = "; denoise skips it without --again" if series["made_by"] == "denoise" else ""
            settings = "".join(f" {name}={value}" for name, value in series["settings"].items())
            notes.append(f"made by ldctkit {series['made_by']}{settings}{again}")
        lines += [Text(" " * 8 + plain(note)) for note in notes if note]
    for status, style in (("skipped", "dim"), ("failed", "bold red")):
        for files in report[status]:
            text = f"{files['input']} ({counted(files['files'], 'file')}): {spell_flags(files['reason'])}"
            lines.append(Text.assemble((f"{status:8}", style), plain(text)))
    skipped, slices = sum(item["files"] for item in report["skipped"]), sum(item["slices"] for item in report["series"])
    total = f"{counted(len(report['series']), 'series')} with {counted(slices, 'slice')}"
    return [*lines, Text(f"{total}, {counted(skipped, 'file')} skipped, {len(report['failed'])} failed")]


def _stack_text(stack: dict[str, Any]) -> str:
    (rows, columns), (row_mm, column_mm) = stack["matrix"], stack["spacing_mm"]
    facts = [counted(stack["slices"], "slice"), f"{rows} x {columns}", f"pixels {row_mm:.3g} x {column_mm:.3g} mm"]
    if stack["time_points"] > 1:
        facts.append(f"{stack['time_points']} time points at {counted(stack['positions'], 'position')}")
    if stack["thicknesses_mm"]:
        facts.append(f"{_span(stack['thicknesses_mm'])} mm thick")
    if steps := stack["steps_mm"]:
        facts.append(f"{_span(steps)} mm apart (uneven)" if len(steps) > 1 else f"{stack['step_mm']:g} mm apart")
    if stack["gaps"]:
        facts.append(counted(stack["gaps"], "gap"))
    if stack["tilt_degrees"]:
        facts.append(f"tilt {stack['tilt_degrees']:g} degrees")
    return ("axial: " if stack["axial"] else "not axial (simulate and train skip it): ") + ", ".join(facts)


def _span(values: list[float]) -> str:
    return f"{values[0]:g} to {values[-1]:g}" if len(values) > 1 else f"{values[0]:g}"

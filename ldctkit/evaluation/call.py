"""`ldctkit.evaluate`: from paths, stacks or arrays to an evaluation and its files."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.options import build_options
from ldctkit.core.progress import Progress, silent
from ldctkit.core.stack import Stack
from ldctkit.evaluation.cases import Case, Role, Scan, gather_cases, label_tests
from ldctkit.evaluation.options import EvaluateOptions
from ldctkit.evaluation.outputs import check_outputs, write_csv
from ldctkit.evaluation.results import Evaluation
from ldctkit.evaluation.run import evaluate_cases
from ldctkit.io.arrays import ArrayStack
from ldctkit.io.export import read_export
from ldctkit.io.pairing import ExportStack, aligned_to, stacks_in

AnyPath = str | os.PathLike[str]
Source = AnyPath | Stack | ArrayLike
Region = str | tuple[float, float, float]


def evaluate(
    *tests: Source,
    reference: Source | None = None,
    input: Source | None = None,
    report: AnyPath | None = None,
    csv: AnyPath | None = None,
    overwrite: bool = False,
    label: str | Sequence[str] = (),
    labels: Sequence[str] = (),
    metrics: str | Sequence[str] = (),
    window: tuple[float, float] | str | None = None,
    preset: str | None = None,
    body: bool = False,
    cnr: tuple[Region, Region] | None = None,
    mtf_edge: Region | None = None,
    mtf_wire: Region | None = None,
    tac: Region | None = None,
    probe: str | Sequence[str] = (),
    strength: float | None = None,
    weights: AnyPath | None = None,
    routine: AnyPath | None = None,
    niqe_model: AnyPath | None = None,
    inception_weights: AnyPath | None = None,
    device: str = "auto",
    seed: int = 0,
    spacing_mm: tuple[float, float] = (0.7, 0.7),
    slice_step_mm: float = 1.0,
    progress: Progress = silent,
) -> Evaluation:
    """Measure the image quality of each test, as `ldctkit evaluate` does.

    A scan is a path, a stack, or an array of HU shaped (rows, columns), (z, rows, columns) or (time, z, rows, columns).
    An array beside a path or a stack takes its geometry, and must hold its slices in the order of `stack.read()`.
    A region is `(x, y, radius)` in pixels, or text as on the command line, such as `"151,84,14@3"`.

    Args:
        *tests: What to judge, one scan for each method.
        reference: The full-dose scan.
        input: The scan that the tests were made from.
        report: Write a self-contained HTML report here.
        csv: Write the scores of every slice here.
        overwrite: Replace an existing report or CSV file.
        label: The name of the test, or one for each.
        labels: The same, in the plural.
        metrics: Measure only these, such as `"psnr,ssim"`. By default, all that the scans allow.
        window: Score within these HU, or in the preset of this name. By default, -160 to 240.
        preset: A window by name: soft, lung, brain or full.
        body: Score the patient only, not the whole image.
        cnr: The target and its background, for the contrast-to-noise ratio.
        mtf_edge: A region across a straight or round edge, for the MTF.
        mtf_wire: A region around a wire, for the MTF.
        tac: A region for the time-attenuation curve of a dynamic series.
        probe: Insert lesions into the input, and run these methods on it.
        strength: The strength of the probed method.
        weights: The weights of the probed method.
        routine: Routine-dose scans for FID and KID, in place of the reference.
        niqe_model: A model made by `ldctkit fit-niqe`.
        inception_weights: For FID and KID, in place of the model hub's.
        device: auto, cpu, cuda, cuda:N or mps.
        seed: The same input and seed give the same result.
        spacing_mm: Between rows, then between columns, where all scans are arrays.
        slice_step_mm: Between slices, where all scans are arrays.
        progress: Called with the phase of the work, the steps done and the steps in all.

    Returns:
        `scores[label]["psnr"].mean` is a headline figure, `findings[label]` says what the figures mean, and `records()`
        and `slice_records()` give rows for a DataFrame.

    Raises:
        UsageError: The request is wrong.
        LdctkitError: The scans do not belong together, or a metric that was asked for cannot be measured.
    """
    if not tests:
        raise UsageError("name at least one TEST")
    if isinstance(window, str) and preset is None:
        window, preset = None, window
    given: dict[str, Any] = {"report": report, "csv": csv, "overwrite": overwrite, "label": label or labels}
    given |= {"metrics": metrics, "window": window, "preset": preset, "body": body}
    given |= {"cnr": cnr and tuple(map(_as_text, cnr)), "tac": _as_text(tac)}
    given |= {"mtf_edge": _as_text(mtf_edge), "mtf_wire": _as_text(mtf_wire)}
    given |= {"probe": probe, "strength": strength, "weights": weights, "device": device, "seed": seed}
    given |= {"routine": routine, "niqe_model": niqe_model, "inception_weights": inception_weights}
    options = build_options(EvaluateOptions, given, owner="evaluate")
    check_outputs(options.csv, options.report, overwrite=options.overwrite)

    sources = [_as_path(source) for source in (*tests, reference, input)]
    if all(source is None or isinstance(source, Path) for source in sources):
        cases, notes = gather_cases(sources[:-2], sources[-2], sources[-1], options.label)
    else:
        cases, notes = [_case_in_memory(sources, options.label, spacing_mm, slice_step_mm)], []
    evaluation = evaluate_cases(cases, options, notes, progress)
    if options.csv:
        write_csv(evaluation, options.csv)
    if options.report:
        from ldctkit.evaluation.report.page import write_report

        write_report(evaluation, options.report)
    return evaluation


def _as_path(source: Source | None) -> Any:
    return Path(source) if isinstance(source, str | os.PathLike) else source


def _as_text(region: Region | None) -> str | None:
    return ",".join(map(str, region)) if isinstance(region, tuple | list) else region


def _case_in_memory(
    sources: list[Any], labels: Sequence[str], spacing_mm: tuple[float, float], slice_step_mm: float
) -> Case:
    """From the tests, the reference and the input, of which some are stacks or arrays."""
    entries = [_only_stack(source) if isinstance(source, Path) else None for source in sources]
    sources = [entry.stack if entry else source for entry, source in zip(entries, sources, strict=True)]
    model = next((source.geometry for source in reversed(sources) if isinstance(source, Stack)), None)
    names = label_tests([[entry.series] if entry else [] for entry in entries[:-2]], labels)
    roles: list[tuple[str, Role]] = [(name, "test") for name in names]
    roles += [("reference", "reference"), ("input", "input")]
    scans = {}
    for (name, role), source, entry in zip(roles, sources, entries, strict=True):
        if source is None:
            continue
        stack = source if isinstance(source, Stack) else ArrayStack(np.asarray(source), spacing_mm, slice_step_mm)
        model = model or stack.geometry
        if stack is not source and (len(stack), stack.geometry.shape) == (len(model.slices), model.shape):
            stack.geometry = model
        series, path = (entry.series, entry.path) if entry else (None, None)
        try:
            scans[name] = Scan(name, role, aligned_to(stack, model), series, path)
        except LdctkitError as error:
            raise LdctkitError(f"{name} does not match the other scans: {error}") from error
    return Case(1, tuple(scans[name] for name in names), scans.get("input"), scans.get("reference"))


def _only_stack(path: Path) -> ExportStack:
    entries = stacks_in(read_export(path))
    if len(entries) > 1:
        raise UsageError(f"{path} holds {len(entries)} stacks; beside an array or a stack, give a path with only one")
    return entries[0]

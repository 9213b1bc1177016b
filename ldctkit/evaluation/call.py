"""`ldctkit.evaluate`: from paths, stacks or arrays to an evaluation and its files."""

import numbers
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.options import build_options
from ldctkit.core.progress import Progress, silent
from ldctkit.core.stack import Stack
from ldctkit.evaluation.cases import Case, Rescan, Role, Scan, gather_cases
from ldctkit.evaluation.labels import label_tests
from ldctkit.evaluation.options import RECORDED, EvaluateOptions
from ldctkit.evaluation.outputs import check_outputs, write_csv
from ldctkit.evaluation.results import Evaluation
from ldctkit.evaluation.run import evaluate_cases
from ldctkit.io.arrays import stack_of_array
from ldctkit.io.export import read_export
from ldctkit.io.options import ASSUMED_PIXEL_MM
from ldctkit.io.pairing import ExportStack, aligned_to, stacks_in

AnyPath = str | os.PathLike[str]
Source = AnyPath | Stack | ArrayLike
Region = str | tuple[float, float, float]
_ASSUMED_SPACING_MM = (ASSUMED_PIXEL_MM, ASSUMED_PIXEL_MM)


def evaluate(
    *tests: Source,
    reference: Source | None = None,
    input: Source | None = None,
    report: AnyPath | None = None,
    report_mb: float = 20.0,
    csv: AnyPath | None = None,
    overwrite: bool = False,
    descriptions: bool = False,
    label: str | Sequence[str] = (),
    labels: Sequence[str] = (),
    metrics: str | Sequence[str] = (),
    window: tuple[float, float] | str | None = None,
    preset: str | None = None,
    body: bool = False,
    cnr: tuple[Region, Region] | None = None,
    mtf_edge: Region | Sequence[Region] = (),
    mtf_wire: Region | Sequence[Region] = (),
    tac: Region | Sequence[Region] = (),
    probe: bool | str | Sequence[str] = False,
    lesion: str | tuple[float, float] | Sequence[str | tuple[float, float]] = (),
    phantom: bool = False,
    strength: float | None = None,
    weights: AnyPath | None = None,
    routine: AnyPath | None = None,
    niqe_model: AnyPath | None = None,
    inception_weights: AnyPath | None = None,
    device: str = "auto",
    seed: int = 0,
    rescale: tuple[float, float] | None = None,
    spacing_mm: Sequence[float] | None = None,
    slice_step_mm: float | None = None,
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
        report_mb: The report holds as many slices as fit in this size.
        csv: Write the scores of every slice here.
        overwrite: Replace an existing report or CSV file.
        descriptions: Also name series by their descriptions, which may hold a patient's name.
        label: The name of the test, or one for each.
        labels: The same, in the plural.
        metrics: Measure only these, such as `"psnr,ssim"`. By default, all that the scans allow.
        window: Score within these HU, or in the preset of this name. By default, -160 to 240.
        preset: A window by name: soft, lung, brain or full.
        body: Score the patient only, not the whole image.
        cnr: The target and its background, for the contrast-to-noise ratio.
        mtf_edge: A region across a straight or round edge, for the MTF; or several.
        mtf_wire: A region around a wire, for the MTF; or several.
        tac: A region for the time-attenuation curve of a dynamic series; or several.
        probe: Insert lesions into the input, and repeat on it how each test was made, or run these methods.
        lesion: What the probe or the phantom tests: liver, brain, lung-nodule, stone, or `(mm, HU)`; or several.
        phantom: Find a phantom's inserts and uniform slices, and measure HU, CNR, TTF, noise and d′.
        strength: The strength of the probed method.
        weights: The weights of the probed method.
        routine: Routine-dose scans for FID and KID, in place of the reference.
        niqe_model: A model made by `ldctkit fit-niqe`.
        inception_weights: For FID and KID, in place of the model hub's.
        device: auto, cpu, cuda, cuda:N or mps.
        seed: The same input and seed give the same result.
        rescale: For values that are not HU: HU = slope x value + intercept.
        spacing_mm: For scans that state none: between rows, columns and slices. For arrays, the first two will do.
        slice_step_mm: Between the slices of arrays.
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
    given |= {"cnr": cnr and _as_texts(cnr), "tac": _as_texts(tac), "descriptions": descriptions}
    given |= {"mtf_edge": _as_texts(mtf_edge), "mtf_wire": _as_texts(mtf_wire)}
    given |= {"probe": RECORDED if probe is True else probe or (), "strength": strength, "weights": weights}
    given |= {"device": device, "seed": seed, "rescale": rescale}
    given |= {"lesion": _as_texts(lesion), "phantom": phantom, "report_mb": report_mb}
    given |= {"routine": routine, "niqe_model": niqe_model, "inception_weights": inception_weights}
    sources = [_as_path(source) for source in (*tests, reference, input)]
    are_paths = all(source is None or isinstance(source, Path) for source in sources)
    if are_paths or (spacing_mm is not None and len(spacing_mm) == 3):
        given["spacing_mm"] = spacing_mm
    options = build_options(EvaluateOptions, given, owner="evaluate")
    check_outputs(options.csv, options.report, overwrite=options.overwrite)

    if are_paths:
        cases, notes = gather_cases(sources[:-2], sources[-2], sources[-1], options)
    else:
        as_stack = partial(
            stack_of_array,
            spacing_mm=_ASSUMED_SPACING_MM if spacing_mm is None else spacing_mm,
            slice_step_mm=slice_step_mm,
            rescale=rescale,
        )
        cases, notes = [_case_in_memory(sources, options, as_stack)], []
    evaluation = evaluate_cases(cases, options, notes, progress)
    if options.csv:
        write_csv(evaluation, options.csv)
    if options.report:
        from ldctkit.evaluation.report.page import write_report

        write_report(evaluation, options.report)
    return evaluation


def _as_path(source: Source | None) -> Any:
    return Path(source) if isinstance(source, str | os.PathLike) else source


def _as_texts(regions: Any) -> Any:
    """From one tuple of numbers, or several. What is neither is left for the options' check."""
    if not isinstance(regions, tuple | list):
        return () if regions is None else regions
    if regions and isinstance(regions[0], numbers.Real):
        regions = [regions]
    return [",".join(map(str, region)) if isinstance(region, tuple | list) else region for region in regions]


def _case_in_memory(sources: list[Any], options: EvaluateOptions, as_stack: Callable[[ArrayLike], Stack]) -> Case:
    """From the tests, the reference and the input, of which some are stacks or arrays."""
    entries = [_only_stack(source, options) if isinstance(source, Path) else None for source in sources]
    sources = [entry.stack if entry else source for entry, source in zip(entries, sources, strict=True)]
    model = next((source.geometry for source in (sources[-1], *sources) if isinstance(source, Stack)), None)
    names = label_tests([[entry.series] if entry else [] for entry in entries[:-2]], options.label)
    roles: list[tuple[str, Role]] = [(name, "test") for name in names]
    roles += [("reference", "reference"), ("input", "input")]
    scans, is_registered = {}, True
    for (name, role), source, entry in zip(roles, sources, entries, strict=True):
        if source is None:
            continue
        stack = source if isinstance(source, Stack) else as_stack(source)
        model = model or stack.geometry
        if stack is not source and (len(stack), stack.geometry.shape) == (len(model.slices), model.shape):
            stack.geometry = model
        series, path = (entry.series, entry.path) if entry else (None, None)
        if role == "reference" and (rescan := Rescan.beside(stack, model)):
            stack, is_registered = rescan, False
        try:
            scans[name] = Scan(name, role, aligned_to(stack, model), series, path)
        except LdctkitError as error:
            raise LdctkitError(f"{name} does not match the other scans: {error}") from error
    return Case(1, tuple(scans[name] for name in names), scans.get("input"), scans.get("reference"), is_registered)


def _only_stack(path: Path, options: EvaluateOptions) -> ExportStack:
    entries = stacks_in(read_export(path, **options.reading))
    if len(entries) > 1:
        raise UsageError(f"{path} holds {len(entries)} stacks; beside an array or a stack, give a path with only one")
    return entries[0]

"""`ldctkit.dose_study`: choose the scans and the methods, study each scan, and write the results."""

import logging
import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ldctkit.batch.options import BatchOptions
from ldctkit.batch.selection import select
from ldctkit.batch.workers import Executor, LocalWorkers, Worker, WorkerLost
from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.options import build_options, describe_options
from ldctkit.core.progress import Progress, silent
from ldctkit.evaluation.dose_study.options import DoseStudyOptions
from ldctkit.evaluation.dose_study.patient import Design, Pictures, study_stack
from ldctkit.evaluation.dose_study.results import NONE, Patient
from ldctkit.evaluation.dose_study.study import DoseStudy
from ldctkit.evaluation.outputs import check_outputs, csv_text, write_whole
from ldctkit.io.export import Export, read_export
from ldctkit.io.series import LeftOut, Series, one_line, place
from ldctkit.io.whole_files import held
from ldctkit.methods.denoising import Denoise
from ldctkit.methods.options import DenoiseOptions
from ldctkit.methods.protocol import MethodSpec
from ldctkit.methods.registry import DEFAULT_METHOD, find_method
from ldctkit.physics.lesions import Task, parse_tasks
from ldctkit.weights.model_file import load_model

PathLike = str | os.PathLike[str]
Method = str | MethodSpec


def dose_study(
    full_dose: PathLike,
    *,
    doses: str | float | Sequence[float | str] = (0.75, 0.5, 0.25),
    method: Method | Sequence[Method] = (),
    weights: PathLike | Sequence[PathLike] = (),
    lesion: Any = (),
    margin: float = 0.05,
    report: PathLike | None = None,
    csv: PathLike | None = None,
    overwrite: bool = False,
    series: str | Sequence[str] = (),
    description: str | None = None,
    rescale: tuple[float, float] | None = None,
    spacing_mm: tuple[float, float, float] | None = None,
    jobs: int = 0,
    seed: int = 0,
    progress: Progress = silent,
    **denoise_options: Any,
) -> DoseStudy:
    """Find how far the dose can be lowered before lesions are harder to detect, as `ldctkit dose-study` does.

    Args:
        full_dose: Routine-dose scans of patients or of a phantom: a folder tree, an archive or one file.
        doses: Fractions of the routine dose.
        method: One or several methods; by default that of `weights`, or else f2n. With "none", only the controls.
        weights: One or several models made by `train`. Each is tested with its own method.
        lesion: One or several tasks: liver, brain, lung-nodule, stone, or a pair of diameter in mm and contrast in HU.
            By default, those that suit each scan.
        margin: The share of d′ that may be lost.
        report: Write a self-contained HTML report here.
        csv: Write the result's `records()` here.
        overwrite: Replace an existing report or CSV file.
        series: Only the series with this UID, or with these.
        description: Only series whose description holds this text; * and ? work.
        rescale, spacing_mm: As for `denoise`.
        jobs: The number of worker processes, each with one patient at a time. 0 works in the calling process.
        seed: The same input and seed give the same result.
        progress: Is called with a phase, the steps done and the steps in all.
        **denoise_options: As for `denoise`, such as `strength` and `device`. A method's own option goes to each method
            that has it.

    Returns:
        The study, with its `verdicts`, `limits` and `points`. A scan that fails is listed in `failed`, and raises only
        if no other is left.
    """
    words = tuple(str(dose) for dose in np.atleast_1d(np.asarray(doses, object)))
    given = {"doses": words, "margin": margin, "report": report, "csv": csv, "overwrite": overwrite, "jobs": jobs}
    given |= {"rescale": rescale, "spacing_mm": spacing_mm}
    options = build_options(DoseStudyOptions, given, owner="dose_study")
    fractions, tasks = options.fractions, parse_tasks(lesion)
    check_outputs(options.report, options.csv, overwrite=options.overwrite)
    methods = _methods(_several(method), _several(weights), {**denoise_options, "seed": seed})
    export = read_export(full_dose, progress, **options.reading)
    chosen, skipped, failed = _choose(export, BatchOptions(series=tuple(_several(series)), description=description))
    results = _run(chosen, Design(fractions, methods, tasks, seed), options.jobs, progress)
    failed += [f"{_place(export, chosen[number])}: {reason}" for number, reason in sorted(results.reasons.items())]
    if not results.patients:
        raise LdctkitError(failed[0] if failed else "; ".join([f"{export.root} has no CT to study", *skipped[:1]]))
    numbers = sorted(results.patients)
    study = DoseStudy(
        tuple(results.patients[number] for number in numbers),
        options.margin,
        seed,
        {name: str(request.describe()) for name, request in methods.items()},
        {task: (numbers.index(number), pictures) for task, (number, pictures) in results.pictures.items()},
        tuple(skipped),
        tuple(failed),
        tuple(dict.fromkeys(note for number in numbers for note in chosen[number].notes)),
    )
    if options.csv:
        write_whole(options.csv, csv_text(study.records()))
    if options.report:
        from ldctkit.evaluation.dose_study.report import write_report

        write_report(study, options.report)
    return study


def _several(given: Any) -> list[Any]:
    if given is None:
        return []
    return [given] if isinstance(given, str | os.PathLike | MethodSpec) else list(given)


def _methods(named: list[Method], weights: list[PathLike], options: dict[str, Any]) -> dict[str, Denoise]:
    """By the names that they have in the results."""
    if not named and not weights:
        named = [DEFAULT_METHOD]
    specs = [find_method(name) if isinstance(name, str) else name for name in dict.fromkeys(named) if name != NONE]
    requests: list[tuple[MethodSpec, PathLike | None]] = []
    for file in dict.fromkeys(weights):
        is_clear = len(specs) == len(weights) == 1  # a plugin may have a format of its own
        requests.append((specs[0] if is_clear else find_method(load_model(Path(file)).method), file))
    trained = [spec for spec, _ in requests]
    requests = [(spec, None) for spec in specs if spec not in trained] + requests
    shared = {info.name for info in describe_options(DenoiseOptions)}
    methods, unused = {}, set(options) - shared
    for number, (spec, own_weights) in enumerate(requests):
        taken = shared | {info.name for info in describe_options(spec.options)}
        own = {name: value for name, value in options.items() if name in taken}
        name = spec.name
        if trained.count(spec) > 1:
            name += f", weights {number - len(requests) + len(trained) + 1}"
        methods[name] = Denoise.create(spec, weights=own_weights, **own)
        unused -= taken
    if unused:
        raise UsageError(f"`{min(unused)}` is not an option of the study or of any of its methods")
    build_options(DenoiseOptions, {name: options[name] for name in shared & set(options)}, owner="dose_study")
    return methods


def _choose(export: Export, options: BatchOptions) -> tuple[list[Series], list[str], list[str]]:
    """One series of each patient, and why others are skipped or have failed."""
    candidates, left_out, damaged = select(export, "simulate", options)
    skipped = [f"{_place(export, files)}: {files.reason}" for files in left_out if files.series_uid]
    has_ids = len({series.patient_id for series in candidates}) > 1  # an anonymiser may give all the same one
    chosen: dict[str, Series] = {}
    for series in sorted(candidates, key=lambda series: -max(map(len, series.stacks))):
        patient = (has_ids and series.patient_id) or series.study_uid or series.source_key
        if series.made_by == "denoise":
            skipped.append(f"{_place(export, series)}: it is denoised already, and a study starts from a routine scan")
        elif chosen.setdefault(patient, series) is not series:
            skipped.append(f"{_place(export, series)}: its patient's longest series is used; `series` chooses another")
    failed = [f"{_place(export, files)}: {files.reason}" for files in damaged]
    return [series for series in candidates if series in chosen.values()], skipped, failed


def _place(export: Export, files: Series | LeftOut) -> str:
    names = files.names if isinstance(files, LeftOut) else tuple(file.name for file in files.files)
    return place(export.root if export.is_tree else export.root.parent, names)


@dataclass(frozen=True)
class _Results:
    """By the number of the series. Only one lesion of each task is kept, so that memory does not grow."""

    patients: dict[int, Patient]
    reasons: dict[int, str]
    pictures: dict[Task, tuple[int, Pictures]]


def _run(chosen: list[Series], design: Design, jobs: int, progress: Progress) -> _Results:
    results, shares = _Results({}, {}, {}), [0.0] * len(chosen)

    def advance(number: int, phase: str, done: int, total: int) -> None:
        shares[number] = done / total
        progress("dose study", round(100 * sum(shares)), 100 * len(chosen))

    progress("dose study", 0, 100 * len(chosen))
    with closing(LocalWorkers(min(jobs, len(chosen))) if jobs and chosen else Executor()) as executor:
        for number, result in executor.run(_study_series, [(series, design) for series in chosen], advance):
            advance(number, "", 1, 1)
            if isinstance(result, WorkerLost | str):
                results.reasons[number] = result if isinstance(result, str) else result.reason
                continue
            results.patients[number] = result[0]
            for task, pictures in result[1].items():
                if task not in results.pictures or number < results.pictures[task][0]:
                    results.pictures[task] = number, pictures
    return results


def _study_series(job: tuple[Series, Design], worker: Worker) -> tuple[Patient, dict[Task, Pictures]] | str:
    """The study, or why it failed. Raises only where the request is at fault, which would fail every other series."""
    series, design = job
    for request in design.methods.values():
        request.describe()
    # A simulated series keeps the dose tags of the scan that it was made from.
    protocol = replace(series.protocol, mas=None, ctdivol_mgy=None) if series.made_by else series.protocol
    try:
        with held(series.files):
            return study_stack(max(series.stacks, key=len), protocol, design, worker.progress)
    except Exception as error:
        logging.getLogger(__name__).debug("the series failed", exc_info=True)
        return one_line(error)

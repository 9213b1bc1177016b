"""Measure each case with the chosen metrics, and combine the results. It works on stacks."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import combinations

import numpy as np

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.progress import Progress, silent
from ldctkit.core.threads import usable_cores
from ldctkit.evaluation import measures
from ldctkit.evaluation.cases import Case
from ldctkit.evaluation.correspondence import checked
from ldctkit.evaluation.metric import Metric, SliceImages, SliceScores
from ldctkit.evaluation.options import EvaluateOptions
from ldctkit.evaluation.results import CaseResult, Comparison, Evaluation, Figure, Finding, Measurement, Scores
from ldctkit.evaluation.verdict import rank_tests, sum_up
from ldctkit.metrics.statistics import paired_t_test, summarise

_MAX_THREADS = 8
_SLICES_AT_ONCE = 8
_NOT_REGISTERED = (
    "the reference is a rescan, whose slices are offset or show the patient in another pose, and nothing is registered"
)


def evaluate_cases(
    cases: Sequence[Case], options: EvaluateOptions, notes: Sequence[str] = (), progress: Progress = silent
) -> Evaluation:
    """Raises if a metric that was asked for cannot be measured in any case."""
    cases, notes = _checked(cases, options, notes)
    metrics, named = _choose_metrics(options, cases), options.metric_names
    regions = {name: roi for metric in metrics for name, roi in metric.regions.items()}
    wanted = {m: [f for f in m.figures if f.metric in named or m.has_own_option or not named] for m in metrics}
    results = []
    for case in cases:
        with case.held():
            results.append(_measure(case, wanted, _naming(case, len(cases), progress)))
    overall = Measurement(scores=_means_over_series(results), notes=list(notes))
    for metric in metrics:
        overall.add(metric.score_all(results))
        for name in {figure.metric for figure in wanted[metric]}:
            if (name in named or metric.is_required()) and all(name in result.missing for result in results):
                raise LdctkitError(f"{name} was asked for and cannot be measured: {results[0].missing[name]}")
    figures = {
        f.key: f
        for own in wanted.values()
        for f in own
        if f.is_shown and any(f.key in s for s in overall.scores.values())
    }
    scores = {label: {key: own[key] for key in figures if key in own} for label, own in overall.scores.items()}

    tests = list(dict.fromkeys(scan.label for case in cases for scan in case.tests))
    findings = {label: _judge(label, metrics, [r for r in results if label in r.scores]) for label in tests}
    conventions = {
        "Window": f"{options.scoring_window}; images are clipped to it",
        "Region": "the patient only" if options.body else "the whole image, with padding as air",
        "Statistics": "each slice is scored, and a series' figure is the mean of its slices; intervals are Student's",
        **{heading: words for metric in metrics for heading, words in metric.conventions.items()},
        **{f"{name} region": f"{roi} (x, y and radius in pixels)" for name, roi in regions.items()},
    }
    notes = tuple(dict.fromkeys([*overall.notes, *_notes(results, scores)]))
    comparisons = _compare(results, list(scores), [figure.key for figure in figures.values() if figure.compared])
    verdict = rank_tests(tests, figures, scores, comparisons) if len(cases[0].tests) > 1 else []
    findings |= overall.findings
    verdict += [*overall.verdicts, *(sum_up(label, own) for label, own in findings.items())]
    return Evaluation(
        options, figures, tuple(results), scores, comparisons, tuple(verdict), findings, regions, conventions, notes
    )


def _checked(cases: Sequence[Case], options: EvaluateOptions, notes: Sequence[str]) -> tuple[list[Case], list[str]]:
    """All cases are checked before any is measured, so that a refusal comes early."""
    sound, notes = [], list(notes)
    for given in cases:
        case, remarks = checked(replace(given, shows_free_text=options.descriptions))
        sound.append(case)
        notes += remarks
        notes += [f"In {scan.label}, {note}." for scan in case.scans if scan.series for note in scan.series.notes]
    return sound, notes


def _judge(label: str, metrics: Sequence[Metric], results: Sequence[CaseResult]) -> list[Finding]:
    """Warnings come first."""
    findings = [finding for metric in metrics for finding in metric.judge(label, results)]
    if not any(finding.check == "lesions" for finding in findings):
        findings.append(measures.lesions.not_tested("No lesions were inserted; `probe` does that."))
    return sorted(findings, key=lambda finding: ("warning", "unsure", "untested", "pass", "info").index(finding.status))


def _choose_metrics(options: EvaluateOptions, cases: Sequence[Case]) -> list[Metric]:
    kinds = {name: kind for kind in measures.METRICS for name in kind.names}
    for name in options.metric_names:
        if name not in kinds:
            raise UsageError(f"there is no metric {name!r}; choose from {', '.join(kinds)}")
        if lacking := kinds[name].lacks(options, cases):
            raise UsageError(f"the metric {name} needs {lacking}")
    asked = [kinds[name] for name in options.metric_names or kinds]
    chosen = [kind for kind in measures.METRICS if kind in asked or kind.has_own_option]
    return [kind(options, cases) for kind in chosen if not kind.lacks(options, cases)]


def _measure(case: Case, wanted: dict[Metric, list[Figure]], progress: Progress) -> CaseResult:
    labels = [scan.label for scan in case.scans]
    result = CaseResult(case, columns={label: {} for label in labels}, scores={label: {} for label in labels})
    for metric in wanted:
        if metric.needs_registration(case):
            result.missing.update({figure.metric: _NOT_REGISTERED for figure in wanted[metric]})
    wanted = {metric: figures for metric, figures in wanted.items() if not metric.needs_registration(case)}
    for metric in wanted:
        result.add(metric.score_case(case, progress))
    _score_slices(result, wanted, progress)
    for metric, figures in wanted.items():
        for label, columns in result.columns.items():
            for key in (figure.key for figure in figures if figure.key in columns):
                if summary := metric.summarise(result, label, key):
                    result.scores[label][key] = summary
        measured = {figure.metric for figure in figures if any(figure.key in own for own in result.scores.values())}
        for name in (figure.metric for figure in figures if figure.metric not in measured):
            result.missing.setdefault(name, metric.why_missing)
    return result


def _score_slices(result: CaseResult, wanted: dict[Metric, list[Figure]], progress: Progress) -> None:
    """One threaded pass for all metrics, which holds only a few slices at a time."""
    case, count = result.case, len(result.case.geometry.slices)
    metrics = [metric for metric in wanted if type(metric).score_slice is not Metric.score_slice]
    keys = {figure.key for figures in wanted.values() for figure in figures}

    def score(images: SliceImages) -> list[SliceScores]:
        return [metric.score_slice(images) for metric in metrics]

    with ThreadPoolExecutor(min(_MAX_THREADS, usable_cores())) as pool:
        for start in range(0, count if metrics else 0, _SLICES_AT_ONCE):
            indices = range(start, min(start + _SLICES_AT_ONCE, count))
            reading = {scan: pool.submit(scan.stack.read, indices) for scan in case.scans}
            slices = [
                SliceImages(
                    case, start + place, {scan: chunk.result().hu[place] for scan, chunk in reading.items()}, padding
                )
                for place, padding in enumerate(reading[case.noisiest].result().padding)
            ]
            for index, by_metric in zip(indices, pool.map(score, slices), strict=True):
                for label, values in (item for scores in by_metric for item in scores.items()):
                    for key in keys & values.keys():
                        result.columns[label].setdefault(key, np.full(count, np.nan))[index] = values[key]
            progress("scoring", indices.stop, count)


def _means_over_series(results: Sequence[CaseResult]) -> Scores:
    """Where a label has several series, each counts once, however many slices it has."""
    overall: Scores = {}
    for label in sorted(dict.fromkeys(label for r in results for label in r.scores), key="reference".__eq__):
        own = [result.scores[label] for result in results if label in result.scores]
        means = {key: summarise([each[key].mean for each in own if key in each]) for scores in own for key in scores}
        overall[label] = dict(own[0]) if len(own) == 1 else {key: mean for key, mean in means.items() if mean}
    return overall


def _compare(results: Sequence[CaseResult], labels: Sequence[str], keys: Sequence[str]) -> tuple[Comparison, ...]:
    comparisons = []
    for key in keys:
        for second, first in combinations(labels, 2):
            both = [r for r in results if all(key in r.scores.get(label, ()) for label in (first, second))]
            if len(both) == 1:
                test = paired_t_test(*(both[0].columns[label][key] for label in (first, second)))
            else:
                test = paired_t_test(*([r.scores[label][key].mean for r in both] for label in (first, second)))
            if test:
                comparisons.append(Comparison(key, first, second, "slices" if len(both) == 1 else "series", test))
    return tuple(comparisons)


def _notes(results: Sequence[CaseResult], scores: Scores) -> list[str]:
    notes = [note for result in results for note in result.notes]
    if any(sum(label in result.scores for result in results) > 1 for label in scores):
        notes.append("Each series counts once in means, intervals and tests.")
    elif any(summary.ci95 for by_key in scores.values() for summary in by_key.values()):
        notes.append(
            "The unit is the slice. Adjacent slices are not independent, so intervals are too narrow and p too small; "
            "with several series, the unit is the series."
        )
    for reason in dict.fromkeys(reason for result in results for reason in result.missing.values() if reason):
        names = dict.fromkeys(name for result in results for name, own in result.missing.items() if own == reason)
        series = [str(result.case.number) for result in results if reason in result.missing.values()]
        where = "" if len(series) == len(results) else f" in series {', '.join(series)}"
        notes.append(f"Not measured{where}: {', '.join(names)}. The reason: {reason}.")
    return notes


def _naming(case: Case, count: int, progress: Progress) -> Progress:
    prefix = f"series {case.number} of {count}: " if count > 1 else ""
    return lambda phase, done, total: progress(prefix + phase, done, total)

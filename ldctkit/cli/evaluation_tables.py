"""An evaluation in the terminal."""

from rich import box
from rich.table import Column, Table
from rich.text import Text

from ldctkit.cli.console import console, plain, show
from ldctkit.evaluation import wording
from ldctkit.evaluation.catalogue import METRICS
from ldctkit.evaluation.findings import findings
from ldctkit.evaluation.results import Evaluation, TimeCurves

_SPREAD = ("SD", "range", "95 % CI")
_STATUS_STYLES = {"pass": "green", "warning": "bold red", "info": "cyan"}


def show_evaluation(evaluation: Evaluation) -> None:
    show(Text(wording.scope(evaluation), "bold"))
    for result in evaluation.results:
        width = max(len(scan.label) for scan in result.case.scans)
        show(result.case.title, *(f"  {scan.label:{width}}  {plain(scan.member.path)}" for scan in result.case.scans))
    curves = [_curves(result.case.number, result.curves) for result in evaluation.results if result.curves]
    for table in (_by_series(evaluation), *_scores(evaluation), *curves, _comparisons(evaluation), _probes(evaluation)):
        if table.rows:
            show("", table)
    show_findings(evaluation)
    show("", *(f"Note: {note}" for note in wording.caveats(evaluation)))


def show_findings(evaluation: Evaluation) -> None:
    for label, own in findings(evaluation).items():
        show("", Text(label, "bold"))
        for finding in own:
            status = f"  {finding.status:8}", _STATUS_STYLES[finding.status]
            show(Text.assemble(status, f"{finding.headline}. {finding.detail}"))


def _table(title: str, names: list[str], figures: list[str]) -> Table:
    """A narrow terminal folds cells, and never cuts a figure short."""
    columns = [Column(name, overflow="fold") for name in names]
    columns += [Column(name, justify="right", overflow="fold") for name in figures]
    return Table(
        *columns,
        title=Text(title, "bold"),
        title_justify="left",
        min_width=min(len(title), console().width),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )


def _scores(evaluation: Evaluation) -> list[Table]:
    """One table for each basis, so that the window stands over the figures that depend on it."""
    tables: dict[str, Table] = {}
    for metric in wording.metrics_in(evaluation.scores):
        basis = wording.basis(metric, evaluation)
        title = f"In the window {basis}" if basis else "Independent of the window"
        table = tables.setdefault(basis, _table(title, ["metric", "scan"], ["mean", *_SPREAD]))
        scored = {label: scores[metric.key] for label, scores in evaluation.scores.items() if metric.key in scores}
        for place, (label, summary) in enumerate(scored.items()):
            spread = wording.spread(metric, summary)
            mean = Text(metric.show(summary.mean), "bold")
            table.add_row("" if place else metric.heading, label, mean, *(spread.get(name, "") for name in _SPREAD))
    return [tables[basis] for basis in sorted(tables, key=lambda basis: not basis)]


def _by_series(evaluation: Evaluation) -> Table:
    metrics = wording.headline_metrics(evaluation.scores)
    title = f"By series, in the window {evaluation.settings.window}"
    table = _table(title, ["series", "scan"], [metric.heading for metric in metrics])
    for result in evaluation.results if metrics and len(evaluation.results) > 1 else ():
        for place, (label, scores) in enumerate(result.scores.items()):
            cells = [metric.show(scores[metric.key].mean) if metric.key in scores else "" for metric in metrics]
            table.add_row("" if place else str(result.case.number), label, *cells)
    return table


def _curves(number: int, curves: TimeCurves) -> Table:
    table = _table(f"Mean HU, series {number}", ["time (s)" if curves.axis == "time_s" else "frame"], list(curves.hu))
    for time, *values in zip(curves.times, *curves.hu.values(), strict=True):
        table.add_row(f"{time:.4g}", *(f"{value:.1f}" for value in values))
    return table


def _comparisons(evaluation: Evaluation) -> Table:
    table = _table(
        f"Paired t-tests, in the window {evaluation.settings.window}",
        ["metric", "difference"],
        ["mean", "95 % CI", "over", "p"],
    )
    for comparison in sorted(evaluation.comparisons, key=lambda each: list(METRICS).index(each.metric)):
        metric, difference = METRICS[comparison.metric], comparison.test.difference
        table.add_row(
            metric.heading,
            f"{comparison.first} - {comparison.second}",
            Text(metric.show(difference.mean, "+"), "bold"),
            wording.spread(metric, difference)["95 % CI"],
            f"{difference.n} {comparison.unit}",
            wording.p_value(comparison.test.p).removeprefix("= "),
        )
    return table


def _probes(evaluation: Evaluation) -> Table:
    table = _table("Inserted lesions", ["series", "method"], ["mm", "HU", "kept (%)", "d′ before", "d′ after"])
    for result in evaluation.results:
        for probe in result.probes:
            for lesion in probe.lesions:
                figures = f"{lesion.diameter_mm:g}", f"{lesion.contrast_hu:+g}", f"{100 * lesion.kept.mean:.0f}"
                d_primes = f"{lesion.d_prime_before:.2f}", f"{lesion.d_prime_after:.2f}"
                table.add_row(str(result.case.number), probe.method, *figures, *d_primes)
    return table

"""The tables that the terminal and the report share."""

from collections.abc import Sequence

from ldctkit.evaluation.results import CaseResult, Evaluation, Figure, Table
from ldctkit.metrics.statistics import PairedTest


def headline_table(evaluation: Evaluation) -> Table:
    """The main figures of each scan of each series."""
    figures = [figure for figure in evaluation.figures.values() if figure.headline]
    rows = []
    for result in evaluation.results if figures else ():
        for place, (label, scores) in enumerate(result.scores.items()):
            cells = [figure.show(scores[figure.key].mean) if figure.key in scores else "" for figure in figures]
            rows.append(["" if place else str(result.case.number), label, *cells])
    title = f"The main figures, in the window {evaluation.options.basis}"
    return Table(
        title, ["series", "scan"], [f"{figure.heading}\n{figure.better} is better" for figure in figures], rows
    )


def series_table(evaluation: Evaluation, result: CaseResult) -> Table:
    """The means of one series among several."""
    rows = []
    for key, figure in evaluation.figures.items():
        cells = [figure.show(scores[key].mean) if key in scores else "" for scores in result.scores.values()]
        if any(cells):
            rows.append([figure.heading, figure.better, *cells])
    return Table(f"Figures of series {result.case.number}", ["metric", "better"], list(result.scores), rows)


def score_tables(evaluation: Evaluation) -> list[Table]:
    """One table for each basis, so that the window stands over the figures that depend on it; then the t-tests."""
    rows: dict[str, list[list[str]]] = {}
    for figure in sorted(evaluation.figures.values(), key=lambda figure: not figure.basis):
        title = f"In the window {figure.basis}" if figure.basis else "Independent of the window"
        scored = {label: scores[figure.key] for label, scores in evaluation.scores.items() if figure.key in scores}
        for place, (label, summary) in enumerate(scored.items()):
            sd = "" if summary.sd is None else figure.show(summary.sd)
            extremes = (summary.min, summary.max) if summary.n > 1 else None
            cells = [figure.show(summary.mean), sd, _interval(figure, extremes), _interval(figure, summary.ci95)]
            rows.setdefault(title, []).append(
                ["" if place else figure.heading, "" if place else figure.better, label, *cells]
            )
    tables = [
        Table(title, ["metric", "better", "scan"], ["mean", "SD", "range", "95 % CI"], own)
        for title, own in rows.items()
    ]
    return [*tables, _t_tests(evaluation)]


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def significance(test: PairedTest, unit: str) -> str:
    """A clause on a difference."""
    p = f"p {p_value(test.p)}" if test.p < 0.001 else f"p = {p_value(test.p)}"
    clause = f"which is {'significant' if test.p < 0.05 else 'not significant'} ({p}, over {test.difference.n} {unit}"
    return f"{clause}, which are not independent)" if unit == "slices" and test.p < 0.05 else f"{clause})"


def _t_tests(evaluation: Evaluation) -> Table:
    rows = []
    for comparison in evaluation.comparisons:
        figure, difference = evaluation.figures[comparison.metric], comparison.test.difference
        names = [figure.heading, f"{comparison.first} - {comparison.second}"]
        cells = [figure.show(difference.mean, "+"), _interval(figure, difference.ci95)]
        rows.append([*names, *cells, f"{difference.n} {comparison.unit}", p_value(comparison.test.p)])
    title = f"Paired t-tests, in the window {evaluation.options.basis}"
    return Table(title, ["metric", "difference"], ["mean", "95 % CI", "over", "p"], rows)


def _interval(figure: Figure, bounds: Sequence[float | None] | None) -> str:
    return " to ".join(figure.show(bound) for bound in bounds or () if bound is not None)

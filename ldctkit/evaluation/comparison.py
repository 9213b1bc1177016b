"""Combine the results of the cases, and test the differences between methods."""

from collections.abc import Sequence
from itertools import combinations

from ldctkit.evaluation.catalogue import METRICS
from ldctkit.evaluation.results import CaseResult, Comparison, Scores
from ldctkit.metrics.statistics import paired_t_test, summarise


def overall_scores(results: Sequence[CaseResult]) -> Scores:
    """Where a label has several series, each counts once, however many slices it has."""
    labels = dict.fromkeys(label for result in results for label in result.scores)
    overall: Scores = {}
    for label in sorted(labels, key=lambda label: label == "reference"):
        own = [result.scores[label] for result in results if label in result.scores]
        combined = {key: summarise([scores[key].mean for scores in own if key in scores]) for key in METRICS}
        overall[label] = dict(own[0]) if len(own) == 1 else {key: value for key, value in combined.items() if value}
    return overall


def compare(results: Sequence[CaseResult], labels: Sequence[str]) -> tuple[Comparison, ...]:
    comparisons = []
    for second, first in combinations(labels, 2):
        for key in (key for key, metric in METRICS.items() if metric.compared):
            both = [r for r in results if all(key in r.scores.get(label, ()) for label in (first, second))]
            if len(both) == 1:
                test = paired_t_test(*(both[0].columns[label][key] for label in (first, second)))
            else:
                test = paired_t_test(*([r.scores[label][key].mean for r in both] for label in (first, second)))
            if test:
                comparisons.append(Comparison(key, first, second, "slices" if len(both) == 1 else "series", test))
    return tuple(comparisons)

"""The few sentences at the top of an evaluation: which test is best, and what is wrong with each."""

from collections.abc import Mapping, Sequence

from ldctkit.evaluation.results import Comparison, Figure, Finding, Scores
from ldctkit.evaluation.tables import significance

_CLOSENESS = ("psnr", "ssim", "rmse", "mse")


def rank_tests(
    labels: Sequence[str], figures: Mapping[str, Figure], scores: Scores, comparisons: Sequence[Comparison]
) -> list[str]:
    """Which of several tests is closest to the reference, by how much, and whether that is significant."""
    if len(labels) < 2:
        return []
    key = next((key for key in _CLOSENESS if all(key in scores[label] for label in labels)), None)
    if key is None:
        return ["Without a reference that shows the same slices, no test can be called the most faithful."]
    figure = figures[key]
    best, second = sorted(labels, key=lambda label: scores[label][key].mean, reverse=figure.better == "higher")[:2]
    if scores[best][key].mean == scores[second][key].mean:
        return [f"{best} and {second} are equally close to the reference."]
    lead = f"{figure.show(abs(scores[best][key].mean - scores[second][key].mean))} {figure.unit}".rstrip()
    sentence = f"{best} is best, in that it is closest to the reference: its {figure.title} is {lead} {figure.better}"
    for comparison in comparisons:
        if comparison.metric == key and {comparison.first, comparison.second} == {best, second}:
            return [f"{sentence} than that of {second}, {significance(comparison.test, comparison.unit)}."]
    return [f"{sentence} than that of {second}. There are too few slices to tell whether that is significant."]


def sum_up(label: str, findings: Sequence[Finding]) -> str:
    """One sentence on a test. It reassures only of what was checked."""
    warnings = [_lower(finding.headline) for finding in findings if finding.status == "warning"]
    passed = sum(finding.status == "pass" for finding in findings)
    if warnings:
        sentence = f"{label} has {'a warning' if len(warnings) == 1 else f'{len(warnings)} warnings'}: "
        sentence += "; ".join(warnings) + "."
    elif passed:
        sentence = f"{label} has no warning, and passed {'one check' if passed == 1 else f'{passed} checks'}."
    else:
        sentence = f"Nothing that was measured shows whether {label} is faithful."
    if doubts := [_lower(finding.headline) for finding in findings if finding.status == "unsure"]:
        sentence += f" Less surely, {'; '.join(doubts)}."
    if any(finding.status == "untested" and finding.check == "lesions" for finding in findings):
        sentence += " Lesions were not tested."
    return sentence


def _lower(headline: str) -> str:
    return headline if headline[1].isupper() else headline[0].lower() + headline[1:]

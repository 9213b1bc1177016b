"""What a method leaves of lesions that are inserted into the input, judged by model observers."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.progress import Progress
from ldctkit.evaluation.cases import Case, Scan
from ldctkit.evaluation.metric import Metric, in_series
from ldctkit.evaluation.options import RECORDED, EvaluateOptions
from ldctkit.evaluation.probe import MIN_GAIN, LesionResult, Probe, run_probe
from ldctkit.evaluation.results import CaseResult, Figure, Finding, Lines, Measurement, Plot, Table
from ldctkit.evaluation.tables import significance
from ldctkit.methods.denoising import Denoise
from ldctkit.methods.devices import resolve_device
from ldctkit.metrics.detectability import MAX_GAIN_BY_BLUR, MAX_TELLING_D_PRIME, Estimate
from ldctkit.metrics.statistics import Summary, paired_t_test
from ldctkit.version import __version__

_GAIN = "d_prime_gain"
_MIN_LEAD_PERCENT = 1
_NO_ROOM = "too little even tissue was found to insert lesions in"


class Lesions(Metric):
    """A test is probed only with the settings that it records. Any other run stands apart, under a label of its own."""

    names = ("probe",)
    has_own_option = True
    why_missing = _NO_ROOM
    figures = (Figure(_GAIN, "probe", "Lesions' d′, after over before", "", 2, "higher", headline=True),)

    def __init__(self, options: EvaluateOptions, cases: Sequence[Case]) -> None:
        if not cases[0].input:
            raise UsageError("`probe` inserts lesions into the low-dose series; name it with `input`")
        resolve_device(options.device)  # a mistake here is an error, not a reason why a test cannot be repeated
        if options.weights and not options.weights.exists():
            raise UsageError(f"there are no `weights` at {options.weights}")
        self.options = options
        self._runs: dict[int, dict[str, Denoise]] = {}
        self._why_not: dict[str, str] = {}
        for case in cases:
            runs = self._runs[case.number] = {}
            for test in case.tests:
                try:
                    runs[test.label] = self._repeat(test)
                except LdctkitError as error:
                    self._why_not[test.label] = str(error)
            repeated = {method.spec.name for method in runs.values()}
            for name in options.probe:
                if name not in (RECORDED, *repeated):
                    runs[f"{name} (probe only)"] = self._as_asked(name)
        described = {(label, str(run.describe())) for runs in self._runs.values() for label, run in runs.items()}
        self.conventions = {f"Probe of {label}": settings for label, settings in sorted(described)}

    @staticmethod
    def lacks(options: EvaluateOptions, cases: Sequence[Case]) -> str | None:
        return None if options.probe else "`probe`"

    def is_required(self) -> bool:
        return False

    def score_case(self, case: Case, progress: Progress) -> Measurement:
        found, tests = Measurement(), [test.label for test in case.tests]
        for label, method in self._runs[case.number].items():
            if not (probe := run_probe(case.noisiest.stack, method, self.options.tasks, progress)):
                return Measurement()
            found.probes[label] = probe
            found.plots.extend(_plots(label, probe))
            found.tables.append(_table(f"Inserted lesions in series {case.number}, through {label}", probe))
            if probe.untested:
                found.notes.append(f"There is no room for these lesions: {'; '.join(t.label for t in probe.untested)}.")
            if label in tests:
                gains = [_credited_gain(lesion) for lesion in probe.lesions]
                summary = Summary(math.exp(np.log(gains).mean()), len(gains), min=min(gains), max=max(gains))
                found.scores[label] = {_GAIN: summary}
        if not found.scores:
            found.missing["probe"] = "" if found.probes or not self._runs[case.number] else _NO_ROOM
        return found

    def score_all(self, results: Sequence[CaseResult]) -> Measurement:
        labels = dict.fromkeys(label for result in results for label in result.probes)
        apart = [label for label in labels if all(label not in result.scores for result in results)]
        findings = {label: [_finding(label, results)] for label in apart}
        return Measurement(
            findings=findings, verdicts=_rank([label for label in labels if label not in apart], results)
        )

    def judge(self, label: str, results: Sequence[CaseResult]) -> Iterator[Finding]:
        probed = [result for result in results if label in result.probes]
        if probed:
            yield _finding(label, results)
        if len(probed) < len(results):
            why = (
                f"The probe cannot repeat it: {self._why_not[label]}."
                if label in self._why_not
                else f"In the input, {_NO_ROOM}."
            )
            if any(own.endswith("(probe only)") for result in results for own in result.probes):
                why += " The figures under 'probe only' are of another run, and may not hold for it."
            yield not_tested(why, " in every series" if probed else "")

    def _repeat(self, test: Scan) -> Denoise:
        """The run that made the test. Raises, with the reason, if it cannot be had or the user asked for another."""
        options, provenance = self.options, test.series.provenance if test.series else None
        if not (provenance and provenance.kind == "denoise" and "method" in provenance.settings):
            raise LdctkitError("it holds no record of an ldctkit method and its settings")
        if provenance.version != __version__:
            raise LdctkitError(f"it was made by ldctkit {provenance.version}, whose pixels differ; denoise it again")
        settings = provenance.settings
        if RECORDED not in options.probe and settings["method"] not in options.probe:
            raise LdctkitError(f"it was made with {settings['method']}, which `probe` does not name")
        if options.strength not in (None, settings.get("strength")):
            raise LdctkitError("it was made with another `strength` than was given")
        for name, value in settings.items():
            if name != "weights" and str(value).startswith("#"):
                raise LdctkitError(f"it records only a hash of its {name.replace('_', ' ')}")
        for weights in dict.fromkeys([None, options.weights]):
            with suppress(LdctkitError):  # its text may hold a path, which must stay out of the report
                return Denoise.from_settings(settings, device=options.device, weights=weights)
        if "weights" in settings:
            raise LdctkitError("it was made with other weights; name their file with `weights`")
        raise LdctkitError(f"the method {settings['method']} is not installed here as it was then")

    def _as_asked(self, name: str) -> Denoise:
        options = self.options
        strength: dict[str, Any] = {} if options.strength is None else {"strength": options.strength}
        return Denoise.create(name, weights=options.weights, device=options.device, seed=options.seed, **strength)


def not_tested(why: str, where: str = "") -> Finding:
    detail = f"A small or faint lesion can vanish while every other check passes. {why}"
    return Finding("lesions", "untested", f"Lesions were not tested{where}", detail)


def _finding(label: str, results: Sequence[CaseResult]) -> Finding:
    """Of the series in which lesions fare worst."""

    def count_fallen(result: CaseResult) -> tuple[int, float]:
        lesions = result.probes[label].lesions
        fallen = sum(lesion.gain.value < MIN_GAIN for lesion in lesions)
        is_fault = any(lesion.is_worse for lesion in lesions) or 2 * fallen > max(len(lesions), 2)
        return fallen if is_fault else 0, -min(lesion.gain.value for lesion in lesions)

    result = max((result for result in results if label in result.probes), key=count_fallen)
    lesions, (fallen, _) = result.probes[label].lesions, count_fallen(result)
    worst, kept = min(lesions, key=lambda lesion: lesion.gain.value), [100 * lesion.kept.mean for lesion in lesions]
    change = (
        f"{worst.task.label}, goes from {worst.d_prime_before:.1f} to {worst.d_prime_after:.1f}. "
        f"Lesions keep {min(kept):.0f} to {max(kept):.0f} % of their contrast."
    )
    if fallen:
        detail = f"A model observer's detectability (d′) falls for {fallen} of {len(lesions)} kinds of inserted lesion"
        return Finding(
            "lesions",
            "warning",
            "Lesions are harder to see",
            f"{detail}{in_series(result, results)}. The worst, {change}",
        )
    detail = f"A model observer's detectability (d′) was measured on inserted lesions. The worst, {change}"
    if all(
        lesion.gain.ci95[0] > MAX_GAIN_BY_BLUR and lesion.d_prime_before <= MAX_TELLING_D_PRIME for lesion in lesions
    ):
        return Finding("lesions", "pass", "Lesions are easier to see", detail)
    if worst.gain.value < MIN_GAIN:
        return Finding(
            "lesions", "unsure", "Some lesions may be harder to see", f"{detail} The fall is within its interval."
        )
    return Finding("lesions", "pass", "Lesions are no harder to see", detail)


def _rank(labels: Sequence[str], results: Sequence[CaseResult]) -> list[str]:
    """Which test keeps lesions most visible, over several series, or else over the kinds of lesion."""
    shared = [result for result in results if all(label in result.probes for label in labels)]
    if len(labels) < 2 or not shared:
        return []
    logs = {}
    for label in labels:
        by_series = [[math.log(_credited_gain(lesion)) for lesion in result.probes[label].lesions] for result in shared]
        logs[label] = by_series[0] if len(shared) == 1 else [float(np.mean(own)) for own in by_series]
    best, second = sorted(labels, key=lambda label: -np.mean(logs[label]))[:2]
    percent = 100 * math.expm1(np.mean(logs[best]) - np.mean(logs[second]))
    if percent < _MIN_LEAD_PERCENT:
        return [
            f"For lesions, {best} and {second} are level: their d′ differs by under {_MIN_LEAD_PERCENT} % on average."
        ]
    sentence = f"{best} is best for lesions: their d′ is on average {percent:.0f} % higher than with {second}"
    if test := paired_t_test(logs[best], logs[second]):
        sentence += ", " + significance(test, "kinds of lesion" if len(shared) == 1 else "series")
    return [f"{sentence}."]


def _credited_gain(lesion: LesionResult) -> float:
    """A lesion that was plain to see already can lose, but its gain says nothing."""
    return lesion.gain.value if lesion.d_prime_before <= MAX_TELLING_D_PRIME else min(lesion.gain.value, 1.0)


def _table(title: str, probe: Probe) -> Table:
    """Each lesion's least favourable reading."""
    rows = []
    for lesion in probe.lesions:
        d_primes = f"{lesion.d_prime_before:.2f}", f"{lesion.d_prime_after:.2f}", _with_interval(lesion.gain)
        rows.append([lesion.task.label, lesion.reading.label, f"{100 * lesion.kept.mean:.0f}", *d_primes])
    headings = ["contrast kept (%)", "d′ before", "d′ after", "after / before (95 % CI)"]
    return Table(f"{title}; a higher d′ is better", ["lesion", "least favourable observer"], headings, rows)


def _with_interval(estimate: Estimate) -> str:
    return f"{estimate.value:.2f} ({estimate.ci95[0]:.2f} to {estimate.ci95[1]:.2f})"


def _plots(label: str, probe: Probe) -> list[Plot]:
    """None where no two lesions differ by their size alone: the table then says all."""
    kept: Lines = {}
    gains: Lines = {}
    by_size = sorted(probe.lesions, key=lambda lesion: lesion.diameter_mm)
    for contrast_hu in dict.fromkeys(lesion.contrast_hu for lesion in probe.lesions):
        name, lesions = f"{contrast_hu:+g} HU", [each for each in by_size if each.contrast_hu == contrast_hu]
        diameters_mm = [lesion.diameter_mm for lesion in lesions]
        kept[name] = diameters_mm, [100 * lesion.kept.mean for lesion in lesions]
        gains[name] = diameters_mm, [lesion.gain.value for lesion in lesions]
    if len(kept) == len(probe.lesions):
        return []
    how = "Spheres were added to even tissue of the input, which was denoised with and without them."
    observer = "Under 1, a lesion is harder to see than in the input. This is a model observer, not a reader."
    return [
        Plot(f"Lesions' contrast through {label}", how, "Diameter (mm)", "Kept (%)", kept, (0, 100)),
        Plot(f"Lesions' detectability through {label}", observer, "Diameter (mm)", "d′ after / before", gains, (1,)),
    ]

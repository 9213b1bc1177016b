"""A phantom's inserts and noise, found without coordinates, and compared between the scans."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ldctkit.core.progress import Progress
from ldctkit.evaluation.cases import Case
from ldctkit.evaluation.measures.regions import MIN_SHARPNESS_KEPT, mtf_line
from ldctkit.evaluation.metric import Metric, in_series
from ldctkit.evaluation.options import EvaluateOptions
from ldctkit.evaluation.phantom import InsertResult, PhantomResult, measure_phantom
from ldctkit.evaluation.phantom_layout import find_layout
from ldctkit.evaluation.results import (
    FREQUENCY,
    CaseResult,
    Figure,
    Finding,
    Lines,
    Map,
    Measurement,
    Place,
    Plot,
    Table,
)
from ldctkit.evaluation.roi import Roi
from ldctkit.metrics.statistics import Summary

_NOISE = "phantom_noise_hu"
_MAX_SHIFT_HU, _MAX_SHIFT_SHARE = 4.0, 0.02  # whichever is larger; the share is of the insert's contrast
_MIN_D_PRIME_KEPT = 0.9


class Phantom(Metric):
    names = ("phantom",)
    has_own_option = True
    why_missing = "no even patch was found to measure the noise in"
    figures = (Figure(_NOISE, "phantom", "Noise in the uniform part", "HU", 1, "lower"),)

    def __init__(self, options: EvaluateOptions, cases: Sequence[Case]) -> None:
        self.options = options
        self._found: dict[int, dict[str, PhantomResult]] = {}
        self.conventions = {
            "Phantom": "after AAPM TG-233; its d′ follows from the TTF and the spectrum, as if the method were linear"
        }

    @staticmethod
    def lacks(options: EvaluateOptions, cases: Sequence[Case]) -> str | None:
        return None if options.phantom else "`phantom`"

    def is_required(self) -> bool:
        return False  # the search raises where it finds nothing

    def score_case(self, case: Case, progress: Progress) -> Measurement:
        layout, found = find_layout(case.noisiest.stack, progress), Measurement()
        results = self._found[case.number] = {}
        for done, scan in enumerate(case.scans, start=1):
            own = results[scan.label] = measure_phantom(scan.stack, layout, self.options.tasks)
            document = own.as_json()
            found.details[scan.label] = {"inserts": document.pop("inserts"), "phantom": document}
            found.columns[scan.label] = _columns(own, len(scan.stack))
            if math.isfinite(own.noise_hu):
                found.scores[scan.label] = {_NOISE: Summary(own.noise_hu, max(1, len(own.uniform_slices)))}
            progress("measuring the phantom", done, len(case.scans))
        first = results[case.noisiest.label]
        for number, insert in enumerate(first.inserts, start=1):
            slices = case.geometry.planes[list(insert.slices)] + 1
            radius_px = insert.diameter_mm / 2 / max(case.geometry.spacing_mm)
            found.regions[f"Insert {number}"] = Roi(
                insert.x, insert.y, radius_px, (int(slices.min()), int(slices.max()))
            )
        if not first.inserts:
            found.notes.append("No round insert was found in the phantom.")
        elif not first.uniform_slices:
            found.notes.append("The phantom has no uniform slice, so its noise was measured between the inserts.")
        if any(insert.ttf and not insert.is_ttf_reliable for insert in first.inserts):
            found.notes.append("A TTF in brackets is of a small or faint insert, and too noisy to compare.")
        found.tables.extend([_insert_table(case, results), _d_prime_table(case, results)])
        found.plots.extend(_plots(results))
        spectra = {label: own.spectrum_2d for label, own in results.items() if own.spectrum_2d is not None}
        caption = (
            "Zero frequency lies in the middle, and {:.2f} cycles per mm at the top. Each is scaled to its own peak."
        )
        found.maps.append(
            Map(
                "The phantom's noise spectrum in two dimensions", caption.format(first.max_frequency_per_mm[0]), spectra
            )
        )
        return found

    def judge(self, label: str, results: Sequence[CaseResult]) -> Iterator[Finding]:
        """Of each kind, the finding of the series that fares worst."""
        by_check: dict[str, Finding] = {}
        for result in results:
            if other := result.case.input or result.case.reference:
                found = self._found[result.case.number]
                against = f"the {other.label}{in_series(result, results)}"
                for finding in _compare(result.case, found[other.label], found[label], against):
                    if finding.check not in by_check or finding.status == "warning":
                        by_check[finding.check] = finding
        yield from by_check.values()


def _compare(case: Case, before: PhantomResult, after: PhantomResult, against: str) -> Iterator[Finding]:
    pairs = list(enumerate(zip(before.inserts, after.inserts, strict=True), start=1))

    def where(insert: InsertResult) -> tuple[Place]:
        return (Place.of(case, insert.slices[len(insert.slices) // 2]),)

    def shift_in_tolerances(old: InsertResult, new: InsertResult) -> float:
        return abs(new.hu - old.hu) / max(_MAX_SHIFT_HU, _MAX_SHIFT_SHARE * abs(old.contrast_hu))

    if pairs:
        number, (old, new) = max(pairs, key=lambda pair: shift_in_tolerances(*pair[1]))
        detail = f"Insert {number} moves most: it reads {new.hu:.1f} HU, against {old.hu:.1f} in {against}."
        if shift_in_tolerances(old, new) > 1:
            yield Finding("insert_hu", "warning", "An insert's HU is shifted", detail, where(old))
        else:
            yield Finding("insert_hu", "pass", "The inserts keep their HU", detail)
    if sharp := [
        pair for pair in pairs if pair[1][0].is_ttf_reliable and math.isfinite(pair[1][0].ttf50 + pair[1][1].ttf50)
    ]:
        number, (old, new) = min(sharp, key=lambda pair: pair[1][1].ttf50 / pair[1][0].ttf50)
        detail = (
            f"At the rim of insert {number} ({old.contrast_hu:+.0f} HU), detail keeps half of its contrast up to "
            f"{new.ttf50:.2f} cycles per mm (TTF 50 %), against {old.ttf50:.2f} in {against}."
        )
        if new.ttf50 < MIN_SHARPNESS_KEPT * old.ttf50:
            yield Finding("ttf", "warning", "An insert is less sharp", detail, where(old))
        else:
            yield Finding("ttf", "pass", "The clear inserts keep their sharpness", detail)
    earlier = {(own.task, own.insert): own for own in before.d_primes}
    gains = {
        own.task: min(own.npwe / first.npwe, own.cho / first.cho)
        for own in after.d_primes
        if (first := earlier.get((own.task, own.insert)))
    }
    if gains:
        task = min(gains, key=gains.__getitem__)
        detail = (
            f"For the worst lesion, {task.label}, a model observer's d′ is {gains[task]:.2f} times that in {against}."
        )
        if gains[task] < _MIN_D_PRIME_KEPT:
            yield Finding("phantom_d_prime", "warning", "In the phantom, lesions would be harder to see", detail)
        else:
            detail += " This flatters a method that treats edges and noise differently: `probe` is the stricter test."
            yield Finding("phantom_d_prime", "info", "The phantom's d′ does not fall", detail)


def _columns(result: PhantomResult, slices: int) -> dict[str, np.ndarray]:
    """For the CSV file: each insert's figures, in the rows of the slices that it fills."""
    columns = {}
    for number, insert in enumerate(result.inserts, start=1):
        for key, value in (("hu", insert.hu), ("cnr", insert.cnr), ("ttf50", insert.ttf50)):
            columns[f"insert_{number}_{key}"] = np.where(np.isin(range(slices), insert.slices), value, np.nan)
    return columns


def _insert_table(case: Case, results: dict[str, PhantomResult]) -> Table:
    rows = []
    for number, versions in enumerate(zip(*(own.inserts for own in results.values()), strict=True), start=1):
        name = f"{number}: {versions[0].diameter_mm:.0f} mm at {versions[0].x:.0f},{versions[0].y:.0f}"
        for place, (label, insert) in enumerate(zip(results, versions, strict=True)):
            ttfs = ["" if math.isnan(value) else f"{value:.3f}" for value in (insert.ttf50, insert.ttf10)]
            ttfs = [f"({text})" if text and not insert.is_ttf_reliable else text for text in ttfs]
            rows.append(
                [
                    "" if place else name,
                    label,
                    f"{insert.hu:.1f}",
                    f"{insert.contrast_hu:+.1f}",
                    f"{insert.cnr:.2f}",
                    *ttfs,
                ]
            )
    title = f"Inserts of series {case.number}; higher CNR and TTF are better"
    return Table(title, ["insert", "scan"], ["HU", "contrast", "CNR", "TTF 50 % (1/mm)", "TTF 10 % (1/mm)"], rows)


def _d_prime_table(case: Case, results: dict[str, PhantomResult]) -> Table:
    rows: dict[tuple[str, int], list[list[str]]] = {}
    for label, result in results.items():
        for own in result.d_primes:
            lines = rows.setdefault((own.task.label, own.insert), [])
            names = ["", ""] if lines else [own.task.label, str(own.insert + 1)]
            lines.append([*names, label, f"{own.npwe:.1f}", f"{own.cho:.1f}"])
    title = f"d′ from the TTF and the spectrum in series {case.number}; higher is better"
    return Table(title, ["lesion", "insert", "scan"], ["NPWE", "CHO"], [line for own in rows.values() for line in own])


def _plots(results: dict[str, PhantomResult]) -> Iterator[Plot]:
    power: Lines = {
        label: (own.spectrum.frequency_per_mm, own.spectrum.power_hu2_mm2)
        for label, own in results.items()
        if own.spectrum
    }
    yield Plot("The phantom's noise spectrum", "Averaged over direction.", FREQUENCY, "Power (HU² mm²)", power, (0,))
    for number, versions in enumerate(zip(*(own.inserts for own in results.values()), strict=True), start=1):
        if versions[0].is_ttf_reliable:
            lines: Lines = {label: mtf_line(own.ttf) for label, own in zip(results, versions, strict=True) if own.ttf}
            caption = f"The sharpness of an edge of {versions[0].contrast_hu:+.0f} HU."
            yield Plot(f"TTF of insert {number}", caption, FREQUENCY, "TTF", lines, (0.1, 0.5))

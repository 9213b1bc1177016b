"""For each task, the lowest dose at which d′ is not worse than at the routine dose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ldctkit.evaluation.dose_study.results import CONTROLS, NONE, THICKER, Point
from ldctkit.metrics.detectability import MAX_GAIN_BY_BLUR, MAX_TELLING_D_PRIME, Estimate, Reading
from ldctkit.physics.lesions import Task

_MIN_NOISE_SHARE = 0.5  # of the variance that the observer sees; under it, any dose would pass for the routine one
_MAX_FALSE_SPECKS = 0.5
_FAINT_D_PRIME = 4.0

Place = tuple[str, float]
"""A method and a dose."""


@dataclass(frozen=True)
class Verdict:
    task: Task
    dose: float | None
    """The lowest that was tested and is not worse. None if no saving is shown."""
    method: str | None
    """With which that holds. It is a control if denoising adds nothing to the saving."""
    dose_ci95: tuple[float, float] | None
    """Of the dose at which d′ reaches the margin, interpolated. It ends at the lowest dose that was tested."""
    ctdivol_mgy: float | None
    """At `dose`."""
    reading: Reading
    of_routine: Estimate
    """The least favourable d′ over the routine one: at `dose`, or else the best at the highest reduced dose."""
    credited: dict[str, float | None]
    """For each method, the lowest dose that it makes possible and the controls do not."""
    sentence: str

    def as_json(self) -> dict[str, Any]:
        own = {"task": self.task.name, "saving": self.dose is not None, "dose": self.dose, "dose_ci95": self.dose_ci95}
        own |= {"method": self.method, "ctdivol_mgy": self.ctdivol_mgy, "credited": self.credited}
        return own | {
            "observer": self.reading.label,
            **self.of_routine.as_json("of_routine"),
            "sentence": self.sentence,
        }


def judge(points: Sequence[Point], margin: float, ctdivol_mgy: float | None) -> Verdict:
    """From all points of one task. This is a test of non-inferiority, at a one-sided level of 2.5 %."""
    by_place = {(point.method, point.dose): point for point in points}
    routine, task = by_place[NONE, 1.0], points[0].task
    shares = {place: point.weakest(routine)[1] for place, point in by_place.items()}
    doses = sorted({point.dose for point in points} - {1.0}, reverse=True)
    lowest = {name: _lowest_dose(name, doses, shares, margin) for name in dict.fromkeys(p.method for p in points)}
    doubts = {name: _doubt(by_place[name, dose], by_place, shares) for name, dose in lowest.items() if dose < 1}
    sound = {name: lowest[name] for name, doubt in doubts.items() if doubt is None}
    credited: dict[str, float | None] = {}
    for name in [name for name in lowest if name not in CONTROLS]:
        is_credited = name in sound and all(sound[name] < lowest[control] for control in CONTROLS)
        credited[name] = sound[name] if is_credited else None
    if not (candidates := [name for name in sound if name in CONTROLS or credited[name]]):
        point = by_place[max(lowest, key=lambda name: shares[name, doses[0]].ci95[0]), doses[0]]
        sentence = _no_saving(point, shares[point.method, point.dose], margin, doubts.get(point.method))
        return Verdict(task, None, None, None, None, *point.weakest(routine), credited, sentence)
    best = min(candidates, key=sound.__getitem__)
    point, interval = by_place[best, sound[best]], _dose_interval([shares[best, dose] for dose in doses], doses, margin)
    sentence = _saving(point, shares[best, point.dose], margin, ctdivol_mgy, bool(credited))
    saved_mgy = ctdivol_mgy and ctdivol_mgy * point.dose
    return Verdict(task, point.dose, best, interval, saved_mgy, *point.weakest(routine), credited, sentence)


def _doubt(point: Point, by_place: Mapping[Place, Point], shares: Mapping[Place, Estimate]) -> str | None:
    """Why a point that is within the margin still shows no saving."""
    last = min(dose for _, dose in shares)
    # Without denoising, 1 / d′² is anatomy plus noise / dose.
    if (shares[NONE, last].value ** -2 - 1) / (1 / last - 1) < _MIN_NOISE_SHARE:
        return "anatomy hides these lesions more than noise does, so that the observers cannot tell the doses apart"
    if point.method in CONTROLS:
        return None
    gains = [shares[point.method, point.dose] / shares[control, point.dose] for control in CONTROLS]
    if min(gain.ci95[0] for gain in gains) <= MAX_GAIN_BY_BLUR:
        return "a plain blur can gain as much over the controls"
    if by_place[NONE, point.dose].d_prime.value > MAX_TELLING_D_PRIME:
        contrast_hu = point.task.contrast_hu * _FAINT_D_PRIME / by_place[NONE, 1.0].d_prime.value
        advice = f"test fainter ones, of about {contrast_hu:+.0f} HU"
        return f"these lesions are so obvious that mere smoothing around them inflates d′; {advice}"
    return None


def _lowest_dose(name: str, doses: list[float], shares: Mapping[Place, Estimate], margin: float) -> float:
    """Going down from the routine dose, the last before the first that fails."""
    lowest = 1.0
    for dose in doses:
        if shares[name, dose].ci95[0] < 1 - margin:
            break
        lowest = dose
    return lowest


def _dose_interval(shares: list[Estimate], doses: list[float], margin: float) -> tuple[float, float]:
    """Where the upper and the lower bound of d′ fall to the margin, on logarithmic scales."""
    bounds = np.minimum.accumulate(np.log([share.ci95 for share in shares]))[::-1]
    high, low = (float(np.exp(np.interp(np.log(1 - margin), bound, np.log(doses[::-1])))) for bound in bounds.T)
    return low, high


def _no_saving(point: Point, share: Estimate, margin: float, doubt: str | None) -> str:
    found = f"at {percent(point.dose)} of the dose, the best result is {_with(point.method)}, at {_of_routine(share)}"
    if doubt:
        ending = f"but {doubt}"
    elif share.ci95[1] >= 1 - margin:
        ending = f"which does not rule out a loss of more than the margin of {percent(margin)}"
    else:
        ending = f"which is a loss of more than the margin of {percent(margin)}"
    return f"For {point.task.label}, no dose saving is shown: {found}, {ending}."


def _saving(point: Point, share: Estimate, margin: float, ctdivol_mgy: float | None, has_methods: bool) -> str:
    dose = f"{percent(point.dose)} of the dose"
    if ctdivol_mgy:
        dose += f" (CTDIvol {point.dose * ctdivol_mgy:.3g} mGy instead of {ctdivol_mgy:.3g})"
    sentence = f"For {point.task.label}, d′ stays within the margin of {percent(margin)} down to {dose} "
    sentence += f"{_with(point.method)}, where it is {_of_routine(share)}"
    if point.method in CONTROLS and has_methods:
        sentence += "; no method is credited with a saving beyond that"
    if point.figures.false_specks > _MAX_FALSE_SPECKS:
        sentence += f"; but each slice then shows {point.figures.false_specks:.1f} false specks"
    return f"{sentence}."


def _of_routine(share: Estimate) -> str:
    low, high = share.ci95
    return f"{100 * share.value:.0f} % of the routine d′ (95 % interval {100 * low:.0f} to {100 * high:.0f} %)"


def _with(method: str) -> str:
    return {NONE: "without denoising", THICKER: "with thicker slices"}.get(method, f"with {method}")


def percent(share: float) -> str:
    return f"{100 * share:.3g} %"

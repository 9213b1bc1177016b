"""Time-attenuation curves, in the regions that the user gave."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple

import numpy as np

from ldctkit.core.geometry import GAP
from ldctkit.core.progress import Progress
from ldctkit.evaluation.cases import Case
from ldctkit.evaluation.metric import Metric, in_series, numbered
from ldctkit.evaluation.options import EvaluateOptions
from ldctkit.evaluation.results import CaseResult, Figure, Finding, Lines, Measurement, Place, Plot, Table
from ldctkit.evaluation.roi import Roi
from ldctkit.metrics.statistics import Summary
from ldctkit.metrics.time_curves import CurveShape, Doubles, frame_noise_hu, frames_before_arrival

_KEYS = ("tac_baseline_hu", "tac_peak_hu", "tac_time_to_peak", "tac_area", "tac_max_slope", "tac_error_hu")
_MAX_SHIFT_HU, _MAX_CHANGE, _MAX_SLOPE_CHANGE, _GROSS_CHANGE = 3.0, 0.1, 0.2, 0.25
_SURE_SDS, _CLEAR_SDS = 2.0, 4.0


class TimeCurves(Metric):
    names = ("tac",)
    has_own_option = True
    why_missing = "the region's slices are whole at only one time point"

    def __init__(self, options: EvaluateOptions, cases: Sequence[Case]) -> None:
        self.regions = {
            f"Curve{numbered(place, options.tac)[1]}": Roi.parse(text, cases) for place, text in enumerate(options.tac)
        }
        # One unit for all series, since their figures are averaged.
        axes = [_frames_and_seconds(case, roi) for case in cases for roi in self.regions.values()]
        self._is_timed = all((np.diff(seconds) > 0).all() for _, seconds in axes)  # false for missing times too
        self._unit = unit = "s" if self._is_timed else "frames"
        titles = ("baseline", "peak", "time to peak", "area", "maximum slope", "RMS departure")
        units = ("HU", "HU", unit, f"HU {unit}", f"HU/{'s' if self._is_timed else 'frame'}", "HU")
        self.figures = [
            Figure(key + numbered(place, options.tac)[0], "tac", f"{name}: {title}", own_unit, 1, better)
            for place, name in enumerate(self.regions)
            for key, title, own_unit, better in zip(_KEYS, titles, units, ["unchanged"] * 5 + ["lower"], strict=True)
        ]

    @staticmethod
    def lacks(options: EvaluateOptions, cases: Sequence[Case]) -> str | None:
        return None if options.tac else "`tac` REGION"

    def score_case(self, case: Case, progress: Progress) -> Measurement:
        found = Measurement()
        for place, name in enumerate(self.regions):
            found.add(self._measure(case, name, numbered(place, self.regions)[0]))
        return found

    def judge(self, label: str, results: Sequence[CaseResult]) -> Iterator[Finding]:
        for place in range(len(self.regions)):
            key, judged = "time_attenuation" + numbered(place, self.regions)[0], []
            for result in results:
                if result.case.has_baseline and key in result.details.get(label, ()):
                    curves = result.details[result.case.truth.label][key], result.details[label][key]
                    judged.append((*self._changes(*curves), result, curves[0]))
            if not judged:
                continue
            sure, unsure, result, truth = max(judged, key=lambda item: (len(item[0]), len(item[1])))
            against = f"Against the {result.case.truth.label}{in_series(result, results)}"
            subject = "The time curve" if len(self.regions) == 1 else f"Time curve {place + 1}"
            if sure:
                places = (Place.of(result.case, truth["peak_index"]),)
                yield Finding("tac", "warning", f"{subject} is changed", f"{against}, {'; '.join(sure)}.", places)
            elif unsure:
                detail = f"{against}, {'; '.join(unsure)}. Noise in so small a region could explain that."
                yield Finding("tac", "unsure", f"{subject} may be changed", detail)
            else:
                detail = f"{against}, its baseline, peak, time to peak, area and steepest rise are much the same."
                yield Finding("tac", "pass", f"{subject} is kept", detail)

    def _measure(self, case: Case, name: str, suffix: str) -> Measurement:
        """The mean HU at each time point that all of the region's slices have."""
        geometry, roi, found = case.geometry, self.regions[name], Measurement()
        grid, seconds = _frames_and_seconds(case, roi)
        if len(grid) < 2:
            return found
        if len(grid) < geometry.time_points:
            found.notes.append("A curve leaves out the frames that lack an image of one of its region's slices.")
        key, axis, times = "time_s", "Time (s)", seconds - seconds[0]
        if not self._is_timed:
            key, axis, times = "frame", "Frame", np.array([geometry.slices[row[0]].time_index + 1.0 for row in grid])
            found.notes.append("The files give no usable times, so curves run against frame number.")
        mask = roi.mask(geometry.shape)
        hu = {scan: np.array([scan.stack.read(row).hu[:, mask].mean() for row in grid], float) for scan in case.scans}
        baseline_frames, peak_index = frames_before_arrival(hu[case.truth]), int(grid[hu[case.truth].argmax(), 0])
        for scan, curve in hu.items():
            shape = CurveShape.of(times, curve, baseline_frames)
            values = list(astuple(shape))
            if case.has_baseline and scan is not case.truth:
                values.append(math.sqrt(np.mean((curve - hu[case.truth]) ** 2)))
            summaries = zip(_KEYS, values, strict=False)
            found.scores[scan.label] = {own + suffix: Summary(value, len(grid)) for own, value in summaries}
            facts = {"region": str(roi), "baseline_frames": baseline_frames, "peak_index": peak_index}
            found.details[scan.label] = {
                "time_attenuation" + suffix: {key: times, "hu": curve, **asdict(shape), **facts}
            }
        lines: Lines = {scan.label: (times, curve) for scan, curve in hu.items()}
        found.plots.append(
            Plot(f"{name}: attenuation over time", f"The mean of region {roi}.", axis, "Mean (HU)", lines)
        )
        rows = [[f"{time:.4g}", *(f"{curve[row]:.1f}" for curve in hu.values())] for row, time in enumerate(times)]
        found.tables.append(Table(f"{name}: mean HU in series {case.number}", [axis], list(lines), rows))
        return found

    def _changes(self, truth: dict, test: dict) -> tuple[list[str], list[str]]:
        """In words: those beyond the tolerance that the curves' noise cannot explain, and those that it can."""
        times: Doubles = truth["time_s" if self._is_timed else "frame"]
        count, noise_hu = truth["baseline_frames"], frame_noise_hu(test["hu"] - truth["hu"])
        before, after = (CurveShape.of(times, curve["hu"], count) for curve in (truth, test))
        span, step = times[-1] - times[0], float(np.median(np.diff(times)))
        is_clear = before.enhancement_hu > _CLEAR_SDS * noise_hu
        sure: list[str] = []
        unsure: list[str] = []
        if abs(shift_hu := after.baseline_hu - before.baseline_hu) > _MAX_SHIFT_HU:
            is_sure = abs(shift_hu) > _MAX_SHIFT_HU + _SURE_SDS * noise_hu / math.sqrt(count)
            (sure if is_sure else unsure).append(f"the baseline moved by {shift_hu:+.1f} HU")
        for words, old, new, tolerance, scale in (
            (
                "the rise to the peak",
                before.enhancement_hu,
                after.enhancement_hu,
                _MAX_CHANGE,
                math.sqrt(1 + 1 / count),
            ),
            ("the area", before.area, after.area, _MAX_CHANGE, span * math.sqrt(1 / len(times) + 1 / count)),
            ("the steepest rise", before.max_slope, after.max_slope, _MAX_SLOPE_CHANGE, math.sqrt(2) / step),
        ):
            # `scale` turns one frame's HU into this parameter's unit, for the noise and for the least that matters.
            if abs(new - old) > max(tolerance * abs(old), _MAX_SHIFT_HU / 3 * scale):
                is_gross = is_clear and tolerance == _MAX_CHANGE and abs(new - old) > _GROSS_CHANGE * abs(old)
                is_sure = is_gross or abs(new - old) > (_SURE_SDS + 1) * noise_hu * scale
                share = f" ({100 * (new / old - 1):+.0f} %)" if old > 0 else ""
                (sure if is_sure else unsure).append(f"{words} went from {old:.1f} to {new:.1f}{share}")
        missed_hu = before.peak_hu - truth["hu"][test["hu"].argmax()]  # a flat top has no one time
        if missed_hu > max(_MAX_CHANGE * before.enhancement_hu, _MAX_SHIFT_HU):
            words = f"the time to peak went from {before.time_to_peak:.3g} to {after.time_to_peak:.3g} {self._unit}"
            (sure if missed_hu > _CLEAR_SDS * noise_hu else unsure).append(words)
        return sure, unsure


def _frames_and_seconds(case: Case, roi: Roi) -> tuple[np.ndarray, Doubles]:
    """(frames, the region's slices): the index of each image in the frames that lack none. Then each frame's time."""
    geometry = case.geometry
    grid = geometry.grid[:, np.unique(geometry.planes[roi.covers(geometry)])]
    grid = grid[(grid != GAP).all(axis=1)]
    return grid, np.array([info.time_s for info in geometry.slices], float)[grid].mean(axis=1)

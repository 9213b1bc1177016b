"""Time-attenuation curves, in the region that the user gave."""

import math
from collections.abc import Sequence

import numpy as np

from ldctkit.core.geometry import GAP
from ldctkit.core.progress import Progress
from ldctkit.evaluation.cases import Case
from ldctkit.evaluation.metric import Metric
from ldctkit.evaluation.options import EvaluateOptions
from ldctkit.evaluation.results import Figure, Lines, Measurement, Plot, Table
from ldctkit.evaluation.roi import Roi
from ldctkit.metrics.statistics import Summary


class TimeCurves(Metric):
    names = ("tac",)
    has_own_option = True
    why_missing = "the region's slices are whole at only one time point"
    figures = (
        Figure("tac_peak_hu", "tac", "Curve's peak", "HU", 1),
        Figure("tac_error_hu", "tac", "Curve's RMS departure", "HU"),
    )

    def __init__(self, options: EvaluateOptions, cases: Sequence[Case]) -> None:
        self.regions = {"Curve": Roi.parse(options.tac or "")}

    @staticmethod
    def lacks(options: EvaluateOptions, cases: Sequence[Case]) -> str | None:
        return None if options.tac else "`tac` REGION"

    def score_case(self, case: Case, progress: Progress) -> Measurement:
        """The mean HU at each time point that all of the region's slices have."""
        geometry, roi, found = case.geometry, self.regions["Curve"], Measurement()
        grid = geometry.grid[:, np.unique(geometry.planes[roi.covers(geometry)])]
        frames = np.flatnonzero((grid != GAP).all(axis=1))
        if len(frames) < 2:
            return found
        if len(frames) < len(grid):
            found.notes.append("A curve leaves out the frames that lack an image of one of its region's slices.")
        seconds = np.array([info.time_s for info in geometry.slices], float)[grid[frames]].mean(axis=1)
        key, axis, times = "time_s", "Time (s)", seconds - seconds[0]
        if not (np.diff(seconds) > 0).all():  # true for missing times too
            key, axis, times = "frame", "Frame", frames + 1.0
            found.notes.append("The files give no usable times, so curves run against frame number.")
        mask, truth = roi.mask(geometry.shape), case.reference or case.input
        hu = {scan: np.array([scan.stack.read(row).hu[:, mask].mean() for row in grid[frames]]) for scan in case.scans}
        for scan, curve in hu.items():
            values = {"tac_peak_hu": float(curve.max())}
            if truth and scan is not truth:
                values["tac_error_hu"] = math.sqrt(np.mean((curve - hu[truth]) ** 2))
            found.scores[scan.label] = {name: Summary(value, len(frames)) for name, value in values.items()}
            found.details[scan.label] = {"time_attenuation": {key: times, "hu": curve}}
        lines: Lines = {scan.label: (times, curve) for scan, curve in hu.items()}
        found.plots.append(Plot("Time-attenuation curve", "", axis, "Mean (HU)", lines))
        rows = [[f"{time:.4g}", *(f"{curve[row]:.1f}" for curve in hu.values())] for row, time in enumerate(times)]
        found.tables.append(Table(f"Mean HU, series {case.number}", [axis], list(lines), rows))
        return found

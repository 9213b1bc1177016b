"""CNR, MTF and time-attenuation curves, in the regions that the user gave."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from ldctkit.core.errors import UsageError
from ldctkit.core.stack import BoolArray, FloatArray
from ldctkit.evaluation.cases import Case, Scan
from ldctkit.evaluation.results import Columns, Scores, TimeCurves
from ldctkit.evaluation.roi import Roi, slice_numbers
from ldctkit.metrics.detectability import contrast_to_noise
from ldctkit.metrics.resolution import Mtf, edge_mtf, wire_mtf
from ldctkit.metrics.statistics import Summary


def measure_cnr(case: Case, target: Roi, background: Roi) -> Columns:
    geometry = case.geometry
    chosen = target.covers(geometry) & background.covers(geometry)
    if not chosen.any():
        raise UsageError(f"the regions {target} and {background} of `cnr` share no slice")
    inner, outer = target.mask(geometry.shape), background.mask(geometry.shape)
    if not (outer := outer & ~inner).sum() > 1:
        raise UsageError(f"the background {background} of `cnr` lies within the target {target}")
    columns: Columns = {scan.label: {"cnr": np.full(len(chosen), np.nan)} for scan in case.scans}
    for scan in case.scans:
        for index, image in _images(scan, chosen):
            columns[scan.label]["cnr"][index] = contrast_to_noise(image[inner], image[outer])
    return columns


def measure_mtf(case: Case, kind: Literal["edge", "wire"], roi: Roi) -> tuple[dict[str, Mtf], Columns]:
    """Each slice's 50 % and 10 % points, and the mean curve of the slices in which the edge or wire was found."""
    geometry = case.geometry
    mask, chosen = roi.mask(geometry.shape), roi.covers(geometry)
    x_px, y_px = roi.offsets_px(geometry.shape)
    places_mm = x_px[mask] * geometry.spacing_mm[1], y_px[mask] * geometry.spacing_mm[0]
    measure = edge_mtf if kind == "edge" else wire_mtf
    means: dict[str, Mtf] = {}
    columns: Columns = {}
    for scan in case.scans:
        half, tenth = np.full((2, len(chosen)), np.nan)
        curves = []
        for index, image in _images(scan, chosen):
            if curve := measure(image[mask].astype(np.float64), *places_mm, max(geometry.spacing_mm)):
                half[index], tenth[index] = curve.frequency_at(0.5), curve.frequency_at(0.1)
                curves.append(curve)
        columns[scan.label] = {"mtf50_per_mm": half, "mtf10_per_mm": tenth}
        if curves:
            frequency = min((curve.frequency_per_mm for curve in curves), key=len)
            modulation = np.mean([curve.modulation[: len(frequency)] for curve in curves], axis=0)
            means[scan.label] = Mtf(frequency, modulation)
    return means, columns


def measure_time_curves(case: Case, roi: Roi) -> tuple[TimeCurves | None, Scores]:
    """The mean HU at each time point that all of the region's slices have."""
    geometry = case.geometry
    mask, chosen, numbers = roi.mask(geometry.shape), roi.covers(geometry), slice_numbers(geometry)
    count = np.unique(numbers[chosen], return_counts=True)[1].min()
    if count < 2:
        return None, {}
    frames = np.array([info.time_index for info in geometry.slices])
    chosen &= frames < count

    def by_frame(values: list[float]) -> np.ndarray:
        return np.bincount(frames[chosen], values) / np.bincount(frames[chosen])

    hu = {
        scan.label: by_frame([float(image[mask].mean()) for _, image in _images(scan, chosen)]) for scan in case.scans
    }
    scores: Scores = {label: {"tac_peak_hu": Summary(float(curve.max()), count)} for label, curve in hu.items()}
    truth = case.reference or case.input
    for label, curve in hu.items():
        if truth and label != truth.label:
            scores[label]["tac_error_hu"] = Summary(math.sqrt(np.mean((curve - hu[truth.label]) ** 2)), count)
    seconds = by_frame(np.array([info.time_s for info in geometry.slices], float)[chosen].tolist())
    if (np.diff(seconds) > 0).all():  # false for missing times too
        return TimeCurves("time_s", seconds - seconds[0], hu), scores
    return TimeCurves("frame", np.arange(1.0, count + 1), hu), scores


def _images(scan: Scan, chosen: BoolArray) -> Iterator[tuple[int, FloatArray]]:
    for index in np.flatnonzero(chosen).tolist():
        yield index, scan.stack.read([index]).hu[0]

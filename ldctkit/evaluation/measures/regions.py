"""CNR and MTF, in the regions that the user gave."""

from collections.abc import Sequence

import numpy as np

from ldctkit.core.errors import UsageError
from ldctkit.core.progress import Progress
from ldctkit.evaluation.cases import Case
from ldctkit.evaluation.metric import Metric
from ldctkit.evaluation.options import EvaluateOptions
from ldctkit.evaluation.results import FREQUENCY, Figure, Lines, Measurement, Plot
from ldctkit.evaluation.roi import Roi
from ldctkit.metrics.detectability import contrast_to_noise
from ldctkit.metrics.resolution import Mtf, edge_mtf, wire_mtf


class Cnr(Metric):
    names = ("cnr",)
    has_own_option = True
    why_missing = "the background region holds no noise"
    figures = (Figure("cnr", "cnr", "CNR", "", 2, "higher", compared=True, headline=True, plot_levels=()),)

    def __init__(self, options: EvaluateOptions, cases: Sequence[Case]) -> None:
        self.regions = dict(zip(("CNR target", "CNR background"), map(Roi.parse, options.cnr or ()), strict=True))

    @staticmethod
    def lacks(options: EvaluateOptions, cases: Sequence[Case]) -> str | None:
        return None if options.cnr else "`cnr` TARGET BACKGROUND"

    def score_case(self, case: Case, progress: Progress) -> Measurement:
        geometry, (target, background) = case.geometry, self.regions.values()
        chosen = target.covers(geometry) & background.covers(geometry)
        if not chosen.any():
            raise UsageError(f"the regions {target} and {background} of `cnr` share no slice")
        inner, outer = target.mask(geometry.shape), background.mask(geometry.shape)
        if not (outer := outer & ~inner).sum() > 1:
            raise UsageError(f"the background {background} of `cnr` lies within the target {target}")
        columns = {scan.label: {"cnr": np.full(len(chosen), np.nan)} for scan in case.scans}
        for scan in case.scans:
            for index, image in scan.images(chosen):
                columns[scan.label]["cnr"][index] = contrast_to_noise(image[inner], image[outer])
        return Measurement(columns=columns)


class Resolution(Metric):
    names = ("mtf",)
    has_own_option = True
    why_missing = "no clear edge or wire, with level surroundings, was found in the region"
    figures = (
        Figure("mtf50_per_mm", "mtf", "MTF 50 %", "1/mm", 3, headline=True),
        Figure("mtf10_per_mm", "mtf", "MTF 10 %", "1/mm", 3, compared=True),
    )

    def __init__(self, options: EvaluateOptions, cases: Sequence[Case]) -> None:
        self._measure = edge_mtf if options.mtf_edge else wire_mtf
        self.regions = {"MTF": Roi.parse(options.mtf_edge or options.mtf_wire or "")}

    @staticmethod
    def lacks(options: EvaluateOptions, cases: Sequence[Case]) -> str | None:
        return None if options.mtf_edge or options.mtf_wire else "`mtf_edge` or `mtf_wire`"

    def score_case(self, case: Case, progress: Progress) -> Measurement:
        """Each slice's 50 % and 10 % points, and the mean curve of the slices in which the edge or wire was found."""
        geometry, roi, found = case.geometry, self.regions["MTF"], Measurement()
        mask, chosen = roi.mask(geometry.shape), roi.covers(geometry)
        x_px, y_px = roi.offsets_px(geometry.shape)
        places_mm = x_px[mask] * geometry.spacing_mm[1], y_px[mask] * geometry.spacing_mm[0]
        lines: Lines = {}
        for scan in case.scans:
            half, tenth = np.full((2, len(chosen)), np.nan)
            curves = []
            for index, image in scan.images(chosen):
                if curve := self._measure(image[mask].astype(np.float64), *places_mm, max(geometry.spacing_mm)):
                    half[index], tenth[index] = curve.frequency_at(0.5), curve.frequency_at(0.1)
                    curves.append(curve)
            found.columns[scan.label] = {"mtf50_per_mm": half, "mtf10_per_mm": tenth}
            if curves:
                frequency = min((curve.frequency_per_mm for curve in curves), key=len)
                mtf = Mtf(frequency, np.mean([curve.modulation[: len(frequency)] for curve in curves], axis=0))
                found.details[scan.label] = {"mtf": mtf}
                # Far past the 10 % point there is only noise. NaN, for a curve that never gets there, hides nothing.
                lines[scan.label] = frequency, np.where(frequency > 1.6 * mtf.frequency_at(0.1), np.nan, mtf.modulation)
                if np.isnan(tenth).all():
                    found.notes.append(f"The MTF of {scan.label} stays above 10 % as far as its pixels can show.")
        caption = "A denoiser's resolution depends on contrast: this holds for the contrast in the region."
        found.plots.append(Plot("Modulation transfer function", caption, FREQUENCY, "MTF", lines, (0.1, 0.5)))
        return found

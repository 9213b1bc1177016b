"""CNR and MTF, in the regions that the user gave."""

from collections.abc import Iterator, Sequence

import numpy as np

from ldctkit.core.errors import UsageError
from ldctkit.core.progress import Progress
from ldctkit.evaluation.cases import Case
from ldctkit.evaluation.metric import Metric, in_series, mean_pair, numbered
from ldctkit.evaluation.options import EvaluateOptions
from ldctkit.evaluation.results import FREQUENCY, CaseResult, Figure, Finding, Lines, Measurement, Place, Plot
from ldctkit.evaluation.roi import Roi
from ldctkit.metrics.detectability import contrast_to_noise
from ldctkit.metrics.resolution import Mtf, edge_mtf, wire_mtf
from ldctkit.metrics.statistics import paired_t_test

MIN_SHARPNESS_KEPT = 0.9
_MIN_SLICES_TO_TEST = 4


class Cnr(Metric):
    names = ("cnr",)
    has_own_option = True
    why_missing = "the background region holds no noise"
    figures = (Figure("cnr", "cnr", "CNR", "", 2, "higher", compared=True, headline=True, plot_levels=()),)

    def __init__(self, options: EvaluateOptions, cases: Sequence[Case]) -> None:
        self.regions = {
            name: Roi.parse(text, cases)
            for name, text in zip(("CNR target", "CNR background"), options.cnr or (), strict=True)
        }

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

    def __init__(self, options: EvaluateOptions, cases: Sequence[Case]) -> None:
        texts = [*options.mtf_edge, *options.mtf_wire]
        self._measures = [edge_mtf] * len(options.mtf_edge) + [wire_mtf] * len(options.mtf_wire)
        regions, figures = {}, []
        for place, text in enumerate(texts):
            suffix, number = numbered(place, texts)
            regions[f"MTF{number}"], where = Roi.parse(text, cases), f", region{number}" if number else ""
            figures += [
                Figure(f"mtf50_per_mm{suffix}", "mtf", f"MTF 50 %{where}", "1/mm", 3, "higher", headline=not place),
                Figure(f"mtf10_per_mm{suffix}", "mtf", f"MTF 10 %{where}", "1/mm", 3, "higher", compared=True),
            ]
        self.regions, self.figures = regions, figures

    @staticmethod
    def lacks(options: EvaluateOptions, cases: Sequence[Case]) -> str | None:
        return None if options.mtf_edge or options.mtf_wire else "`mtf_edge` or `mtf_wire`"

    def score_case(self, case: Case, progress: Progress) -> Measurement:
        found = Measurement()
        for place in range(len(self.regions)):
            found.add(self._measure(case, place))
        return found

    def judge(self, label: str, results: Sequence[CaseResult]) -> Iterator[Finding]:
        other = "input" if results[0].case.input else "reference"
        for place, roi in enumerate(self.regions.values()):
            key = "mtf50_per_mm" + numbered(place, self.regions)[0]
            pairs = [(pair, result) for result in results if (pair := mean_pair(key, other, label, [result]))]
            if not pairs:
                continue
            (before, after), result = min(pairs, key=lambda item: item[0][1] / item[0][0])
            detail = (
                f"In region {roi}, detail keeps half of its contrast up to {after:.2f} cycles per mm (MTF 50 %), "
                f"against {before:.2f} in the {other}{in_series(result, results)}."
            )
            test = paired_t_test(result.column(label, key), result.column(other, key))
            if after >= MIN_SHARPNESS_KEPT * before:
                yield Finding("mtf", "pass", "Sharpness is kept", detail)
            elif test and test.difference.n >= _MIN_SLICES_TO_TEST and test.p > 0.05:
                yield Finding("mtf", "unsure", "Sharpness may be lower", f"{detail} The slices do not agree on it.")
            else:
                places = (Place.of(result.case, int(np.nanargmin(result.column(label, key)))),)
                yield Finding("mtf", "warning", "The image is less sharp", detail, places)

    def _measure(self, case: Case, place: int) -> Measurement:
        """Each slice's 50 % and 10 % points, and the mean curve of the slices in which the edge or wire was found."""
        geometry, roi, found = case.geometry, list(self.regions.values())[place], Measurement()
        (suffix, number), measure = numbered(place, self.regions), self._measures[place]
        mask, chosen = roi.mask(geometry.shape), roi.covers(geometry)
        x_px, y_px = roi.offsets_px(geometry.shape)
        places_mm = x_px[mask] * geometry.spacing_mm[1], y_px[mask] * geometry.spacing_mm[0]
        lines: Lines = {}
        for scan in case.scans:
            half, tenth = np.full((2, len(chosen)), np.nan)
            curves = []
            for index, image in scan.images(chosen):
                if curve := measure(image[mask].astype(np.float64), *places_mm, max(geometry.spacing_mm)):
                    half[index], tenth[index] = curve.frequency_at(0.5), curve.frequency_at(0.1)
                    curves.append(curve)
            found.columns[scan.label] = {f"mtf50_per_mm{suffix}": half, f"mtf10_per_mm{suffix}": tenth}
            if curves:
                frequency = min((curve.frequency_per_mm for curve in curves), key=len)
                mtf = Mtf(frequency, np.mean([curve.modulation[: len(frequency)] for curve in curves], axis=0))
                found.details[scan.label] = {f"mtf{suffix}": mtf}
                lines[scan.label] = mtf_line(mtf)
                if np.isnan(tenth).all():
                    found.notes.append(f"The MTF of {scan.label} stays above 10 % as far as its pixels can show.")
            else:
                found.notes.append(f"No clear edge or wire was found in region {roi} of {scan.label}.")
        caption = "A denoiser's resolution depends on contrast: this holds for the contrast in the region."
        found.plots.append(Plot(f"Modulation transfer function{number}", caption, FREQUENCY, "MTF", lines, (0.1, 0.5)))
        return found


def mtf_line(mtf: Mtf) -> tuple[np.ndarray, np.ndarray]:
    """For a plot. Far past the 10 % point there is only noise; a curve that never gets there is shown whole."""
    return mtf.frequency_per_mm, np.where(mtf.frequency_per_mm > 1.6 * mtf.frequency_at(0.1), np.nan, mtf.modulation)

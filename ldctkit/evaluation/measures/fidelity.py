"""How close each slice is to its reference, and to the frame before it."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from ldctkit.core.geometry import GAP
from ldctkit.core.progress import Progress
from ldctkit.evaluation.cases import Case
from ldctkit.evaluation.metric import Metric, SliceImages, SliceScores, mean_pair, name_places, worst_places
from ldctkit.evaluation.options import EvaluateOptions
from ldctkit.evaluation.results import CaseResult, Figure, Finding, Measurement
from ldctkit.metrics.fidelity import mse, psnr_from_mse, ssim
from ldctkit.physics.body import body_mask

_MAX_LOSS_DB = 1.0  # of one slice
_SSIM = "on the window mapped to 0..1, as scikit-image's defaults: uniform 7 x 7, K1 0.01, K2 0.03, sample covariance"


class Fidelity(Metric):
    names = ("psnr", "ssim", "rmse", "mse")
    why_missing = "no patient was found in the images"

    def __init__(self, options: EvaluateOptions, cases: Sequence[Case]) -> None:
        self.options, basis = options, options.basis
        self.figures = (
            Figure("psnr", "psnr", "PSNR", "dB", 2, "higher", basis, compared=True, headline=True, plot_levels=()),
            Figure("ssim", "ssim", "SSIM", "", 4, "higher", basis, compared=True, headline=True, plot_levels=()),
            Figure("rmse", "rmse", "RMSE", "HU", 2, "lower", basis, compared=True),
            Figure("mse", "mse", "MSE", "HU²", 1, "lower", basis, compared=True),
        )
        self.conventions = {"SSIM": _SSIM}

    @staticmethod
    def lacks(options: EvaluateOptions, cases: Sequence[Case]) -> str | None:
        return None if cases[0].reference else "`reference`"

    def needs_registration(self, case: Case) -> bool:
        return not case.is_registered

    def score_slice(self, images: SliceImages) -> SliceScores:
        *others, reference = images.case.scans
        region = body_mask(images.hu[reference], images.padding) if self.options.body else None
        compared = images.hu[reference], self.options.scoring_window, region
        scores = {}
        for scan in others:
            error = mse(images.hu[scan], *compared)
            scores[scan.label] = {"psnr": psnr_from_mse(error, compared[1]), "rmse": math.sqrt(error), "mse": error}
            scores[scan.label]["ssim"] = ssim(images.hu[scan], *compared)
        return scores

    def score_all(self, results: Sequence[CaseResult]) -> Measurement:
        columns = [by_key["psnr"] for result in results for by_key in result.columns.values() if "psnr" in by_key]
        if count := sum(int(np.isinf(psnr).sum()) for psnr in columns if np.isfinite(psnr).any()):
            return Measurement(notes=[f"PSNR leaves out {count} slices that equal their reference within the window."])
        return Measurement()

    def judge(self, label: str, results: Sequence[CaseResult]) -> Iterator[Finding]:
        pair = mean_pair("psnr", "input", label, results)
        if not pair or pair[0] == pair[1]:
            return
        before, after = map(self.figures[0].show, pair)
        detail = f"PSNR, which rises as the difference from the reference falls, went from {before} to {after} dB."
        with np.errstate(invalid="ignore"):  # slices of air are infinitely close, before and after
            places = worst_places(results, lambda r: r.column("input", "psnr") - r.column(label, "psnr") - _MAX_LOSS_DB)
        if pair[1] < pair[0]:
            yield Finding("psnr", "warning", "The images are farther from the reference than before", detail, places)
        elif places:
            detail += f" But it fell in {name_places(places, results)}."
            yield Finding("psnr", "warning", "Some slices are farther from the reference than before", detail, places)
        else:
            yield Finding("psnr", "info", "The images are closer to the reference than before", detail)


class TemporalSsim(Metric):
    names = ("tssim",)
    why_missing = "the series has only one time point"

    def __init__(self, options: EvaluateOptions, cases: Sequence[Case]) -> None:
        self.options, self.conventions = options, {"SSIM": _SSIM}
        self.figures = (
            Figure("tssim", "tssim", "tSSIM", "", 4, "higher", options.basis, headline=True, plot_levels=()),
        )

    @staticmethod
    def lacks(options: EvaluateOptions, cases: Sequence[Case]) -> str | None:
        return None if any(case.geometry.time_points > 1 for case in cases) else "a series with several time points"

    def score_case(self, case: Case, progress: Progress) -> Measurement:
        pairs = [pair for frames in case.geometry.grid.T.tolist() for pair in pairwise(frames) if GAP not in pair]
        values = {scan: np.full(len(scan.stack), np.nan) for scan in case.scans}
        for done, pair in enumerate(pairs, start=1):
            chunks = {scan: scan.stack.read(pair) for scan in case.scans}
            untouched = chunks[case.truth]
            region = body_mask(untouched.hu[1], untouched.padding[1]) if self.options.body else None
            for scan, chunk in chunks.items():
                values[scan][pair[1]] = ssim(chunk.hu[1], chunk.hu[0], self.options.scoring_window, region)
            progress("comparing frames", done, len(pairs))
        return Measurement(columns={scan.label: {"tssim": own} for scan, own in values.items()})

"""How close each slice is to its reference, and to the frame before it."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from ldctkit.core.geometry import GAP
from ldctkit.core.progress import Progress
from ldctkit.evaluation.cases import Case
from ldctkit.evaluation.metric import Metric, SliceImages, SliceScores, before_and_after
from ldctkit.evaluation.options import EvaluateOptions
from ldctkit.evaluation.results import CaseResult, Figure, Finding, Measurement
from ldctkit.metrics.fidelity import mse, psnr_from_mse, ssim
from ldctkit.physics.body import body_mask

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

    def score_slice(self, images: SliceImages) -> SliceScores:
        *others, reference = images.case.scans
        compared = images.hu[reference], self.options.scoring_window, images.body if self.options.body else None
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
        pair = before_and_after("psnr", label, results)
        if not pair or pair[0] == pair[1]:
            return
        before, after = map(self.figures[0].show, pair)
        detail = f"PSNR went from {before} to {after} dB, in the window {self.options.scoring_window}."
        if pair[1] > pair[0]:
            yield Finding("psnr", "info", "Closer to the reference", detail)
        else:
            yield Finding("psnr", "warning", "Farther from the reference", detail)


class TemporalSsim(Metric):
    names = ("tssim",)
    why_missing = "the series has only one time point"

    def __init__(self, options: EvaluateOptions, cases: Sequence[Case]) -> None:
        self.options, self.conventions = options, {"SSIM": _SSIM}
        self.figures = (Figure("tssim", "tssim", "tSSIM", "", 4, basis=options.basis, headline=True, plot_levels=()),)

    @staticmethod
    def lacks(options: EvaluateOptions, cases: Sequence[Case]) -> str | None:
        return None if any(case.geometry.time_points > 1 for case in cases) else "a series with several time points"

    def score_case(self, case: Case, progress: Progress) -> Measurement:
        pairs = [pair for frames in case.geometry.grid.T.tolist() for pair in pairwise(frames) if GAP not in pair]
        values = {scan: np.full(len(scan.stack), np.nan) for scan in case.scans}
        for done, pair in enumerate(pairs, start=1):
            chunks = {scan: scan.stack.read(pair) for scan in case.scans}
            untouched = chunks[case.reference or case.noisiest]
            region = body_mask(untouched.hu[1], untouched.padding[1]) if self.options.body else None
            for scan, chunk in chunks.items():
                values[scan][pair[1]] = ssim(chunk.hu[1], chunk.hu[0], self.options.scoring_window, region)
            progress("comparing frames", done, len(pairs))
        return Measurement(columns={scan.label: {"tssim": own} for scan, own in values.items()})

"""FID and KID of each scan, against its reference or against a folder of routine-dose scans."""

import math
from collections.abc import Sequence

import numpy as np

from ldctkit.core.progress import Progress
from ldctkit.core.stack import AIR_HU, FloatArray, Stack, spread_over
from ldctkit.evaluation.cases import Case, read_stacks
from ldctkit.evaluation.inception import Inception, WeightsUnavailableError
from ldctkit.evaluation.metric import Metric
from ldctkit.evaluation.options import EvaluateOptions
from ldctkit.evaluation.results import CaseResult, Figure, Measurement
from ldctkit.metrics.distributions import frechet_distance, kernel_distance
from ldctkit.metrics.statistics import Summary
from ldctkit.physics.body import body_mask

MAX_SLICES = 4096
"""Of a set; a larger one is thinned evenly, which bounds time and memory."""
DEFAULT_SLICES = 16
"""Of each series, unless the user asked for these metrics: the network takes a tenth of a second a slice on a CPU."""
_FEATURES = 2048
_BATCH = 4


class FeatureDistances(Metric):
    """Scores cases one by one, and in the end all of each label's slices as one set."""

    names = ("fid", "kid")
    why_missing = "it needs at least two slices"

    def __init__(self, options: EvaluateOptions, cases: Sequence[Case]) -> None:
        self.options, stacks = options, [case.noisiest.stack for case in cases]
        is_named = bool(set(self.names) & set(options.metric_names))
        self._max_slices = MAX_SLICES if is_named or options.routine or options.inception_weights else DEFAULT_SLICES
        self._is_sampled = self._max_slices == DEFAULT_SLICES < max(map(len, stacks))
        self._pool_stride = math.ceil(sum(min(len(stack), self._max_slices) for stack in stacks) / MAX_SLICES)
        self._routine = read_stacks(options.routine, options) if options.routine else []
        self._routine_features: FloatArray | None = None
        self._pools: dict[str, list[tuple[FloatArray, FloatArray]]] = {}
        self._inception, name = None, ""
        try:
            self._inception = Inception(options.inception_weights, options.device)
            name = self._inception.name
            self.conventions = {
                "FID and KID": f"{name}; against the {'routine scans' if self._routine else 'reference'}"
            }
        except WeightsUnavailableError as error:
            if is_named:
                raise
            self.why_missing = str(error)
        basis = f"{options.basis}; {name}"
        self.figures = (
            Figure("fid", "fid", "FID", "", 1, "lower", basis),
            Figure("kid", "kid", "KID", "", 4, "lower", basis),
        )

    @staticmethod
    def lacks(options: EvaluateOptions, cases: Sequence[Case]) -> str | None:
        return None if cases[0].reference or options.routine else "`reference` or `routine`"

    def score_case(self, case: Case, progress: Progress) -> Measurement:
        if not self._inception:
            return Measurement()
        if self._routine and self._routine_features is None:
            self._routine_features = self._features(self._routine, progress)
        features = {scan.label: self._features([scan.stack], progress) for scan in case.scans}
        truth = features.pop("reference") if self._routine_features is None else self._routine_features
        thin = slice(None, None, self._pool_stride)
        for label, own in features.items():
            self._pools.setdefault(label, []).append((own[thin].copy(), truth if self._routine else truth[thin].copy()))
        return Measurement(scores={label: _distances(own, truth) for label, own in features.items()})

    def score_all(self, results: Sequence[CaseResult]) -> Measurement:
        scores, notes = {}, []
        for label, pairs in self._pools.items():
            own, truths = zip(*pairs, strict=True)
            scores[label] = _distances(np.concatenate(own), truths[0] if self._routine else np.concatenate(truths))
        if scores and self._is_sampled:
            notes.append(f"FID and KID took {DEFAULT_SLICES} slices of each series; name them in `metrics` to use all.")
        if any(own and own["fid"].n <= _FEATURES for own in scores.values()):
            notes.append(
                f"With no more slices than the {_FEATURES} features, FID's covariance is singular and FID is biased: "
                "compare it only between sets of one size, and prefer KID. Both pool the slices of all series."
            )
        if any(own and own["kid"].mean < 0 for own in scores.values()):
            notes.append("KID falls below zero when two small sets show the same anatomy. Lower is still closer.")
        return Measurement(scores=scores, notes=notes)

    def _features(self, stacks: Sequence[Stack], progress: Progress) -> FloatArray:
        assert self._inception
        share, batches = min(1.0, self._max_slices / sum(map(len, stacks))), []
        for stack in stacks:
            indices = spread_over(len(stack), max(1, round(share * len(stack))))
            batches += [(stack, indices[start : start + _BATCH]) for start in range(0, len(indices), _BATCH)]
        features = []
        for done, (stack, indices) in enumerate(batches, start=1):
            chunk = stack.read(indices)
            hu = np.where(body_mask(chunk.hu, chunk.padding), chunk.hu, AIR_HU) if self.options.body else chunk.hu
            features.append(self._inception.features(self.options.scoring_window.scale(hu)))
            progress("Inception features", done, len(batches))
        return np.concatenate(features)


def _distances(own: FloatArray, truth: FloatArray) -> dict[str, Summary]:
    if min(len(own), len(truth)) < 2:
        return {}
    return {"fid": Summary(frechet_distance(own, truth), len(own)), "kid": kernel_distance(own, truth)}

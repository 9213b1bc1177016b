"""FID and KID of each scan, against its reference or against a folder of routine-dose scans."""

from collections.abc import Sequence

import numpy as np

from ldctkit.core.progress import Progress
from ldctkit.core.stack import AIR_HU, FloatArray, Stack
from ldctkit.evaluation.cases import Case
from ldctkit.evaluation.inception import Inception
from ldctkit.evaluation.results import Scores
from ldctkit.evaluation.settings import Settings
from ldctkit.io.export import read_export
from ldctkit.io.pairing import stacks_in
from ldctkit.metrics.distributions import frechet_distance, kernel_distance
from ldctkit.metrics.statistics import Summary
from ldctkit.physics.body import body_mask

MAX_SLICES = 4096
"""Of a set; a larger one is thinned evenly, which bounds time and memory."""
_BATCH = 4


class FeatureScorer:
    """Scores cases one by one, and in the end all of each label's slices as one set."""

    def __init__(self, settings: Settings, groups: frozenset[str], cases: Sequence[Case], progress: Progress) -> None:
        self._settings, self._groups, self._progress = settings, groups, progress
        routine = [member.stack for member in stacks_in(read_export(settings.routine))] if settings.routine else []
        self.inception = Inception(settings.inception_weights, settings.device)
        self._routine = self._features(routine) if routine else None
        self._stride = _stride([case.noisiest.stack for case in cases])
        self._pools: dict[str, list[tuple[FloatArray, FloatArray | None]]] = {}

    def score(self, case: Case) -> Scores:
        features = {scan.label: self._features([scan.stack]) for scan in case.scans}
        truth = features.pop("reference") if self._routine is None else None
        thin = slice(None, None, self._stride // _stride([case.noisiest.stack]))
        for label, own in features.items():
            self._pools.setdefault(label, []).append((own[thin].copy(), None if truth is None else truth[thin].copy()))
        return {label: self._distances([(own, truth)]) for label, own in features.items()}

    def pooled(self) -> Scores:
        return {label: self._distances(pairs) for label, pairs in self._pools.items()}

    def _distances(self, pairs: list[tuple[FloatArray, FloatArray | None]]) -> dict[str, Summary]:
        own = np.concatenate([features for features, _ in pairs])
        truth = np.concatenate([features for _, features in pairs]) if self._routine is None else self._routine
        scores = {}
        if min(len(own), len(truth)) >= 2:
            if "fid" in self._groups:
                scores["fid"] = Summary(frechet_distance(own, truth), len(own))
            if "kid" in self._groups:
                scores["kid"] = kernel_distance(own, truth)
        return scores

    def _features(self, stacks: Sequence[Stack]) -> FloatArray:
        stride = _stride(stacks)
        batches = [
            (stack, range(start, len(stack), stride)[:_BATCH])
            for stack in stacks
            for start in range(0, len(stack), stride * _BATCH)
        ]
        features = []
        for done, (stack, indices) in enumerate(batches, start=1):
            chunk = stack.read(indices)
            hu = np.where(body_mask(chunk.hu, chunk.padding), chunk.hu, AIR_HU) if self._settings.body else chunk.hu
            features.append(self.inception.features(self._settings.window.scale(hu)))
            self._progress("Inception features", done, len(batches))
        return np.concatenate(features)


def _stride(stacks: Sequence[Stack]) -> int:
    return -(-sum(map(len, stacks)) // MAX_SLICES)

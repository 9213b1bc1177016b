"""The metrics that every slice gets, in one threaded pass that holds only a few slices at a time."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ldctkit.core.progress import Progress
from ldctkit.core.stack import BoolArray, FloatArray
from ldctkit.core.threads import usable_cores
from ldctkit.evaluation.cases import Case, Scan
from ldctkit.evaluation.catalogue import BIAS_KEYS, FIDELITY_GROUPS, METRICS
from ldctkit.evaluation.noise_level import measure_noise
from ldctkit.evaluation.results import Columns
from ldctkit.evaluation.roi import slice_numbers
from ldctkit.evaluation.settings import Settings
from ldctkit.metrics.fidelity import mse, psnr_from_mse, ssim
from ldctkit.metrics.niqe import NiqeModel
from ldctkit.metrics.residual import anatomy_removed, tissue_bias
from ldctkit.physics.body import body_mask

_GROUPS = FIDELITY_GROUPS | {"niqe", "tssim", "noise", "bias", "anatomy"}
_MAX_THREADS = 8


def score_slices(
    case: Case, groups: frozenset[str], settings: Settings, niqe: NiqeModel | None, progress: Progress
) -> Columns:
    columns: Columns = {scan.label: {} for scan in case.scans}
    count = len(case.geometry.slices) if groups & _GROUPS else 0
    scorer = _SliceScorer(case, groups, settings, niqe)
    with ThreadPoolExecutor(min(_MAX_THREADS, usable_cores())) as pool:
        for index, by_label in enumerate(pool.map(scorer.score, range(count))):
            for label, values in by_label.items():
                for key, value in values.items():
                    if METRICS[key].group in groups:
                        columns[label].setdefault(key, np.full(count, np.nan))[index] = value
            progress("scoring", index + 1, count)
    return columns


class _SliceScorer:
    def __init__(self, case: Case, groups: frozenset[str], settings: Settings, niqe: NiqeModel | None) -> None:
        self.case, self.groups, self.settings, self.niqe = case, groups, settings, niqe
        times = (info.time_index for info in case.geometry.slices)
        places = {place: index for index, place in enumerate(zip(slice_numbers(case.geometry), times, strict=True))}
        self.earlier = {index: places.get((number, time - 1)) for (number, time), index in places.items()}

    def score(self, index: int) -> dict[str, dict[str, float]]:
        case = self.case
        chunks = {scan.label: scan.stack.read([index]) for scan in case.scans}
        images = {label: chunk.hu[0] for label, chunk in chunks.items()}
        padding = chunks[case.noisiest.label].padding[0]
        # Regions come from an image that no method has touched, so that all methods are judged on the same pixels.
        untouched = images[(case.reference or case.noisiest).label]
        body = body_mask(untouched, padding) if self.settings.body or self.groups & {"bias", "anatomy"} else None
        region = body if self.settings.body else None
        noise_hu = measure_noise(case, images, padding) if "noise" in self.groups else {}
        scores: dict[str, dict[str, float]] = {}
        for scan in case.scans:
            image = images[scan.label]
            values = scores[scan.label] = self._over_time(scan, image, index, region)
            if case.reference and scan is not case.reference:
                values |= self._fidelity(image, images[case.reference.label], region)
            if case.input and scan.role == "test" and body is not None:
                values |= self._residual(image, images[case.input.label], padding, body)
            if self.niqe:
                values["niqe"] = self.niqe.score(image)
            if noise_hu:
                values["noise_hu"] = noise_hu[scan.label]
        return scores

    def _fidelity(self, image: FloatArray, reference: FloatArray, region: BoolArray | None) -> dict[str, float]:
        error = mse(image, reference, self.settings.window, region)
        values = {"psnr": psnr_from_mse(error, self.settings.window), "rmse": math.sqrt(error), "mse": error}
        if "ssim" in self.groups:
            values["ssim"] = ssim(image, reference, self.settings.window, region)
        return values

    def _residual(self, after: FloatArray, before: FloatArray, padding: BoolArray, body: BoolArray) -> dict[str, float]:
        values = {}
        if "bias" in self.groups:
            values = {BIAS_KEYS[tissue]: bias for tissue, bias in tissue_bias(after, before, body).items()}
        if "anatomy" in self.groups:
            values["anatomy_removed_percent"] = 100 * anatomy_removed(after, before, ~padding, body)
        return values

    def _over_time(self, scan: Scan, image: FloatArray, index: int, region: BoolArray | None) -> dict[str, float]:
        earlier = self.earlier.get(index)
        if "tssim" not in self.groups or earlier is None:
            return {}
        return {"tssim": ssim(image, scan.stack.read([earlier]).hu[0], self.settings.window, region)}

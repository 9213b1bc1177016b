"""Points that stand out of an image's own noise in flat tissue, as a small stone or a bubble of gas would."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.stack import BoolArray, FloatArray
from ldctkit.core.threads import map_in_threads
from ldctkit.physics.filters import gaussian, local_maximum, local_mean, reduced, resized

SPECK_SDS = 5.0  # Rose's criterion; Gaussian noise passes it about once in twenty slices
_MAX_NOISE_SDS = 4.5  # what was stronger than this before denoising is more likely anatomy than noise
_BAND_MM = (0.5, 2.5)
_CELL_MM = 2.5
_NOISE_REACH_MM = 12.0
_FLAT_REACH_MM, _MAX_FLAT_SD_HU, _SOFT_TISSUE_HU = 2.5, 15.0, (-150.0, 250.0)
_MIN_DETAIL_SD_HU = 0.5  # in an image with less noise, rounding would make specks
_TRUE_WITHIN_SDS, _FADED_SHARE = 2.0, 0.85

Spacing = tuple[float, float]


@dataclass(frozen=True)
class FineDetail:
    """What one slice shows at a size of 1 to 3 mm."""

    hu: FloatArray
    sd_hu: FloatArray
    """Its standard deviation in the flat tissue nearby."""
    specks: tuple[NDArray[np.intp], ...]
    """The rows and the columns of the points that stand out."""

    @classmethod
    def of(cls, hu: FloatArray, flat: BoolArray, spacing_mm: Spacing) -> "FineDetail":
        narrow, wide = (gaussian(hu, [mm / pixel_mm for pixel_mm in spacing_mm]) for mm in _BAND_MM)
        detail, weights = narrow - wide, flat.astype(np.float32)
        cell_px = max(1, round(_CELL_MM / min(spacing_mm)))
        power, share = reduced(detail * detail * weights, cell_px), reduced(weights, cell_px)
        variance = local_mean(power / (share + 1e-6), share, _NOISE_REACH_MM / min(spacing_mm) / cell_px)
        sd_hu = resized(np.maximum(np.sqrt(variance), _MIN_DETAIL_SD_HU), hu.shape)
        sds = np.abs(detail) / sd_hu
        return cls(detail, sd_hu, np.nonzero(flat & (sds > SPECK_SDS) & (sds == local_maximum(sds, 3))))

    def false_specks(self, truth: "FineDetail") -> BoolArray:
        """Which of `specks` are far weaker in a full-dose image."""
        return self._excess_sds(truth) > _TRUE_WITHIN_SDS

    def new_specks(self, low_dose: "FineDetail") -> BoolArray:
        """Which did not stand out before denoising, and are unlike the real ones that a higher dose reveals.

        Real ones are bright, and as often stronger than before as weaker. A peak of noise is as often dark, and a
        filter that spares it still weakens it.
        """
        own, before = self.hu[self.specks], low_dose.hu[self.specks]
        was_noise = before * np.sign(own) < _MAX_NOISE_SDS * low_dose.sd_hu[self.specks]
        weaker, stronger = (
            was_noise & (own > 0) & (one < _FADED_SHARE * two) for one, two in ((own, before), (before, own))
        )
        return (was_noise & (own < 0)) | (weaker & (weaker.cumsum() > stronger.sum()))

    def invented_specks(self, source: "FineDetail") -> BoolArray:
        """Which are so much stronger than in the source that no noise explains it."""
        noisier = np.maximum(1, self.sd_hu[self.specks] / source.sd_hu[self.specks])
        return self._excess_sds(source) > (SPECK_SDS + 1) * noisier

    def _excess_sds(self, other: "FineDetail") -> FloatArray:
        own = self.hu[self.specks]
        return (own - other.hu[self.specks]) * np.sign(own) / other.sd_hu[self.specks]


def flat_tissue(hu: FloatArray, padding: BoolArray, spacing_mm: Spacing) -> BoolArray:
    """Soft tissue or fat with no edge within a few millimetres."""
    smooth = gaussian(np.where(padding, np.float32(-1000), hu), [1.5 / pixel_mm for pixel_mm in spacing_mm])
    reach_px = [_FLAT_REACH_MM / pixel_mm for pixel_mm in spacing_mm]
    mean = gaussian(smooth, reach_px)
    variance = gaussian(smooth * smooth, reach_px) - mean * mean
    return (mean > _SOFT_TISSUE_HU[0]) & (mean < _SOFT_TISSUE_HU[1]) & (variance < _MAX_FLAT_SD_HU**2)


def false_specks(hu: FloatArray, truth_hu: FloatArray, padding: BoolArray, spacing_mm: Spacing) -> NDArray[np.intp]:
    """How many each of (slices, rows, columns) has, where `truth_hu` is the same scan at full dose."""

    def count(image: FloatArray, truth: FloatArray, outside: BoolArray) -> int:
        flat = flat_tissue(truth, outside, spacing_mm)
        own, true = (FineDetail.of(each, flat, spacing_mm) for each in (image, truth))
        return int(own.false_specks(true).sum())

    return np.array(map_in_threads(count, hu, truth_hu, padding), np.intp)

"""The noise power spectrum of each version of a series, measured in the same flat patches."""

from ldctkit.evaluation.cases import Case
from ldctkit.evaluation.results import Scores
from ldctkit.metrics.statistics import Summary
from ldctkit.metrics.texture import PowerSpectrum, find_flat_patches, noise_power_spectrum

_SLICES = 12
_LOWEST_PEAK_PER_MM = 0.1  # no kernel's noise peaks below this, but anatomy does


def measure_spectra(case: Case) -> tuple[dict[str, PowerSpectrum], Scores]:
    noisy, spacing_mm = case.noisiest.stack.sample(_SLICES), case.geometry.spacing_mm
    patches = find_flat_patches(noisy.hu, case.quietest.stack.read(noisy.indices).hu, noisy.padding, spacing_mm)
    spectra: dict[str, PowerSpectrum] = {}
    scores: Scores = {}
    for scan in case.scans if len(patches.corners) else ():
        spectrum = noise_power_spectrum(patches.cut(scan.stack.read(noisy.indices).hu), spacing_mm)
        if not spectrum.power_hu2_mm2.any():
            continue
        spectra[scan.label] = spectrum
        values, before = {"nps_mean_per_mm": spectrum.mean_per_mm}, spectra.get("input", spectrum)
        if before.peak_per_mm >= _LOWEST_PEAK_PER_MM:
            values["nps_peak_per_mm"] = spectrum.peak_per_mm
            if scan.role == "test" and before is not spectrum:
                values["nps_peak_shift_percent"] = 100 * (spectrum.peak_per_mm / before.peak_per_mm - 1)
        scores[scan.label] = {key: Summary(value, len(noisy.indices)) for key, value in values.items()}
    return spectra, scores

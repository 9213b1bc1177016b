"""The level and the power spectrum of the noise, measured in the same flat tissue in each scan."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ldctkit.core.progress import Progress
from ldctkit.evaluation.cases import Case
from ldctkit.evaluation.metric import Metric, SliceImages, SliceScores, before_and_after
from ldctkit.evaluation.results import FREQUENCY, CaseResult, Figure, Finding, Lines, Measurement, Plot
from ldctkit.metrics.statistics import Summary
from ldctkit.metrics.texture import find_flat_patches, noise_power_spectrum
from ldctkit.physics.noise_estimation import as_blocks, flat_blocks, spread_in

NO_DOSE_CLAIM = "Lower noise does not show that dose can be saved: a blur lowers noise too."
_PIXEL_MM = 0.6  # smaller pixels are thinned out, or a block would be too narrow to hold the noise
_MIN_SIDE = 64
_MIN_TISSUE_HU = -600.0  # a slice past the patient has only air and the table
_TISSUE_SHARE = 0.9
_SPECTRUM_SLICES = 12
_MIN_PEAK_PER_MM = 0.1  # no kernel's noise peaks below this, but anatomy does


class NoiseLevel(Metric):
    names = ("noise",)
    why_missing = "no slice holds flat tissue"
    figures = (Figure("noise_hu", "noise", "Noise", "HU", 1, headline=True, plot_levels=(0,)),)

    def score_slice(self, images: SliceImages) -> SliceScores:
        geometry = images.case.geometry
        grid = tuple(
            slice(None, None, max(1, min(math.ceil(_PIXEL_MM / mm), size // _MIN_SIDE)))
            for mm, size in zip(geometry.spacing_mm, geometry.shape, strict=True)
        )
        noisiest = images.hu[images.case.noisiest][grid]
        flat = flat_blocks(noisiest, images.padding[grid])
        tissue = (as_blocks(noisiest)[flat.places] > _MIN_TISSUE_HU).mean(axis=(1, 2)) > _TISSUE_SHARE
        if not tissue.any():
            return {}
        blocks = replace(flat, places=flat.places[tissue], power=flat.power[tissue])
        return {scan.label: {"noise_hu": spread_in(hu[grid], blocks)} for scan, hu in images.hu.items()}

    def score_all(self, results: Sequence[CaseResult]) -> Measurement:
        return Measurement(notes=[NO_DOSE_CLAIM])

    def judge(self, label: str, results: Sequence[CaseResult]) -> Iterator[Finding]:
        before, after = before_and_after("noise_hu", label, results) or (0, 0)
        if before:
            percent = round(100 * (after / before - 1))
            change = f"{abs(percent)} % {'lower' if percent < 0 else 'higher'}" if percent else "unchanged"
            detail = f"In flat soft tissue it went from {before:.1f} to {after:.1f} HU."
            yield Finding("noise", "info", f"Noise is {change}", detail)


class NoiseTexture(Metric):
    names = ("nps",)
    why_missing = "no flat patch of noisy soft tissue was found"
    figures = (
        Figure("nps_peak_per_mm", "nps", "NPS peak", "1/mm"),
        Figure("nps_peak_shift_percent", "nps", "NPS peak shift", "%", 0),
        Figure("nps_mean_per_mm", "nps", "NPS mean", "1/mm"),
    )

    def score_case(self, case: Case, progress: Progress) -> Measurement:
        noisy, spacing_mm = case.noisiest.stack.sample(_SPECTRUM_SLICES), case.geometry.spacing_mm
        patches = find_flat_patches(noisy.hu, case.quietest.stack.read(noisy.indices).hu, noisy.padding, spacing_mm)
        found, spectra = Measurement(), {}
        for scan in case.scans if len(patches.corners) else ():
            spectrum = noise_power_spectrum(patches.cut(scan.stack.read(noisy.indices).hu), spacing_mm)
            if not spectrum.power_hu2_mm2.any():
                continue
            spectra[scan.label] = spectrum
            values, before = {"nps_mean_per_mm": spectrum.mean_per_mm}, spectra.get("input", spectrum)
            if before.peak_per_mm >= _MIN_PEAK_PER_MM:
                values["nps_peak_per_mm"] = spectrum.peak_per_mm
                if scan.role == "test" and before is not spectrum:
                    values["nps_peak_shift_percent"] = 100 * (spectrum.peak_per_mm / before.peak_per_mm - 1)
            else:
                found.notes.append("Where anatomy outweighs the noise in flat tissue, the spectrum's peak is left out.")
            found.scores[scan.label] = {key: Summary(value, len(noisy.indices)) for key, value in values.items()}
            found.details[scan.label] = {"noise_power_spectrum": spectrum}
        power: Lines = {label: (own.frequency_per_mm, own.power_hu2_mm2) for label, own in spectra.items()}
        caption = "From the same flat patches of soft tissue. In a patient, anatomy adds to the lowest frequencies."
        found.plots.append(Plot("Noise power spectrum", caption, FREQUENCY, "Power (HU² mm²)", power, (0,)))
        if len(spectra) > 1:
            shapes: Lines = {label: (x, y / spectra[label].power_hu2_mm2.max()) for label, (x, y) in power.items()}
            caption = "A peak farther left means a coarser, blotchier grain."
            found.plots.append(Plot("The spectrum's shape", caption, FREQUENCY, "Share of the peak", shapes, (0,)))
        return found

    def judge(self, label: str, results: Sequence[CaseResult]) -> Iterator[Finding]:
        if pair := before_and_after("nps_peak_per_mm", label, results):
            before, after = pair
            grain = "coarser" if after < 0.85 * before else "finer" if after > 1.15 * before else "much the same"
            detail = f"The peak of its spectrum went from {before:.2f} to {after:.2f} per mm."
            yield Finding("texture", "info", f"The noise's grain is {grain}", detail)

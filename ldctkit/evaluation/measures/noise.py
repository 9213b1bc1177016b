"""The level and the power spectrum of the noise, measured in the same flat tissue in each scan."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ldctkit.core.progress import Progress
from ldctkit.evaluation.cases import Case
from ldctkit.evaluation.metric import Metric, SliceImages, SliceScores, in_series, mean_pair, worst_places
from ldctkit.evaluation.options import EvaluateOptions
from ldctkit.evaluation.results import FREQUENCY, CaseResult, Figure, Finding, Lines, Measurement, Plot
from ldctkit.metrics.statistics import Summary
from ldctkit.metrics.texture import find_flat_patches, noise_power_spectrum
from ldctkit.physics.noise_figure import FIGURE_SLICES, FlatRegions

NO_DOSE_CLAIM = "Lower noise does not show that dose can be saved: a blur lowers noise too."
_MAX_NOISE_RATIO = 1.1
_SPECTRUM_SLICES = 12
_MIN_PEAK_PER_MM = 0.1  # no kernel's noise peaks below this, but anatomy does


class NoiseLevel(Metric):
    names = ("noise",)
    why_missing = "no slice holds flat tissue"
    figures = (Figure("noise_hu", "noise", "Noise", "HU", 1, "lower", headline=True, plot_levels=(0,)),)

    def __init__(self, options: EvaluateOptions, cases: Sequence[Case]) -> None:
        self.conventions = {
            "Noise": f"the SD in squares of flat tissue; a series has the median of up to {FIGURE_SLICES} slices"
        }

    def score_slice(self, images: SliceImages) -> SliceScores:
        regions = FlatRegions.find(images.hu[images.case.noisiest], images.padding, images.case.geometry.spacing_mm)
        return {scan.label: {"noise_hu": regions.noise_hu(hu)} for scan, hu in images.hu.items()}

    def summarise(self, result: CaseResult, label: str, key: str) -> Summary | None:
        """The figure that every other command prints too, with the SD and the range of all slices."""
        values = result.columns[label][key]
        if not (summary := super().summarise(result, label, key)):
            return None
        sampled = values[result.case.noisiest.stack.sample_indices(FIGURE_SLICES)]
        return replace(summary, mean=float(np.nanmedian(sampled if np.isfinite(sampled).any() else values)), ci95=None)

    def score_all(self, results: Sequence[CaseResult]) -> Measurement:
        return Measurement(notes=[NO_DOSE_CLAIM])

    def judge(self, label: str, results: Sequence[CaseResult]) -> Iterator[Finding]:
        other = "input" if results[0].case.input else "reference"
        pairs = [
            (pair, result) for result in results if (pair := mean_pair("noise_hu", other, label, [result])) and pair[0]
        ]
        if not pairs:
            return
        (before, after), worst = max(pairs, key=lambda item: item[0][1] / item[0][0])
        is_fault = after > _MAX_NOISE_RATIO * before
        if not is_fault:
            before, after = np.mean([pair for pair, _ in pairs], axis=0).tolist()
        percent = round(100 * (after / before - 1))
        change = f"{abs(percent)} % {'lower' if percent < 0 else 'higher'} than" if percent else "the same as"
        headline, detail = (
            f"Noise is {change} in the {other}",
            f"In flat soft tissue it is {after:.1f} HU, against {before:.1f} HU",
        )
        if is_fault:
            places = worst_places([worst], lambda own: own.column(label, "noise_hu") - own.column(other, "noise_hu"))
            yield Finding("noise", "warning", headline, f"{detail}{in_series(worst, results)}.", places)
            return
        if other == "input" and (full := mean_pair("noise_hu", "reference", label, results)):
            detail += f". The reference has {full[0]:.1f} HU"
        yield Finding("noise", "info", headline, f"{detail}.")


class NoiseTexture(Metric):
    names = ("nps",)
    why_missing = "no flat patch of noisy soft tissue was found"
    figures = (
        Figure("nps_peak_per_mm", "nps", "NPS peak", "1/mm", 2, "unchanged"),
        Figure("nps_peak_shift_percent", "nps", "NPS peak shift", "%", 0, "near 0"),
        Figure("nps_mean_per_mm", "nps", "NPS mean", "1/mm", 2, "unchanged"),
    )

    def score_case(self, case: Case, progress: Progress) -> Measurement:
        noisy, spacing_mm = case.noisiest.stack.sample(_SPECTRUM_SLICES), case.geometry.spacing_mm
        patches = find_flat_patches(
            noisy.hu,
            (case.truth if case.truth.role == "reference" else case.tests[0]).stack.read(noisy.indices).hu,
            noisy.padding,
            spacing_mm,
        )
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
        other = "input" if results[0].case.input else "reference"
        if pair := mean_pair("nps_peak_per_mm", other, label, results):
            before, after = pair
            grain = "coarser than" if after < 0.85 * before else "finer than" if after > 1.15 * before else "much like"
            detail = f"Its spectrum peaks at {after:.2f} cycles per mm, against {before:.2f}. Lower looks blotchier."
            yield Finding("texture", "info", f"The noise's grain is {grain} the {other}'s", detail)

"""Make sure that the scans of a case are what the user says that they are, by their records and by their pixels.

Headers alone cannot tell: anonymisers give one patient two IDs, and volume files have none.
"""

from dataclasses import replace

import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.provenance import source_hash
from ldctkit.core.stack import AIR_HU, FloatArray
from ldctkit.evaluation.cases import Case, Scan
from ldctkit.metrics.specks import flat_tissue
from ldctkit.physics.filters import gaussian, reduced

_SLICES = 5
_OUTLINE_PIXEL_MM, _MAX_OUTLINE_HU, _MAX_ALIKE_HU = 3.0, 500.0, 20.0
# Outlines agree by up to 0.2 between two patients, by 0.9 between two breath-holds, and by 1 within one scan.
_SAME_PATIENT, _SAME_POSE = 0.55, 0.95
_MIN_FLAT_PIXELS, _MIN_BAND_NOISE_HU = 400, 0.5
_MAX_REFERENCE_NOISE = 1.12  # over the input's
# The share of the quieter image's noise that the other one holds too. It is 1 or more for what was made from the input,
# about 0.8 for a full dose and the quarter dose made from its projections, and 0 for two exposures.
_MIN_SHARED, _MIN_SHARED_IF_DENOISED, _MIN_SHARED_AGAINST_UIDS = 0.35, 0.8, 1.1

Bands = list[tuple[FloatArray, FloatArray]]
"""For each sampled slice, the flat tissue's finest detail and the next coarser."""


def checked(case: Case) -> tuple[Case, list[str]]:
    """The case, with what was learnt of its reference, and notes. Raises if its scans do not belong together."""
    if len(case.scans) == 1:
        return case, []
    sample = case.noisiest.stack.sample(_SLICES)
    images = {scan: sample.hu if scan is case.noisiest else scan.stack.read(sample.indices).hu for scan in case.scans}
    spacing_mm, notes = case.geometry.spacing_mm, []

    def agreement(scan: Scan) -> float:
        return _outline_agreement(images[scan], sample.hu, spacing_mm)

    if case.reference:
        likeness = agreement(case.reference)
        if likeness < _SAME_PATIENT:
            raise LdctkitError(
                f"the reference {case.reference} does not show the anatomy of {case.noisiest}: it is another patient, "
                "or another part of the body; give the same patient's full-dose scan as `reference`"
            )
        case = replace(case, is_registered=case.is_registered and likeness >= _SAME_POSE)
    for test in case.tests if case.input else ():
        if not _is_made_from(test, case.noisiest) and agreement(test) < _SAME_PATIENT:
            raise _not_the_source(test, case.noisiest, "they show different anatomy")
    if case.input:
        flats = [flat_tissue(hu, padding, spacing_mm) for hu, padding in zip(sample.hu, sample.padding, strict=True)]
        bands = {scan: _bands(hu, flats) for scan, hu in images.items()}
        notes += _check_noise(case, bands)
    return case, notes


def _check_noise(case: Case, bands: dict[Scan, Bands]) -> list[str]:
    low, full, notes = case.noisiest, case.reference, []
    unproven = [test for test in case.tests if not _is_made_from(test, low)]
    if full:
        swapped = "`input` and `reference` seem to be swapped"
        advice = "give the low-dose scan as `input` and the full-dose scan as `reference`"
        for test in unproven:
            if test.is_denoised and _is_made_from(test, full):
                raise LdctkitError(f"{swapped}: {test} was made from the reference {full}; {advice}")
        if (ratio := _noise(bands[full]) / _noise(bands[low])) > _MAX_REFERENCE_NOISE:
            noisier = f"the reference has {ratio:.1f} times the noise of the input"
            if unproven:
                raise LdctkitError(f"{swapped}: {noisier}; {advice}")
            notes.append(f"In series {case.number}, {noisier}, so closeness to it says little.")
    for test in unproven:
        provenance = test.series.provenance if test.series else None
        shared = _shared_noise(bands[test], bands[low])
        names_its_source = any(info.source_identity for info in test.stack.geometry.slices)
        if provenance and names_its_source and low.series and low.series.patient_id:
            if not shared >= _MIN_SHARED_AGAINST_UIDS:
                raise _not_the_source(test, low, "its headers name other images as its source")
        elif provenance and test.is_denoised and float(provenance.settings.get("strength", 2)) <= 1:
            if shared < _MIN_SHARED_IF_DENOISED:
                raise _not_the_source(test, low, "the noise that is left in it is not that scan's")
        elif shared < _MIN_SHARED:
            raise _not_the_source(test, low, "their noise is that of two exposures")
    return notes


def _not_the_source(test: Scan, low: Scan, cause: str) -> LdctkitError:
    return LdctkitError(
        f"{test} was not made from the input {low}: {cause}; give its own source as `input`, or leave that out"
    )


def _is_made_from(test: Scan, source: Scan) -> bool:
    """As far as ldctkit's record in it says."""
    if not (test.series and source.series and test.series.provenance):
        return False
    if test.series is source.series or test.series.provenance.source == source_hash(source.series.source_key):
        return True
    names = {info.identity for info in source.stack.geometry.slices}
    return all(info.source_identity in names or info.identity in names for info in test.stack.geometry.slices)


def _outline_agreement(first: FloatArray, second: FloatArray, spacing_mm: tuple[float, float]) -> float:
    """The concordance (Lin 1989) of detail of about a centimetre, in the median slice; 1 if they hardly differ."""
    factor, agreements = max(1, round(_OUTLINE_PIXEL_MM / max(spacing_mm))), []
    for images in zip(first, second, strict=True):
        smooth = [gaussian(reduced(hu.clip(AIR_HU, _MAX_OUTLINE_HU), factor), 1) for hu in images]
        one, two = (hu - gaussian(hu, 3) for hu in smooth)
        is_alike = (one - two).std() < _MAX_ALIKE_HU
        agreements.append(1.0 if is_alike else 2 * np.mean(one * two) / np.mean(one * one + two * two))
    return float(np.median(agreements))


def _bands(images: FloatArray, flats: list[np.ndarray]) -> Bands:
    bands = []
    for hu, flat in zip(images, flats, strict=True):
        if flat.sum() >= _MIN_FLAT_PIXELS:
            smooth = gaussian(hu, 1)
            bands.append(((hu - smooth)[flat], (smooth - gaussian(hu, 2))[flat]))
    return bands


def _noise(bands: Bands) -> float:
    """In the coarser band, which depends least on the kernel."""
    return float(np.median([max(coarser.std(), _MIN_BAND_NOISE_HU) for _, coarser in bands] or [1.0]))


def _shared_noise(first: Bands, second: Bands) -> float:
    """The larger of the two bands' shares, since too strong a filter turns one band's noise over. NaN without noise."""
    shares = []
    for own, other in zip(first, second, strict=True):
        variances = [min(one.var(), two.var()) for one, two in zip(own, other, strict=True)]
        if min(variances) > _MIN_BAND_NOISE_HU**2:
            shares.append(
                [np.mean(one * two) / variance for one, two, variance in zip(own, other, variances, strict=True)]
            )
    return float(np.abs(np.median(shares, axis=0)).max()) if shares else np.nan

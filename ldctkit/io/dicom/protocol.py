"""How a series was scanned and reconstructed, as far as its headers tell."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from statistics import fmean
from typing import Any

from ldctkit.io.dicom.parsing import GE_RECONSTRUCTION, Attributes
from ldctkit.io.series import Reconstruction, ScanProtocol

_KERNEL = re.compile(r"[A-Za-z0-9 +./_#-]{1,33}")
# The makers' names. GE abbreviates ASiR as SS or AR with a percentage, and Siemens adds a strength to the kernel.
_DEEP_LEARNING = re.compile(r"\b(DLIR|DL-?[LMH]|TrueFidelity|AiCE|PIQE|Precise ?Image)(?![a-z])", re.IGNORECASE)
_ITERATIVE = re.compile(
    r"\b(ITERATIVE|ASiR|Veo|(SS|VS|AR)[1-9]\d+|SAFIRE|ADMIRE|QIR|iDose|IMR|AIDR"
    r"|[IJ]\d\d[fs]|[A-Z][a-z]\d\d[a-z]/[1-5])(?![a-z])",
    re.IGNORECASE,
)
_MAX_PITCH_EFFECT = 4  # between mAs and effective mAs


def protocol_of_frame(image: Attributes, group: Callable[[str], Attributes]) -> ScanProtocol:
    """`group` gives a functional group by its keyword."""
    exposure, reconstruction = group("CTExposureSequence"), group("CTReconstructionSequence")
    kernel = "/".join(filter(None, reconstruction.text("ConvolutionKernel").split("\\")))
    hints = reconstruction.text("ReconstructionAlgorithm"), image.private_text(*GE_RECONSTRUCTION)
    return ScanProtocol(
        kernel if _KERNEL.fullmatch(kernel) else None,
        _positive(group("PixelMeasuresSequence").number("SliceThickness")),
        _positive(group("CTXRayDetailsSequence").number("KVP")),
        _mas(exposure),
        _positive(exposure.number("CTDIvol")),
        _reconstruction(kernel, *hints, image.free_text("SeriesDescription"), image.free_text("ImageComments")),
    )


def protocol_of_series(frames: Sequence[ScanProtocol]) -> ScanProtocol:
    """The mean of what follows the tube current, and the most common of the rest."""

    def known(name: str) -> list[Any]:
        return [value for frame in frames if (value := getattr(frame, name)) is not None]

    facts = {name: round(fmean(known(name)), 2) for name in ("mas", "ctdivol_mgy") if known(name)}
    for name in ("kernel", "thickness_mm", "kvp", "reconstruction"):
        if known(name):
            facts[name] = Counter(known(name)).most_common(1)[0][0]
    return ScanProtocol(**facts)  # type: ignore[arg-type]


def _mas(exposure: Attributes) -> float | None:
    """GE's Exposure is no tube current-time product, so it counts only where it agrees with current and time."""
    stated = _positive(exposure.number("ExposureInmAs") or exposure.number("Exposure"))
    current_ma, time_ms = exposure.number("XRayTubeCurrent"), exposure.number("ExposureTime")
    if not (current_ma and time_ms):
        return stated
    product = current_ma * time_ms / 1000
    if stated and 1 / _MAX_PITCH_EFFECT < stated / product < _MAX_PITCH_EFFECT:
        return stated
    rotation_s, pitch = exposure.number("RevolutionTime"), exposure.number("SpiralPitchFactor")
    return _positive(current_ma * rotation_s / pitch if rotation_s and pitch else product)


@lru_cache(maxsize=256)
def _reconstruction(*hints: str) -> Reconstruction | None:
    text = " ".join(hints).replace("_", " ")
    if _DEEP_LEARNING.search(text):
        return "deep-learning"
    return "iterative" if _ITERATIVE.search(text) else None


def _positive(value: float | None) -> float | None:
    return float(value) if value and value > 0 else None

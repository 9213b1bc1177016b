"""What an evaluation is asked to measure, and where its results go."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ldctkit.core.errors import UsageError
from ldctkit.core.options import check_options, device_option, option, seed_option
from ldctkit.metrics.windows import Window, find_window


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions:
    report: Path | None = option(None, "Write a self-contained report.", metavar="FILE.html")  # noqa: RUF009
    csv: Path | None = option(None, "Write the scores of every slice.", metavar="FILE")  # noqa: RUF009
    overwrite: bool = option(False, "Replace an existing report or CSV file.")
    label: tuple[str, ...] = option((), "Names a TEST; give one for each.", metavar="NAME")
    metrics: tuple[str, ...] = option((), "Only these, such as psnr,ssim,noise; by default, all.", metavar="NAMES")
    window: tuple[float, float] | None = option(None, "Score within these HU, not -160 240.", metavar="LOW HIGH")
    preset: str | None = option(None, "A window: soft, lung, brain or full.", metavar="NAME")
    body: bool = option(False, "Score the patient only, not the whole image.")
    cnr: tuple[str, str] | None = option(None, "Contrast to noise of a target and its background.", metavar="ROI ROI")
    mtf_edge: str | None = option(None, "MTF from a straight or round edge.", metavar="ROI")
    mtf_wire: str | None = option(None, "MTF from a wire.", metavar="ROI")
    tac: str | None = option(None, "Time-attenuation curve of a dynamic series.", metavar="ROI")
    probe: tuple[str, ...] = option((), "Insert lesions into LOW, and run this method on it.", metavar="METHOD")
    strength: float | None = option(None, "The strength of the probed method.")
    weights: Path | None = option(None, "The weights of the probed method.", metavar="FILE")  # noqa: RUF009
    routine: Path | None = option(None, "Routine-dose scans for FID and KID, in place of FULL.")  # noqa: RUF009
    niqe_model: Path | None = option(None, "A model made by `ldctkit fit-niqe`.", metavar="FILE")  # noqa: RUF009
    inception_weights: Path | None = option(None, "For FID and KID, in place of the hub's.", metavar="FILE")  # noqa: RUF009
    device: str = device_option()
    seed: int = seed_option()

    def __post_init__(self) -> None:
        check_options(self)
        if self.window and self.preset:
            raise UsageError("give `window` or `preset`, not both")
        if self.mtf_edge and self.mtf_wire:
            raise UsageError("give `mtf_edge` or `mtf_wire`, not both")
        if not self.probe and (self.weights or self.strength is not None):
            raise UsageError("`strength` and `weights` describe the method of `probe`; name it")
        find_window(self.window or self.preset or "soft")

    @cached_property
    def scoring_window(self) -> Window:
        return find_window(self.window or self.preset or "soft")

    @property
    def metric_names(self) -> list[str]:
        return " ".join(self.metrics).lower().replace(",", " ").split()

    @property
    def basis(self) -> str:
        """What a figure that depends on the window must be quoted with."""
        return f"{self.scoring_window}; body only" if self.body else str(self.scoring_window)

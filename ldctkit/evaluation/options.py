"""What an evaluation is asked to measure, and where its results go."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ldctkit.core.errors import UsageError
from ldctkit.core.options import device_option, option, seed_option
from ldctkit.io.options import ReadOptions
from ldctkit.metrics.windows import Window, find_window
from ldctkit.physics.lesions import LESION_HELP, Task, parse_tasks

RECORDED = "recorded"
"""As a value of `probe`: the method and the settings that each test records."""


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(ReadOptions):
    report: Path | None = option(None, "Write a self-contained report.", metavar="FILE.html")  # noqa: RUF009
    report_mb: float = option(
        20.0, "The report holds as many slices as fit in this size.", min=1, max=400, metavar="MB"
    )
    csv: Path | None = option(None, "Write the scores of every slice.", metavar="FILE")  # noqa: RUF009
    overwrite: bool = option(False, "Replace an existing report or CSV file.")
    descriptions: bool = option(False, "Also name series by their descriptions, which may hold a patient's name.")
    label: tuple[str, ...] = option((), "Names a TEST; give one for each.", metavar="NAME")
    metrics: tuple[str, ...] = option((), "Only these, such as psnr,ssim,noise; by default, all.", metavar="NAMES")
    window: tuple[float, float] | None = option(None, "Score within these HU, not -160 240.", metavar="LOW HIGH")
    preset: str | None = option(None, "A window: soft, lung, brain or full.", metavar="NAME")
    body: bool = option(False, "Score the patient only, not the whole image.")
    cnr: tuple[str, str] | None = option(None, "Contrast to noise of a target and its background.", metavar="ROI ROI")
    mtf_edge: tuple[str, ...] = option((), "MTF from a straight or round edge; repeatable.", metavar="ROI")
    mtf_wire: tuple[str, ...] = option((), "MTF from a wire; repeatable.", metavar="ROI")
    tac: tuple[str, ...] = option((), "Time-attenuation curve of a dynamic series; repeatable.", metavar="ROI")
    probe: tuple[str, ...] = option(
        (), "Insert lesions into LOW, and repeat on it how each TEST was made, or run this method.", metavar="[METHOD]"
    )
    lesion: tuple[str, ...] = option((), LESION_HELP, metavar="TASK")
    phantom: bool = option(
        False, "Find a phantom's inserts and uniform slices, and measure HU, CNR, TTF, noise and d′."
    )
    strength: float | None = option(None, "The strength of the probed method.")
    weights: Path | None = option(None, "The weights of the probed method.", metavar="FILE")  # noqa: RUF009
    routine: Path | None = option(None, "Routine-dose scans for FID and KID, in place of FULL.")  # noqa: RUF009
    niqe_model: Path | None = option(None, "A model made by `ldctkit fit-niqe`.", metavar="FILE")  # noqa: RUF009
    inception_weights: Path | None = option(None, "For FID and KID, in place of the hub's.", metavar="FILE")  # noqa: RUF009
    device: str = device_option()
    seed: int = seed_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window and self.preset:
            raise UsageError("give `window` or `preset`, not both")
        if not self.probe and (self.weights or self.strength is not None):
            raise UsageError("`strength` and `weights` describe the method of `probe`; name it")
        if self.strength is not None and set(self.probe) == {RECORDED}:
            raise UsageError("`probe` repeats the strength that each TEST records; to try another, name the method")
        if self.lesion and not (self.probe or self.phantom):
            raise UsageError("`lesion` sets what `probe` or `phantom` tests; add one of them")
        find_window(self.window or self.preset or "soft")
        parse_tasks(self.lesion)

    @property
    def tasks(self) -> tuple[Task, ...]:
        return parse_tasks(self.lesion)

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

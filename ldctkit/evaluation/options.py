"""What an evaluation is asked to measure, and where its results go."""

# ruff: noqa: RUF009 (these calls declare fields)

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from ldctkit.core.errors import UsageError
from ldctkit.core.options import device_option, option, seed_option
from ldctkit.io.options import ReadOptions
from ldctkit.metrics.windows import Window, find_window
from ldctkit.physics.lesions import LESION_HELP, Task, parse_tasks

RECORDED = "recorded"
"""As a value of `probe`: the method and the settings that each test records."""
_PROBE_HELP = "Insert lesions into LOW, and denoise it as each TEST records, or with this method."
_file_option = partial(option, topic="Files")
_lesion_option = partial(option, topic="Lesions and phantoms")
_region_option = partial(option, topic="Regions", metavar="ROI")
_model_option = partial(option, topic="NIQE, FID and KID", metavar="FILE")


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(ReadOptions):
    label: tuple[str, ...] = option((), "Names a TEST; give one for each.", metavar="NAME")
    metrics: tuple[str, ...] = option((), "Only these, such as psnr,ssim,noise; by default, all.", metavar="NAMES")
    window: tuple[float, float] | None = option(None, "Score within these HU; by default -160 240.", metavar="LOW HIGH")
    preset: str | None = option(None, "A window: soft, lung, brain or full.", metavar="NAME")
    body: bool = option(False, "Score the patient only, not the whole image.")
    report: Path | None = _file_option(None, "Write a self-contained report.", metavar="FILE.html")
    report_mb: float = _file_option(20.0, "The report holds as many slices as fit.", min=1, max=400, metavar="MB")
    csv: Path | None = _file_option(None, "Write the scores of every slice.", metavar="FILE")
    overwrite: bool = _file_option(False, "Replace an existing report or CSV file.")
    descriptions: bool = _file_option(False, "Also name series by their descriptions, which may name a patient.")
    probe: tuple[str, ...] = _lesion_option((), _PROBE_HELP, metavar="[METHOD]")
    phantom: bool = _lesion_option(False, "Find a phantom's inserts, and measure HU, CNR, TTF, noise and d′.")
    lesion: tuple[str, ...] = _lesion_option((), LESION_HELP, metavar="TASK")
    strength: float | None = _lesion_option(None, "The strength of a method that `probe` names.", metavar="X")
    weights: Path | None = _lesion_option(None, "The weights of the probed method.", metavar="FILE")
    cnr: tuple[str, str] | None = _region_option(None, "CNR of a target and its background.", metavar="ROI ROI")
    mtf_edge: tuple[str, ...] = _region_option((), "MTF from a straight or round edge. May be repeated.")
    mtf_wire: tuple[str, ...] = _region_option((), "MTF from a wire. May be repeated.")
    tac: tuple[str, ...] = _region_option((), "Time-attenuation curve of a dynamic series. May be repeated.")
    routine: Path | None = _model_option(None, "Routine-dose scans for FID and KID, in place of FULL.", metavar="DIR")
    niqe_model: Path | None = _model_option(None, "A model made by `ldctkit fit-niqe`.")
    inception_weights: Path | None = _model_option(None, "For FID and KID, in place of the model hub's.")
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

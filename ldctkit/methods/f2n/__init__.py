"""F2N: an attention-guided bilateral filter that is fitted to the noisy series itself."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ldctkit.errors import UsageError
from ldctkit.methods.options import describe_options, option
from ldctkit.methods.protocol import MethodSpec

STEPS, PAPER_STEPS = 60, 500
LEAST_CAP = 0.01


@dataclass(frozen=True)
class Options:
    fit: Literal["series", "slice"] = option("series", "Fit once for the series, or anew for each slice.")
    stages: int = option(2, "Filters in a row.", least=1, most=2)
    steps: int | None = option(
        None, f"Steps of the fit: {STEPS}, or with --edge-weight {PAPER_STEPS}.", least=1, most=100_000
    )
    edge_weight: float | None = option(
        None, "Fix the edge term's weight, and fit with the paper's loss alone. By default the noise sets it.", least=0
    )
    attention: bool = option(True, "Let the widths vary over the image. Without it, each stage has one set.")
    shuffle: bool = option(True, "Apply the Euclidean Local Shuffle to the downsampled views.")
    max_sigma_r_hu: float | None = option(None, "An upper bound on the range width, in HU.", least=LEAST_CAP)
    max_sigma_x_mm: float | None = option(None, "An upper bound on the width along rows, in mm.", least=LEAST_CAP)
    max_sigma_y_mm: float | None = option(None, "An upper bound on the width along columns, in mm.", least=LEAST_CAP)
    recipe: Path | None = option(None, "Take the fitted filter and the edits from a file of `ldctkit tune`.")  # noqa: RUF009

    def __post_init__(self) -> None:
        for info in describe_options(Options) if self.recipe else ():
            if not info.name.startswith(("recipe", "max_")) and getattr(self, info.name) != info.default:
                raise UsageError(f"{info.flag} steers the fit, and --recipe brings a fitted filter; drop one of them")

    @property
    def caps(self) -> tuple[float | None, float | None, float | None]:
        return self.max_sigma_r_hu, self.max_sigma_x_mm, self.max_sigma_y_mm


SPEC = MethodSpec(
    name="f2n",
    summary="a bilateral filter that fits itself to each series; it has no trained weights",
    factory="ldctkit.methods.f2n.method:F2N",
    options=Options,
)

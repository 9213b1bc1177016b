"""F2N: an attention-guided bilateral filter that is fitted to the noisy series itself.

From "Filter2Noise: A Framework for Interpretable and Zero-Shot Low-Dose CT Image Denoising". Equations are cited by
their numbers there.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ldctkit.core.errors import UsageError
from ldctkit.core.options import changed_options, option
from ldctkit.methods.protocol import MethodSpec

STEPS, PAPER_STEPS = 60, 500
PAPER_EDGE_WEIGHT = 350.0  # the paper picks it from 200 to 500, and does not say where
PAPER_LEARNING_RATE = 1e-3
MIN_CAP = 0.01


@dataclass(frozen=True)
class Options:
    fit: Literal["series", "slice"] = option("series", "Fit once for the series, or anew for each slice.")
    stages: int = option(2, "Filters in a row.", min=1, max=2)
    steps: int | None = option(
        None, f"Steps of the fit: {STEPS}, or with `as_published` or `edge_weight` {PAPER_STEPS}.", min=1, max=100_000
    )
    edge_weight: float | None = option(
        None,
        "Fix the edge term's weight, and fit with the paper's loss alone. "
        f"By default the noise sets it, and as published it is {PAPER_EDGE_WEIGHT:g}.",
        min=0,
    )
    learning_rate: float | None = option(None, f"Of the fit; as published, {PAPER_LEARNING_RATE:g}.", above=0, max=1)
    attention: bool = option(True, "Let the widths vary over the image. Without it, each stage has one set.")
    shuffle: bool = option(True, "Apply the Euclidean Local Shuffle to the downsampled views.")
    max_sigma_r_hu: float | None = option(None, "An upper bound on the range width, in HU.", min=MIN_CAP)
    max_sigma_x_mm: float | None = option(None, "An upper bound on the width along rows, in mm.", min=MIN_CAP)
    max_sigma_y_mm: float | None = option(None, "An upper bound on the width along columns, in mm.", min=MIN_CAP)
    max_sigma_z_mm: float | None = option(None, "An upper bound on the width along z, in mm.", min=MIN_CAP)
    recipe: Path | None = option(None, "Take the fitted filter and the edits from a file of `ldctkit tune`.")  # noqa: RUF009

    def __post_init__(self) -> None:
        for name in changed_options(self) if self.recipe else ():
            if not name.startswith(("recipe", "max_")):
                raise UsageError(f"`{name}` steers the fit, and `recipe` brings a fitted filter; drop one of them")

    @property
    def caps(self) -> tuple[float | None, ...]:
        return self.max_sigma_r_hu, self.max_sigma_x_mm, self.max_sigma_y_mm, self.max_sigma_z_mm


def _is_edited(options: Options) -> bool:
    if options.recipe is None:
        return False
    from ldctkit.methods.f2n.recipe import stored_edits

    return bool(stored_edits(options.recipe))


SPEC = MethodSpec(
    name="f2n",
    summary="a bilateral filter that fits itself to each series; it has no trained weights",
    factory="ldctkit.methods.f2n.method:F2N",
    options=Options,
    has_maps=True,
    is_edited=_is_edited,
)

"""F2N: an attention-guided bilateral filter that is fitted to the noisy series itself."""

from dataclasses import dataclass
from typing import Literal

from ldctkit.methods.options import option
from ldctkit.methods.protocol import MethodSpec

STEPS, PAPER_STEPS = 60, 500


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


SPEC = MethodSpec(
    name="f2n",
    summary="a bilateral filter that fits itself to each series; it has no trained weights",
    factory="ldctkit.methods.f2n.method:F2N",
    options=Options,
)

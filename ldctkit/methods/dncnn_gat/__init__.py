"""DnCNN-GAT: a residual CNN that works behind a generalised Anscombe transform."""

from dataclasses import dataclass

from ldctkit.core.options import option
from ldctkit.methods.learned.options import NetworkOptions
from ldctkit.methods.protocol import MethodSpec
from ldctkit.weights.model_file import SHIPPED

ARCHITECTURE = {"width": 24, "depth": 8, "anscombe": True, "inputs": "local-noise"}


@dataclass(frozen=True)
class TrainingOptions:
    width: int | None = option(None, f"Channels; as shipped, {ARCHITECTURE['width']}.", min=4, max=256)
    depth: int | None = option(None, f"Convolutions; as shipped, {ARCHITECTURE['depth']}.", min=4, max=40)
    anscombe: bool | None = option(None, "Stabilise the variance first, as shipped.")


SPEC = MethodSpec(
    name="dncnn-gat",
    summary="a small residual CNN behind a variance-stabilising transform",
    factory="ldctkit.methods.dncnn_gat.method:load",
    options=NetworkOptions,
    weights=SHIPPED / "dncnn-gat.safetensors",
    training="ldctkit.methods.dncnn_gat.method:train",
    training_options=TrainingOptions,
)

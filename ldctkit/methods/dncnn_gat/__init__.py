"""DnCNN-GAT: a residual CNN that works behind a generalised Anscombe transform."""

from dataclasses import dataclass

from ldctkit.core.options import option
from ldctkit.methods.learned.options import PUBLISHED_INPUTS, NetworkOptions, size_option
from ldctkit.methods.protocol import MethodSpec, PublishedTraining
from ldctkit.weights.model_file import SHIPPED

ARCHITECTURE = {"width": 24, "depth": 8, "anscombe": True, "inputs": "local-noise"}
# The paper gives no sizes. These, and the crop, are those of FFDNet for grey images (Zhang et al. 2018).
PUBLISHED = {"width": 64, "depth": 15, "anscombe": True, "inputs": PUBLISHED_INPUTS}
_PUBLISHED_TRAINING = PublishedTraining(  # section 3.3; the doses are 20 of 80 mA, 40 of 80, and 20 of 40
    "sgd",
    learning_rate=1e-3,
    momentum=0.8,
    crop=70,
    simulations=tuple({"model": "poisson-gaussian", "dose": dose} for dose in (0.25, 0.5, 0.5)),  # Eq. 1
    epochs=50,
    stop_after=8,
)


@dataclass(frozen=True)
class TrainingOptions:
    width: int | None = size_option("Channels", ARCHITECTURE["width"], PUBLISHED["width"], 4, 256)
    depth: int | None = size_option("Convolutions", ARCHITECTURE["depth"], PUBLISHED["depth"], 4, 40)
    anscombe: bool | None = option(None, "Stabilise the variance first, as shipped.")


SPEC = MethodSpec(
    name="dncnn-gat",
    summary="a small residual CNN behind a variance-stabilising transform",
    factory="ldctkit.methods.dncnn_gat.method:load",
    options=NetworkOptions,
    weights=SHIPPED / "dncnn-gat.safetensors",
    training="ldctkit.methods.dncnn_gat.method:train",
    training_options=TrainingOptions,
    published_training=_PUBLISHED_TRAINING,
)

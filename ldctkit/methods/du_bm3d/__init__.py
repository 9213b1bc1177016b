"""DU-BM3D: BM3D's block matching and aggregation, around a learned collaborative filter."""

from dataclasses import dataclass

from ldctkit.core.options import option
from ldctkit.methods.learned.options import PUBLISHED_INPUTS, NetworkOptions, size_option
from ldctkit.methods.protocol import MethodSpec, PublishedTraining
from ldctkit.weights.model_file import SHIPPED

ARCHITECTURE = {
    "patch": 16,
    "window": 21,
    "group": 3,
    "stride": 12,
    "width": 32,
    "unshuffle": 2,
    "across_slices": True,
    "inputs": "local-noise",
}
# The paper gives no sizes. These are its authors', but for the threshold, which is ours.
PUBLISHED = {
    "patch": 16,
    "window": 39,
    "group": 16,
    "stride": 4,
    "width": 32,
    "unshuffle": 1,
    "across_slices": False,
    "threshold_hu": 200.0,
    "inputs": PUBLISHED_INPUTS,
}
_PUBLISHED_TRAINING = PublishedTraining(  # section IV, which gives no learning rate; this is Adam's usual one
    "adam", learning_rate=1e-3, crop=64, simulations=({"model": "lodopab", "photons": 100_000},), epochs=20
)


def _size(name: str, help: str, min: int, max: int) -> int | None:
    return size_option(help, ARCHITECTURE[name], PUBLISHED[name], min, max)


@dataclass(frozen=True)
class TrainingOptions:
    patch: int | None = _size("patch", "A patch's side, a multiple of 8", 8, 32)
    window: int | None = _size("window", "The search window's side", 3, 63)
    group: int | None = _size("group", "Patches of the slice itself in a group", 1, 32)
    stride: int | None = _size("stride", "The step between reference patches", 2, 32)
    width: int | None = _size("width", "Channels at the U-Net's first level", 4, 128)
    across_slices: bool | None = option(None, "Add the best match in the slices below and above, as shipped.")
    threshold_hu: float | None = option(
        None,
        "Patches that differ by more than this, as a root mean square, are not grouped; "
        f"as shipped there is none, and as published it is {PUBLISHED['threshold_hu']:g}.",
        above=0,
        max=10_000,
    )


SPEC = MethodSpec(
    name="du-bm3d",
    summary="block matching, a U-Net that filters each group, and aggregation",
    factory="ldctkit.methods.du_bm3d.method:load",
    options=NetworkOptions,
    weights=SHIPPED / "du-bm3d.safetensors",
    training="ldctkit.methods.du_bm3d.method:train",
    training_options=TrainingOptions,
    published_training=_PUBLISHED_TRAINING,
)

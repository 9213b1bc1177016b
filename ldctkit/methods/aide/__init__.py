"""A-IDE: RED-CNN experts for parts of the body, and a router that gives each slice to one of them."""

from ldctkit.methods.aide.options import AideOptions, TrainingOptions
from ldctkit.methods.protocol import MethodSpec
from ldctkit.weights.model_file import SHIPPED

SPEC = MethodSpec(
    name="aide",
    summary="RED-CNN experts for head, chest, abdomen and pelvis, selected by each slice's anatomy",
    factory="ldctkit.methods.aide.method:Aide",
    options=AideOptions,
    weights=SHIPPED / "aide.safetensors",
    training="ldctkit.methods.aide.training:train",
    training_options=TrainingOptions,
)

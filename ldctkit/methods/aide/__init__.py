"""A-IDE: RED-CNN experts for parts of the body, and a router that gives each slice to one of them."""

from ldctkit.methods.aide.options import AideOptions, TrainingOptions
from ldctkit.methods.protocol import MethodSpec, PublishedTraining
from ldctkit.weights.model_file import SHIPPED

_PUBLISHED_TRAINING = PublishedTraining(  # sections 3.2 and 3.4; the paper has real quarter doses
    "adam", learning_rate=1e-5, crop=55, simulations=({"dose": 0.25},), halve_after=5, stop_after=15
)

SPEC = MethodSpec(
    name="aide",
    summary="RED-CNN experts for head, chest, abdomen and pelvis, selected by each slice's anatomy",
    factory="ldctkit.methods.aide.method:Aide",
    options=AideOptions,
    weights=SHIPPED / "aide.safetensors",
    training="ldctkit.methods.aide.training:train",
    training_options=TrainingOptions,
    published_training=_PUBLISHED_TRAINING,
)

"""A-IDE: RED-CNN experts for parts of the body, and a router that gives each slice to one of them."""

from ldctkit.methods.aide.options import AideOptions
from ldctkit.methods.protocol import MethodSpec

SPEC = MethodSpec(
    name="aide",
    summary="RED-CNN experts for chest, abdomen and pelvis, selected by each slice's anatomy.",
    factory="ldctkit.methods.aide.method:Aide",
    options=AideOptions,
)

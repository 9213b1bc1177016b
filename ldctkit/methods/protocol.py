"""What a denoising method declares. A plugin's entry point in the group `ldctkit.methods` is a `MethodSpec`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ldctkit.core.options import NoOptions


@dataclass(frozen=True)
class Runtime:
    device: str
    """A torch device name: cpu, cuda:N or mps."""
    seed: int
    weights: Path | None = None
    """The user's weight file, else the shipped one; None for a method that has none."""
    maps: bool = False
    """Whether the user asked for the method's side outputs."""


@dataclass(frozen=True)
class MethodSpec:
    """Light: importing one must not import torch, so code is named as `module:attribute`."""

    name: str
    summary: str
    factory: str
    """Names a callable that takes (options, Runtime) and returns a `Preparable`."""
    options: type = NoOptions
    weights: Path | None = None
    """The shipped weight file of a learned method."""
    training: str | None = None
    """Names a callable that takes (training options, TrainingSession) and returns a `TrainedModel`."""
    training_options: type = NoOptions
    has_maps: bool = False
    """Whether it gives `Output.maps` where `Runtime.maps` asks for them."""
    is_edited: Callable[[Any], bool] | None = None
    """Tells from the options whether a user has changed the method's behaviour by hand."""

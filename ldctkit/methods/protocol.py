"""What a denoising method declares. A plugin's entry point in the group `ldctkit.methods` is a `MethodSpec`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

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
    as_published: bool = False
    """Whether the user asked for the method as its paper describes it. No neighbours or safeguards are then applied."""


@dataclass(frozen=True)
class PublishedTraining:
    """How a method's paper trains it, on the mean squared error against the full dose."""

    optimiser: Literal["adam", "sgd"]
    learning_rate: float
    crop: int
    simulations: tuple[Mapping[str, Any], ...]
    """Options of `simulate`, which take turns to make the low dose where no real one is given."""
    batch: int = 16
    momentum: float = 0.0
    epochs: int = 50
    """A run is cut into so many parts, and is validated after each."""
    stop_after: int | None = None
    """So many epochs without progress end the run."""
    halve_after: int | None = None
    """So many epochs without progress halve the learning rate."""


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
    published_training: PublishedTraining | None = None
    """For `train` with `as_published`."""
    is_baseline: bool = False
    """Whether it is a classical filter that is there to be compared with. Such methods are listed apart."""

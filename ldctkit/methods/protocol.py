"""What a denoising method provides. A plugin's entry point in the group `ldctkit.methods` is a `MethodSpec`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ldctkit.io.operation import Record
from ldctkit.io.stack import Chunk, FloatArray, Stack
from ldctkit.methods.options import NoOptions
from ldctkit.progress import Progress


@dataclass(frozen=True)
class Runtime:
    device: str
    """A torch device name: cpu, cuda:N or mps."""
    seed: int
    weights: Path | None = None
    """The user's weight file, else the shipped one; None for a method that has none."""


class PreparedMethod(Protocol):
    @property
    def record(self) -> Record: ...

    def apply(self, chunk: Chunk) -> FloatArray:
        """The denoised HU of each slice. They must not depend on how the stack was cut into chunks."""


class Method(Protocol):
    def prepare(self, stack: Stack, progress: Progress) -> PreparedMethod:
        """Fit, estimate or route, reading as little of the stack as will do."""


@dataclass(frozen=True)
class MethodSpec:
    """Light: importing one must not import torch, so code is named as `module:attribute`."""

    name: str
    summary: str
    factory: str
    """Names a callable that takes (options, Runtime) and returns a `Method`."""
    options: type = NoOptions
    weights: Path | None = None
    """The shipped weight file of a learned method."""
    training: str | None = None
    """Names a callable that takes (training options, TrainingSession) and returns a `TrainedModel`."""
    training_options: type = NoOptions

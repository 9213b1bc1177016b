"""The one protocol of all that changes pixels: denoising, simulation, and the methods within them.

`ldctkit.plugin.check_method` tests it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol, Self, TypeVar

import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.geometry import Geometry
from ldctkit.core.progress import Progress
from ldctkit.core.stack import Chunk, FloatArray, Stack

Source = TypeVar("Source", bound=Stack, contravariant=True)
Kind = Literal["denoise", "simulate"]
Settings = Mapping[str, str | int | float | bool]


@dataclass(frozen=True)
class Description:
    """All that decides the pixels and is known before a stack is read. It holds no path or identifier."""

    label: str
    """A few ASCII words for the series description."""
    settings: Settings
    """By their keywords. A file stands as `#` and a hash of its content, and a private value as its own hash."""

    def __str__(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self.settings.items())


@dataclass(frozen=True)
class Reach:
    """The neighbours that a transform needs of each slice."""

    z_mm: float = 0.0
    time_points: int = 0

    def around(self, index: int, geometry: Geometry) -> list[int]:
        """The other slices within it: the other time points of the position, and those along z of all of them."""
        along_time = geometry.along_time(index, self.time_points)
        along_z = [other for own in (index, *along_time) for other in geometry.along_z(own, self.z_mm)]
        return sorted(along_time + along_z)


@dataclass(frozen=True)
class Record:
    """What preparing on one stack decided."""

    text: str = ""
    """For the derivation description: short, ASCII, and free of paths and patient identifiers."""
    details: Mapping[str, object] = field(default_factory=dict)
    """For the summary and JSON output."""
    digest: str = ""
    """Stands for whatever decides the pixels and is not in `text`, such as a fitted model. It enters the UIDs."""
    reach: Reach = field(default_factory=Reach)


@dataclass(frozen=True)
class Output:
    """What a transform makes of a chunk. The first axis of each array follows the chunk's slices."""

    hu: FloatArray
    maps: Mapping[str, FloatArray] = field(default_factory=dict)
    """Side outputs of the same shape, with their unit in the name, such as `stage1_sigma_r_hu`."""
    measurements: Mapping[str, FloatArray] = field(default_factory=dict)
    """One number a slice, such as `noise_after_hu`, or NaN where it was not measured."""


class PreparedTransform(Protocol):
    @property
    def record(self) -> Record: ...

    def apply(self, chunk: Chunk) -> Output | FloatArray:
        """New HU, bare if there are no side outputs. They must not depend on the chunking. Padding is restored."""


class Preparable(Protocol[Source]):
    """The part of a transform that a method's author writes. Its `MethodSpec` describes it."""

    def prepare(self, stack: Source, progress: Progress) -> PreparedTransform:
        """Fit, estimate or route, reading as little of the stack as will do."""


class Transform(Preparable[Stack], Protocol):
    """A small, hashable, picklable request. Models wait for `prepare`, and load once a process."""

    @property
    def kind(self) -> Kind: ...

    @property
    def device(self) -> str:
        """As the user gave it."""

    def on_device(self, device: str) -> Self:
        """For a worker that has a GPU of its own."""

    def describe(self) -> Description:
        """Loads no model. Raises `LdctkitError` if the request cannot be met."""

    def load(self) -> object:
        """Load the models ahead of `prepare`, so that a fault in them is the request's and not a series'."""


def checked_output(prepared: PreparedTransform, chunk: Chunk) -> Output:
    """Apply a transform, and refuse a result that is not an image of the chunk."""
    result = prepared.apply(chunk)
    output = result if isinstance(result, Output) else Output(np.asarray(result, np.float32))
    if output.hu.shape != chunk.hu.shape or not np.isfinite(output.hu).all():
        raise LdctkitError("the method returned an image of another size, or values that are not finite")
    return output

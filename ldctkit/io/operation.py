"""What the read-transform-write path needs to know of the transform, be it denoising or simulation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

from ldctkit.io.stack import Chunk, FloatArray, Stack
from ldctkit.progress import Progress


@dataclass(frozen=True)
class Record:
    """What preparing on one stack decided."""

    text: str = ""
    """For the derivation description: short, ASCII, and free of paths and patient identifiers."""
    details: Mapping[str, object] = field(default_factory=dict)
    """For the summary and JSON output."""
    digest: str = ""
    """Stands for whatever decides the pixels and is not in `text`, such as a fitted model. It enters the UIDs."""


class PreparedOperation(Protocol):
    @property
    def record(self) -> Record: ...

    def apply(self, chunk: Chunk) -> FloatArray:
        """New HU for a chunk. They do not depend on how the stack was cut. The caller restores padding."""

    def finish(self) -> Mapping[str, object]:
        """Called once after the last chunk. Returns measurements for the summary, such as `noise_after_hu`."""


class Operation(Protocol):
    """A small, hashable, picklable request. Heavy imports and models wait for `prepare`, and load once a process."""

    @property
    def kind(self) -> Literal["denoise", "simulate"]: ...

    @property
    def label(self) -> str:
        """A few ASCII words for the series description."""

    @property
    def device(self) -> str:
        """As the user gave it. Operations are dataclasses, so a worker can `replace` it with its own GPU."""

    def settings(self) -> str:
        """All that is known before reading a stack and decides the pixels: options, weights' hash, kind of device.

        ASCII, and free of paths. Raises `UsageError` or `LdctkitError` if the request cannot be met.
        """

    def prepare(self, stack: Stack, progress: Progress) -> PreparedOperation: ...

"""A user's own pixels as a transform, so that they are written as any derived series is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from ldctkit.core.errors import UsageError
from ldctkit.core.geometry import Geometry
from ldctkit.core.progress import Progress
from ldctkit.core.provenance import digest
from ldctkit.core.stack import Chunk, FloatArray, Stack
from ldctkit.core.transform import Description, Record


@dataclass(frozen=True, eq=False)
class _Pixels:
    hu: FloatArray
    record: Record

    def apply(self, chunk: Chunk) -> FloatArray:
        return self.hu[list(chunk.indices)]


@dataclass(frozen=True, eq=False)
class Replacement:
    """Gives these pixels in place of those of the stacks that it was created for."""

    pixels: dict[Geometry, _Pixels]
    label: str
    kind: Literal["denoise"] = "denoise"
    device: str = "cpu"

    @classmethod
    def create(cls, hu: Any, stacks: Sequence[Stack], label: str) -> "Replacement":
        """`hu` is one array, or for several stacks a list of them."""
        if not re.fullmatch(r"[\w .,+()%-]{1,40}", label, re.ASCII):
            raise UsageError("`label` takes 1 to 40 ASCII letters, digits, spaces and .,+-()%")
        arrays = [hu] if len(stacks) == 1 else hu
        if not isinstance(arrays, list | tuple) or len(arrays) != len(stacks):
            raise UsageError(f"the series has {len(stacks)} stacks; give a list with an array for each")
        pixels = {}
        for stack, given in zip(stacks, arrays, strict=True):
            array, shape = np.asarray(given), (len(stack), *stack.geometry.shape)
            accepted = [shape, (*stack.geometry.grid.shape, *shape[1:]), shape[1:]]
            if array.shape not in accepted or array.size != np.prod(shape) or array.dtype.kind not in "iuf":
                raise UsageError(f"expected HU as numbers of shape {shape}, not {array.dtype} of shape {array.shape}")
            array = np.ascontiguousarray(array, np.float32).reshape(shape) + 0  # -0.0 must hash as 0.0 does
            if not np.isfinite(array).all():
                raise UsageError("the array holds NaN or infinity, which an image cannot; replace them")
            pixels[stack.geometry] = _Pixels(array, Record(digest=digest(array.data)))
        return cls(pixels, label)

    def load(self) -> None:
        """It has no model."""

    def on_device(self, device: str) -> Self:
        return self

    def describe(self) -> Description:
        content = digest(self.label, *(pixels.record.digest for pixels in self.pixels.values()))
        return Description(self.label, {"method": "array", "pixels": f"#{content[:16]}"})

    def prepare(self, stack: Stack, progress: Progress) -> _Pixels:
        return self.pixels[stack.geometry]

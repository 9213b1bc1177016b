"""What the denoising pipeline hands to a method: a stack and chunks that come with their noise."""

from dataclasses import dataclass, field

from ldctkit.core.stack import Chunk, FloatArray, Stack
from ldctkit.core.transform import Output
from ldctkit.physics.images import Images
from ldctkit.physics.local_noise import LocalNoise
from ldctkit.physics.stack_noise import SAMPLED_SLICES, StackNoise


class NoisyStack(Stack):
    """The source's own slices, and what their noise has in common."""

    def __init__(self, source: Stack, may_coarsen: bool = True) -> None:
        self._source, self.geometry = source, source.geometry
        self._sample = source.sample(SAMPLED_SLICES)
        if may_coarsen:
            self.noise = StackNoise.measure(source, self._sample)
        else:
            self.noise = StackNoise.of_slices(self._sample.hu, self._sample.padding, self.geometry.pixel_mm)

    def _read(self, indices: tuple[int, ...]) -> Chunk:
        return self._sample if indices == self._sample.indices else self._source.read(indices)


@dataclass(frozen=True)
class NoisySlice:
    """One slice, or for a `BatchedMethod` several that follow each other, as tensors on its device."""

    index: int
    """Of the first, in a batch."""
    hu: Images
    """Already averaged with its neighbours, where they agree with it."""
    padding: Images
    noise: LocalNoise
    """What is left in `hu`."""
    source_hu: Images
    """As it was read, but that in both the tissue goes on into the padding."""
    source_noise: LocalNoise
    adjacent_hu: tuple[Images | None, Images | None] = (None, None)
    """The slices that touch it below and above, as they were read, and in line with it."""
    z_width_mm: Images | None = None
    """The standard deviation along z of the averaging, as a coarse map."""
    changing: FloatArray | None = None
    """A coarse map that is 1 where something small changes with time, which a method must then leave alone."""


@dataclass(frozen=True)
class NoisyChunk(Chunk):
    slices: tuple[NoisySlice, ...] = ()
    """One for each of `indices`."""


@dataclass(frozen=True)
class Steering:
    """What a user's edits did to one slice."""

    neighbour_share: FloatArray
    """The part of the averaging with neighbours that the method's input had."""
    unedited_hu: FloatArray
    """The method's result without the edits."""


@dataclass(frozen=True)
class SteeredOutput(Output):
    """From a method that a user can edit."""

    steerings: tuple[Steering | None, ...] = field(kw_only=True)
    """For each slice; None where no edit holds."""

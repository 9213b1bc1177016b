"""A median filter as an ldctkit method. ldctkit adds DICOM, batches, `--strength` and the safeguards."""

from dataclasses import dataclass

from ldctkit.plugin import Chunk, FloatArray, MethodSpec, Progress, Record, Runtime, Stack, option


@dataclass(frozen=True)
class Options:
    radius: int = option(1, "Pixels from the middle of the window to its edge.", min=1, max=5)


class Median:
    def __init__(self, options: Options, runtime: Runtime) -> None:
        self._side = 2 * options.radius + 1
        self.record = Record(f"median of {self._side} x {self._side} pixels")

    def prepare(self, stack: Stack, progress: Progress) -> "Median":
        """A method that adapts to a series would look at `stack.sample(16)` here, and return a new object."""
        return self

    def apply(self, chunk: Chunk) -> FloatArray:
        from scipy import ndimage  # here, so that `ldctkit --help` stays quick

        return ndimage.median_filter(chunk.hu, (1, self._side, self._side))


SPEC = MethodSpec("median", "a median filter, as an example of a plugin", "ldctkit_median:Median", Options)

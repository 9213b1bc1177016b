"""A transform with a known result. Unlike a method, it passes through none of denoising's safeguards."""

from dataclasses import dataclass

import numpy as np

from ldctkit.batch.options import BatchOptions
from ldctkit.core.transform import Description, Record


def checker(shape, size_hu=10):
    """Begins with -size_hu."""
    return np.float32(size_hu) * (np.indices(shape[-2:]).sum(axis=0) % 2 * 2 - 1).astype(np.float32)


def add_checker(source, out, size_hu=10, **options):
    from ldctkit.batch.run import run_batch  # the toy method imports this module, and must stay light

    return list(run_batch(source, out, AddChecker(size_hu), BatchOptions(**options)))


def pass_through(source, out, **options):
    """Read and write, and change no pixel."""
    return add_checker(source, out, 0, **options)


@dataclass(frozen=True)
class AddChecker:
    size_hu: float
    kind, device, record = "denoise", "cpu", Record()

    def describe(self):
        return Description("checker", {"size": self.size_hu})

    def load(self):
        pass

    def prepare(self, stack, progress):
        return self

    def apply(self, chunk):
        return chunk.hu + checker(chunk.hu.shape, self.size_hu)

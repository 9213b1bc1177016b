"""Describe the anatomy in slices, with the shipped classifier or with BiomedCLIP."""

from collections.abc import Sequence
from typing import Protocol

from ldctkit.io.stack import Chunk, Geometry, Stack
from ldctkit.methods.aide.options import AnatomyOptions
from ldctkit.methods.aide.structures import Description
from ldctkit.progress import Progress

_SLICES_A_STEP = 4


class Describer(Protocol):
    def describe(self, chunk: Chunk, geometry: Geometry) -> list[Description]:
        """One description for each axial slice."""


def load_describer(options: AnatomyOptions, device: str) -> Describer:
    if options.anatomy == "biomedclip":
        from ldctkit.methods.aide.anatomy.biomedclip import BiomedClip

        return BiomedClip(options.biomedclip_folder or options.biomedclip_name, device)

    from ldctkit.methods.aide.anatomy.builtin import RegionClassifier

    return RegionClassifier.load()


def describe_slices(
    describer: Describer, stack: Stack, indices: Sequence[int], progress: Progress
) -> list[Description]:
    descriptions: list[Description] = []
    for start in range(0, len(indices), _SLICES_A_STEP):
        progress("describing anatomy", start, len(indices))
        descriptions += describer.describe(stack.read(indices[start : start + _SLICES_A_STEP]), stack.geometry)
    return descriptions

"""Describe the anatomy in slices, with the shipped classifier or with BiomedCLIP."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.geometry import SAME_POSITION_MM, Geometry
from ldctkit.core.progress import Progress
from ldctkit.core.stack import Chunk, Stack
from ldctkit.methods.aide.options import AnatomyOptions
from ldctkit.methods.aide.structures import Description
from ldctkit.weights.hub import turn_off_hub_telemetry

_SLICES_A_STEP = 4
_PROBE_STEP_MM = 4.5  # anatomy changes too slowly for it to pay to describe each thin slice


@dataclass(frozen=True)
class Profile:
    """A stack's anatomy, by rising position."""

    positions_mm: NDArray[np.float64]
    descriptions: Sequence[Description]

    @property
    def ends_mm(self) -> list[float]:
        """How far each description holds: halfway to the next."""
        return [*((self.positions_mm[1:] + self.positions_mm[:-1]) / 2).tolist(), np.inf]

    def at(self, position_mm: float) -> Description:
        return self.descriptions[int(np.abs(self.positions_mm - position_mm).argmin())]


class Describer(Protocol):
    def describe(self, chunk: Chunk, geometry: Geometry) -> list[Description]:
        """One description for each axial slice."""


def load_describer(options: AnatomyOptions, device: str) -> Describer:
    if options.anatomy == "biomedclip":
        turn_off_hub_telemetry()
        from ldctkit.methods.aide.anatomy.biomedclip import BiomedClip

        return BiomedClip(options.biomedclip_folder or options.biomedclip_name, device)

    from ldctkit.methods.aide.anatomy.builtin import RegionClassifier

    return RegionClassifier.load()


def describe_stack(describer: Describer, stack: Stack, progress: Progress, every_position: bool = False) -> Profile:
    probes = _probes(stack.geometry, SAME_POSITION_MM if every_position else _PROBE_STEP_MM)
    descriptions: list[Description] = []
    for start in range(0, len(probes), _SLICES_A_STEP):
        progress("describing anatomy", start, len(probes))
        descriptions += describer.describe(stack.read(probes[start : start + _SLICES_A_STEP]), stack.geometry)
    return Profile(np.array([stack.geometry.slices[index].position_mm for index in probes]), descriptions)


def _probes(geometry: Geometry, step_mm: float) -> list[int]:
    """The slices to describe, by rising position, each at its first time point."""
    probes: list[int] = []
    reached_mm = -np.inf
    for index, info in sorted(enumerate(geometry.slices), key=lambda item: item[1].position_mm):
        if info.position_mm >= reached_mm + step_mm:
            probes.append(index)
            reached_mm = info.position_mm
    return probes

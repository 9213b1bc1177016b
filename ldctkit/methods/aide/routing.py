"""Cut a stack into runs of like anatomy, give each run an expert, and blend where the expert changes.

All of it goes by position, so every time point at one position is treated alike and time curves get no step.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldctkit.io.stack import Geometry, Stack
from ldctkit.methods.aide.anatomy import Describer, describe_slices
from ldctkit.methods.aide.experts import Experts, fits
from ldctkit.methods.aide.structures import Description, mean_description
from ldctkit.progress import Progress

BLEND_MM = 20.0
_PROBE_STEP_MM = 4.5  # anatomy changes too slowly for it to pay to describe each thin slice
_CHANGE_COST_MM = 10.0  # a change of expert must gain as much as a perfect fit over this length

Agent = Callable[[Description], str]
"""Names the expert for a run of slices."""


@dataclass(frozen=True)
class Run:
    expert: str
    end_mm: float = np.inf
    """Where the next run takes over, along the slice normal."""
    anatomy: Description | None = None


def route(stack: Stack, describer: Describer, experts: Experts, agent: Agent | None, progress: Progress) -> list[Run]:
    """Runs by rising position. Each goes to the expert that fits it best, unless an agent decides."""
    probes = _probes(stack.geometry)
    positions_mm = np.array([stack.geometry.slices[index].position_mm for index in probes])
    descriptions = describe_slices(describer, stack, probes, progress)
    scores = [fits(description, experts) for description in descriptions]
    best = smoothest_choices(np.array([list(score.values()) for score in scores]), positions_mm)

    ends_mm = [*((positions_mm[1:] + positions_mm[:-1]) / 2).tolist(), np.inf]
    stops = [*(np.flatnonzero(np.diff(best)) + 1).tolist(), len(probes)]
    runs: list[Run] = []
    for start, stop in zip([0, *stops], stops, strict=False):
        progress("selecting experts", len(runs), len(stops))
        anatomy = mean_description(descriptions[start:stop])
        runs.append(Run(agent(anatomy) if agent else list(scores[0])[best[start]], ends_mm[stop - 1], anatomy))
    return runs


def smoothest_choices(scores: NDArray[np.float64], positions_mm: NDArray[np.float64]) -> list[int]:
    """For each row of (slices, candidates), the candidate on the path of best fit along z, less a cost per change."""
    # Each slice stands for the length around it. Far from its neighbours, it outweighs any change and decides alone.
    lengths_mm = np.gradient(positions_mm) if len(positions_mm) > 1 else np.ones(1)
    costs_mm = np.where(np.diff(positions_mm) > BLEND_MM, 0, _CHANGE_COST_MM)
    gains = scores * lengths_mm[:, None]
    candidates = np.arange(scores.shape[1])
    total, came_from = gains[0], []
    for gain, cost in zip(gains[1:], costs_mm, strict=True):
        changed = total.max() - cost
        came_from.append(np.where(total >= changed, candidates, total.argmax()))
        total = np.maximum(total, changed) + gain
    path = [int(total.argmax())]
    for previous in reversed(came_from):
        path.append(int(previous[path[-1]]))
    return path[::-1]


def shares(runs: Sequence[Run], positions_mm: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    """Each expert's weight at each position: its part of the `BLEND_MM` around it. The weights add up to 1."""
    weights = {run.expert: np.zeros(len(positions_mm)) for run in runs}
    before = np.zeros(len(positions_mm))
    for run in runs:
        until_end = np.clip((run.end_mm - positions_mm) / BLEND_MM + 0.5, 0, 1)
        weights[run.expert] += until_end - before
        before = until_end
    return weights


def _probes(geometry: Geometry) -> list[int]:
    """The slices to describe, by rising position, each at its first time point."""
    probes: list[int] = []
    reached_mm = -np.inf
    for index, info in sorted(enumerate(geometry.slices), key=lambda item: item[1].position_mm):
        if info.position_mm >= reached_mm + _PROBE_STEP_MM:
            probes.append(index)
            reached_mm = info.position_mm
    return probes

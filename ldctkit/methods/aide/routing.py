"""Cut a stack into runs of like anatomy, give each run an expert, and blend where the expert changes.

All of it goes by position, so every time point at one position is treated alike and time curves get no step.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from ldctkit.methods.aide.anatomy import Profile
from ldctkit.methods.aide.experts import Experts, fits
from ldctkit.methods.aide.structures import Description, mean_description

BLEND_MM = 20.0
_CHANGE_COST_MM = 10.0  # a change of expert must gain as much as a perfect fit over this length

Agent = Callable[[Description], str]
"""Names the expert for a run of slices."""


@dataclass(frozen=True)
class Run:
    expert: str
    end_mm: float = np.inf
    """Where the next run takes over, along the slice normal."""
    anatomy: Description | None = None


def route(profile: Profile, experts: Experts, agent: Agent | None = None) -> list[Run]:
    """Runs by rising position. Each goes to the expert that fits it best, unless an agent decides."""
    scores = [fits(description, experts) for description in profile.descriptions]
    best = smoothest_choices(np.array([list(score.values()) for score in scores]), profile.positions_mm)
    stops = [*(np.flatnonzero(np.diff(best)) + 1).tolist(), len(best)]
    runs = []
    for start, stop in pairwise([0, *stops]):
        anatomy = mean_description(profile.descriptions[start:stop])
        expert = agent(anatomy) if agent else list(scores[start])[best[start]]
        runs.append(Run(expert, profile.ends_mm[stop - 1], anatomy))
    return runs


def route_each_slice(profile: Profile, experts: Experts, agent: Agent | None = None) -> list[Run]:
    """As in the paper (section 3.5), each position is decided alone, and goes to an expert however poorly that fits."""
    names = []
    for anatomy in profile.descriptions:
        scores = fits(anatomy, experts)
        names.append(agent(anatomy) if agent else max(experts, key=scores.__getitem__))
    runs, stop = [], 0
    for name, same in groupby(names):
        start, stop = stop, stop + len(list(same))
        runs.append(Run(name, profile.ends_mm[stop - 1], mean_description(profile.descriptions[start:stop])))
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


def shares(
    runs: Sequence[Run], positions_mm: NDArray[np.float64], blend_mm: float = BLEND_MM
) -> dict[str, NDArray[np.float64]]:
    """Each expert's weight at each position: its part of the `blend_mm` around it. The weights add up to 1."""
    weights = {run.expert: np.zeros(len(positions_mm)) for run in runs}
    before = np.zeros(len(positions_mm))
    for run in runs:
        until_end = np.clip((run.end_mm - positions_mm) / blend_mm + 0.5, 0, 1)
        weights[run.expert] += until_end - before
        before = until_end
    return weights

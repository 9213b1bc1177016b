"""The seam between a learned method and the trainer. A training plan makes one or more calls of `fit`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol

from ldctkit.core.errors import UsageError
from ldctkit.core.progress import Progress
from ldctkit.core.stack import Stack
from ldctkit.methods.learned.network import DenoisingNetwork
from ldctkit.methods.learned.storage import MAIN_NETWORK, stored_network
from ldctkit.methods.objective import ANY_ANATOMY, Focus
from ldctkit.weights.model_file import Model


@dataclass(frozen=True, eq=False)
class TrainingSlice:
    stack: Stack
    """Of the routine or full dose."""
    index: int
    held_out: bool
    low_dose: Stack | None = None
    """The real partner of `stack`, in the same order."""


class TrainingSession(Protocol):
    slices: Sequence[TrainingSlice]
    initial: Model | None
    """The weights to fine-tune; None to start from scratch."""
    device: str
    seed: int
    progress: Progress

    @property
    def as_published(self) -> bool:
        """Whether the plan is to build its networks as its paper says. `fit` then trains them so, with no `focus`."""

    def fit(
        self,
        name: str,
        network: DenoisingNetwork,
        *,
        fine_tune: bool,
        share: float = 1.0,
        among: Collection[int] | None = None,
        focus: Focus = ANY_ANATOMY,
    ) -> None:
        """Train `network` in place, and leave it at its best state.

        The shares of a plan's calls divide the time, and add up to 1. `among` limits the data to these places in
        `slices`; if none of them is held out, some are. After `--resume` the plan runs again from its start, and
        calls that had finished return at once.
        """


@dataclass(frozen=True)
class TrainedModel:
    architecture: Mapping[str, Any]
    networks: Mapping[str, DenoisingNetwork]
    extras: Mapping[str, Any] = field(default_factory=dict)


def starting_network(
    build: Callable[..., DenoisingNetwork], sizes: Mapping[str, Any], defaults: Mapping[str, Any], initial: Model | None
) -> tuple[DenoisingNetwork, Mapping[str, Any]]:
    """The initial model's main network, or else a new one, and its architecture. Sizes not asked for are None."""
    asked = {name: value for name, value in sizes.items() if value is not None}
    if initial is None:
        return build(**{**defaults, **asked}), {**defaults, **asked}
    for name, value in asked.items():
        if (stored := initial.architecture.get(name)) != value:
            raise UsageError(f"the weights to fine-tune have {name} {stored}; add `from_scratch` to train with {value}")
    return stored_network(build, initial, MAIN_NETWORK), initial.architecture


def train_single_network(
    build: Callable[..., DenoisingNetwork],
    shipped: Mapping[str, Any],
    published: Mapping[str, Any],
    options: Any,
    session: TrainingSession,
) -> TrainedModel:
    """`shipped` and `published` are architectures, whose sizes `options` may change."""
    defaults = published if session.as_published else shipped
    network, architecture = starting_network(build, asdict(options), defaults, session.initial)
    session.fit(MAIN_NETWORK, network, fine_tune=session.initial is not None)
    return TrainedModel(architecture, {MAIN_NETWORK: network})

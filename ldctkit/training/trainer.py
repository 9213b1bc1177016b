"""The trainer as a method's plan sees it."""

import math
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.progress import Progress
from ldctkit.methods.learned.network import DenoisingNetwork
from ldctkit.methods.learned.plan import TrainingSlice
from ldctkit.methods.learned.storage import load_arrays
from ldctkit.methods.objective import ANY_ANATOMY, Focus
from ldctkit.training.checkpoint import Checkpoint, Stage
from ldctkit.training.crops import CropSampler
from ldctkit.training.loop import Budget, Loop, Schedule
from ldctkit.training.pairs import Lesson
from ldctkit.training.scoring import validation_batches
from ldctkit.weights.model_file import Model, Validation

_STEPS_A_SECOND = 2  # a low guess, only to keep validation short in very short runs


@dataclass(frozen=True)
class TrainingStatus:
    network: str
    steps: int
    done: float
    """The share of the whole run."""
    loss: float
    validation: Validation


@dataclass
class Trainer:
    slices: Sequence[TrainingSlice]
    initial: Model | None
    device: str
    seed: int
    progress: Progress
    checkpoint: Checkpoint
    watch: Callable[[TrainingStatus], None]
    started: float
    """On `time.monotonic`'s clock, and earlier by the time that a resumed run had used."""
    schedule: Schedule
    _shares_done: float = 0.0

    @property
    def as_published(self) -> bool:
        return self.schedule.published is not None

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
        stage = self.checkpoint.stages.setdefault(name, Stage(is_fine_tuning=fine_tune))
        if not stage.ending:
            training, held_out = self._sides(name, among)
            steps = min((budget := self._budget(stage, share)).steps, budget.seconds * _STEPS_A_SECOND)
            lesson = Lesson(self.schedule.crop_for(network), focus, network.reads_adjacent, self.as_published)
            validation = validation_batches(held_out, lesson, self.device, steps)
            loop = Loop(network, stage, self.device, validation, self.schedule)
            random = np.random.default_rng([self.seed, len(self.checkpoint.stages), stage.steps])

            def report(used: float, loss: float) -> None:
                done = self._shares_done + share * min(used, 1)
                self.watch(TrainingStatus(name, stage.steps, done, loss, stage.history[-1][2]))

            sampler = CropSampler(training, lesson, self.device, random)
            loop.run(sampler, self._budget(stage, share), self.checkpoint.save, report)
        load_arrays(network, stage.tensors["best"])
        self._shares_done += share

    def _budget(self, stage: Stage, share: float) -> Budget:
        """This stage's part of the time that is left."""
        minutes, steps = self.checkpoint.minutes, self.checkpoint.steps
        left_s = (minutes or math.inf) * 60 - (time.monotonic() - self.started) + stage.seconds
        seconds = left_s * share / max(1 - self._shares_done, share)
        return Budget(max(seconds, 1e-3), max((steps or math.inf) * share, 1))

    def _sides(self, name: str, among: Collection[int] | None) -> tuple[list[TrainingSlice], list[TrainingSlice]]:
        chosen = self.slices if among is None else [self.slices[place] for place in sorted(among)]
        if not chosen:
            raise LdctkitError(f"there are no slices to train the network {name!r} on")
        training, held_out = ([item for item in chosen if item.held_out == side] for side in (False, True))
        if training and held_out:
            return training, held_out
        cut = max(1, len(chosen) * 9 // 10)
        return list(chosen[:cut]), list(chosen[cut:] or chosen)

"""The training loop."""

import copy
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from ldctkit.core.errors import LdctkitError
from ldctkit.methods.learned.network import DenoisingNetwork
from ldctkit.methods.learned.storage import arrays_of, load_arrays
from ldctkit.methods.protocol import PublishedTraining
from ldctkit.training.checkpoint import Stage
from ldctkit.training.crops import Batch, CropSampler
from ldctkit.training.optimiser import Optimiser
from ldctkit.training.scoring import loss_of, validate

_BATCH = 16
_LEARNING_RATE, _FINE_TUNING_RATE = 4e-3, 2e-4
_WARM_UP_STEPS = 40
_DECAY_SHARE = 0.8  # of the run, over which the learning rate falls to 0
_AVERAGED_STEPS = 100
_VALIDATIONS, _MIN_STEPS_BETWEEN, _PATIENCE = 30, 50, 10
_SAVE_EVERY_S = 10.0


@dataclass(frozen=True)
class Budget:
    seconds: float
    steps: float

    def used(self, stage: Stage) -> float:
        return max(stage.seconds / self.seconds, stage.steps / self.steps)


@dataclass(frozen=True)
class Schedule:
    """How a network is trained: in our way or in its paper's, but for what the user has set."""

    published: PublishedTraining | None = None
    learning_rate: float | None = None
    batch: int | None = None
    crop: int | None = None

    @property
    def batch_size(self) -> int:
        return self.batch or (self.published.batch if self.published else _BATCH)

    @property
    def validations(self) -> int:
        return self.published.epochs if self.published else _VALIDATIONS

    def crop_for(self, network: DenoisingNetwork) -> int:
        return self.crop or (self.published.crop if self.published else network.crop)

    def is_stalled(self, stage: Stage) -> bool:
        patience = (self.published.stop_after or math.inf) if self.published else _PATIENCE
        return len(stage.history) - stage.best_place > patience

    def rate(self, stage: Stage, used: float) -> float:
        """The learning rate, once this share of the budget is used."""
        if self.published:
            halvings = _plateaus(stage, self.published.halve_after) if self.published.halve_after else 0
            return (self.learning_rate or self.published.learning_rate) / 2**halvings
        peak = self.learning_rate or (_FINE_TUNING_RATE if stage.is_fine_tuning else _LEARNING_RATE)
        return min(1, (stage.steps + 1) / _WARM_UP_STEPS) * min(1, (1 - used) / _DECAY_SHARE) * peak

    def newest_share(self, steps: int) -> float:
        """What a step's weights count in the running mean that is validated and kept. The papers keep no mean."""
        return 1.0 if self.published else max(1 / _AVERAGED_STEPS, 5 / (steps + 4))


def _plateaus(stage: Stage, length: int) -> int:
    """How often so many validations in a row have brought no progress."""
    best_loss, waited, count = math.inf, 0, 0
    for _, _, scores in stage.history:
        waited = 0 if scores.loss < best_loss else waited + 1
        best_loss = min(best_loss, scores.loss)
        if waited == length:
            waited, count = 0, count + 1
    return count


class Loop:
    """Trains a network, and keeps in `stage` its best state and all that is needed to continue."""

    def __init__(
        self, network: DenoisingNetwork, stage: Stage, device: str, validation: Sequence[Batch], schedule: Schedule
    ) -> None:
        self._network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self._average = copy.deepcopy(self._network).eval()
        self._optimiser = Optimiser(self._network, device, schedule.published)
        self._stage, self._validation, self._schedule = stage, validation, schedule
        self._losses: list[float] = []
        if stage.tensors:
            load_arrays(self._network, stage.tensors["network"])
            load_arrays(self._average, stage.tensors["average"])
            self._optimiser.load(stage.tensors["optimiser"])
        else:
            self._validate()

    def run(
        self,
        sampler: CropSampler,
        budget: Budget,
        save: Callable[[], None],
        report: Callable[[float, float], None],
    ) -> None:
        """`report` takes the share of the budget that is used, and the recent loss."""
        stage, schedule = self._stage, self._schedule
        started, saved_at = time.monotonic() - stage.seconds, -math.inf
        validated_at = used = budget.used(stage)
        batches = sampler.batches(schedule.batch_size)
        try:
            while used < 1 and not schedule.is_stalled(stage):
                self._step(next(batches), schedule.rate(stage, used))
                stage.seconds = time.monotonic() - started
                used = budget.used(stage)
                report(used, sum(self._losses[-50:]) / len(self._losses[-50:]))
                if used - validated_at >= 1 / schedule.validations and len(self._losses) >= _MIN_STEPS_BETWEEN:
                    validated_at = used
                    self._validate()
                if stage.seconds - saved_at > _SAVE_EVERY_S:
                    saved_at = stage.seconds
                    self._note_state()
                    save()
        except KeyboardInterrupt:
            self._note_state()
            save()
            raise
        finally:
            batches.close()
        if stage.steps > stage.history[-1][0]:
            self._validate()
        stage.ending = "finished" if used >= 1 else "stopped early"
        stage.tensors = {"best": stage.tensors["best"]}
        save()

    def _note_state(self) -> None:
        self._stage.tensors |= {"network": arrays_of(self._network), "average": arrays_of(self._average)}
        self._stage.tensors["optimiser"] = self._optimiser.arrays()

    def _step(self, batch: Batch, learning_rate: float) -> None:
        self._losses.append(self._optimiser.step(lambda: loss_of(self._network, batch), learning_rate))
        self._stage.steps += 1
        share = self._schedule.newest_share(self._stage.steps)
        states = (network.state_dict().values() for network in (self._average, self._network))
        for mean, value in zip(*states, strict=True):
            if value.is_floating_point():
                mean.lerp_(value, share)

    def _validate(self) -> None:
        with self._optimiser.precision():
            scores = validate(self._average, self._validation)
        if not math.isfinite(scores.loss):
            raise LdctkitError("training diverged; check that the images are in HU, or try a lower `learning_rate`")
        stage = self._stage
        stage.history.append((stage.steps, sum(self._losses) / len(self._losses) if self._losses else None, scores))
        self._losses = []
        if stage.best_place == len(stage.history) - 1:
            stage.tensors["best"] = arrays_of(self._average)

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


class Loop:
    """Trains a network, and keeps in `stage` its best state and all that is needed to continue."""

    def __init__(self, network: DenoisingNetwork, stage: Stage, device: str, validation: Sequence[Batch]) -> None:
        self._network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self._average = copy.deepcopy(self._network).eval()
        self._optimiser = Optimiser(self._network, device)
        self._stage, self._validation = stage, validation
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
        stage = self._stage
        started, saved_at = time.monotonic() - stage.seconds, -math.inf
        validated_at = used = budget.used(stage)
        try:
            while used < 1 and len(stage.history) - stage.best_place <= _PATIENCE:
                rate = min(1, (stage.steps + 1) / _WARM_UP_STEPS) * min(1, (1 - used) / _DECAY_SHARE)
                self._step(
                    sampler.batch(_BATCH), rate * (_FINE_TUNING_RATE if stage.is_fine_tuning else _LEARNING_RATE)
                )
                stage.seconds = time.monotonic() - started
                used = budget.used(stage)
                report(used, sum(self._losses[-50:]) / len(self._losses[-50:]))
                if used - validated_at >= 1 / _VALIDATIONS and len(self._losses) >= _MIN_STEPS_BETWEEN:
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
        share = max(1 / _AVERAGED_STEPS, 5 / (self._stage.steps + 4))
        states = (network.state_dict().values() for network in (self._average, self._network))
        for mean, value in zip(*states, strict=True):
            if value.is_floating_point():
                mean.lerp_(value, share)

    def _validate(self) -> None:
        with self._optimiser.precision():
            scores = validate(self._average, self._validation)
        if not math.isfinite(scores.loss):
            raise LdctkitError("training diverged; check that the images are in HU, or try another `seed`")
        stage = self._stage
        stage.history.append((stage.steps, sum(self._losses) / len(self._losses) if self._losses else None, scores))
        self._losses = []
        if stage.best_place == len(stage.history) - 1:
            stage.tensors["best"] = arrays_of(self._average)

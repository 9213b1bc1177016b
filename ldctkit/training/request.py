"""What a user asks of the trainer."""
# ruff: noqa: RUF009

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ldctkit.core.errors import UsageError
from ldctkit.core.options import device_option, option, seed_option
from ldctkit.io.options import ReadOptions

DEFAULT_MINUTES = 30.0


@dataclass(frozen=True)
class TrainingRequest(ReadOptions):
    full_dose: Path
    method: str
    out: Path
    low: Path | None = option(None, "Real low-dose partners. Without them, pairs are simulated.", metavar="DIR")
    validation: Path | None = option(None, "Validate on these scans, and hold none of FULL_DOSE out.", metavar="DIR")
    validation_low: Path | None = option(None, "Real low-dose partners of `validation`.", metavar="DIR")
    weights: Path | None = option(None, "Fine-tune these, not the shipped.", metavar="FILE")
    from_scratch: bool = option(False, "Start from random weights.")
    as_published: bool = option(False, "Train with the paper's inputs, sizes, loss and optimiser, from random weights.")
    learning_rate: float | None = option(None, "In place of ours, or of the paper's.", above=0, max=1)
    batch: int | None = option(None, "The crops in each step; 16 by default.", min=2, max=1024)
    crop: int | None = option(None, "The side of a crop, in place of the method's own.", min=32, max=2048, metavar="PX")
    minutes: float | None = option(None, f"The time in all: by default {DEFAULT_MINUTES:g}.", above=0)
    steps: int | None = option(None, "The steps in all; unlike time, this repeats exactly.", min=1)
    resume: bool = option(False, "Continue a run that was interrupted or killed.")
    overwrite: bool = option(False, "Replace a weight file or a checkpoint.")
    credit: str = option("", "Credit for the data, for the model's card.", metavar="TEXT")
    device: str = device_option()
    seed: int = seed_option()
    method_options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weights and self.from_scratch:
            raise UsageError("`weights` names a model to fine-tune, and `from_scratch` starts without one; drop one")
        if self.validation_low and not self.validation:
            raise UsageError("`validation_low` needs `validation`, the full-dose side of its pairs")

    @property
    def checkpoint(self) -> Path:
        return self.out.with_name(self.out.name + ".checkpoint")

    @property
    def plot(self) -> Path:
        return self.out.with_name(self.out.stem + ".loss.png")

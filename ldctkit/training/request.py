"""What a user asks of the trainer."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ldctkit.core.errors import UsageError

DEFAULT_MINUTES = 30.0


@dataclass(frozen=True)
class TrainingRequest:
    full_dose: Path
    method: str
    out: Path
    low: Path | None = None
    validation: Path | None = None
    validation_low: Path | None = None
    weights: Path | None = None
    from_scratch: bool = False
    minutes: float | None = None
    steps: int | None = None
    resume: bool = False
    overwrite: bool = False
    credit: str = ""
    device: str = "auto"
    seed: int = 0
    method_options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.minutes is not None and not 0 < self.minutes < math.inf:
            raise UsageError(f"`minutes` must be above 0, not {self.minutes:g}")
        if self.steps is not None and self.steps < 1:
            raise UsageError(f"`steps` must be at least 1, not {self.steps}")
        if self.seed < 0:
            raise UsageError(f"`seed` must be 0 or more, not {self.seed}")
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

"""A weight file: one method's networks, with all that is needed to run them and to judge them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.weights.container import Arrays, FileFormat

FORMAT = FileFormat("weight", version=2)
SHIPPED = Path(__file__).parent
_MIN_GAIN_DB = 0.02  # less is within what other crops would change
_FIXED_IN_VERSION_1: dict[str, dict[str, Any]] = {
    "dncnn-gat": {"inputs": "slice-noise"},
    "du-bm3d": {"inputs": "slice-noise", "unshuffle": 1, "across_slices": False},
    "aide": {"inputs": "slice-noise", "unshuffle": 1, "kernel": 5},
}
"""Parts of the architecture that later versions state."""


@dataclass(frozen=True)
class Validation:
    """On held-out crops, in the window -160..240 HU."""

    input_psnr_db: float
    psnr_db: float
    lesions_kept: float
    """The mean share of an inserted lesion's contrast that reaches the output."""
    loss: float
    initial_psnr_db: float | None = None
    """That of the weights that were fine-tuned, on the same crops."""

    def __str__(self) -> str:
        gain = f"PSNR {self.psnr_db:.2f} dB, from {self.input_psnr_db:.2f} dB without denoising"
        if self.initial_psnr_db is not None:
            change_db = self.psnr_db - self.initial_psnr_db
            verdict = f"a gain of {change_db:.2f} dB" if change_db >= _MIN_GAIN_DB else "no gain"
            gain = (
                f"PSNR {self.psnr_db:.2f} dB, from {self.initial_psnr_db:.2f} dB with the starting weights: {verdict}"
            )
        return f"{gain}; lesions kept {self.lesions_kept:.2f}"


@dataclass(frozen=True)
class Card:
    """Holds no path, name or ID."""

    data: str
    split: str
    training: str
    credit: str
    validation: Mapping[str, Validation]
    """By network."""

    def lines(self) -> list[tuple[str, str]]:
        scores = [(f"validation, {name}", str(score)) for name, score in self.validation.items()]
        lines = [("data", self.data), ("split", self.split), ("training", self.training), *scores]
        return [*lines, ("credit", self.credit)] if self.credit else lines


@dataclass(frozen=True)
class Model:
    method: str
    architecture: Mapping[str, Any]
    normalisation: Mapping[str, Any]
    networks: Mapping[str, Arrays]
    """Each network's tensors, by its name."""
    card: Card
    extras: Mapping[str, Any] = field(default_factory=dict)
    """Whatever else the method needs, as JSON."""


def save_model(path: Path, model: Model) -> None:
    content = {name: getattr(model, name) for name in ("method", "architecture", "normalisation", "extras")}
    content |= {"card": asdict(model.card), "networks": list(model.networks)}
    FORMAT.save(path, content, flatten(model.networks))


def load_model(path: Path, method: str | None = None) -> Model:
    """With `method`, another method's weights are refused."""
    stored = FORMAT.load(path)
    content = stored.content
    try:
        fixed = _FIXED_IN_VERSION_1.get(content["method"], {}) if stored.version == 1 else {}
        scores = {name: Validation(**score) for name, score in content["card"]["validation"].items()}
        model = Model(
            content["method"],
            fixed | content["architecture"],
            content["normalisation"],
            {name: section(stored.arrays, name) for name in content["networks"]},
            Card(**{**content["card"], "validation": scores}),
            content["extras"],
        )
    except (AttributeError, KeyError, TypeError) as error:
        raise LdctkitError(f"{path} is damaged: its header is incomplete") from error
    if method not in (None, model.method):
        raise UsageError(f"{path} holds weights for {model.method}, not for {method}; use `method` {model.method}")
    return model


def flatten(sections: Mapping[str, Arrays]) -> Arrays:
    return {f"{name}/{key}": array for name, arrays in sections.items() for key, array in arrays.items()}


def section(arrays: Arrays, name: str) -> Arrays:
    """One of the sections that `flatten` was given."""
    return {key.rpartition("/")[2]: array for key, array in arrays.items() if key.rpartition("/")[0] == name}

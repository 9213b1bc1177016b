"""The options that all methods take."""

from dataclasses import dataclass
from pathlib import Path

from ldctkit.core.errors import UsageError
from ldctkit.core.options import device_option, option, seed_option


@dataclass(frozen=True)
class DenoiseOptions:
    # Methods leave about a third of the noise; past all of it, noise returns inverted.
    strength: float = option(1.0, "Scales the noise that is removed; 0 returns the input.", min=0, max=1.5)
    target_noise_hu: float | None = option(
        None, "Bring each slice's noise to this level, and keep its grain.", above=0, max=10_000, metavar="HU"
    )
    neighbours: bool = option(True, "Use adjacent slices, and the other time points of a position.")
    as_published: bool = option(False, "Run the method as its paper describes it, with no neighbours or safeguards.")
    weights: Path | None = option(None, "A model made by `ldctkit train`.")  # noqa: RUF009
    device: str = device_option()
    seed: int = seed_option()

    def __post_init__(self) -> None:
        if self.target_noise_hu is not None and self.strength != 1:
            raise UsageError("`target_noise_hu` and `strength` both set how much noise goes; drop one of them")
        if self.target_noise_hu is not None and self.as_published:
            raise UsageError(
                "`target_noise_hu` is no part of any paper, and `as_published` was given; drop one of them"
            )

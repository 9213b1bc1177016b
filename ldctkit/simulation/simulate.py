"""The simulation transform: a scan as it would be at a lower dose."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from ldctkit.core.errors import UsageError
from ldctkit.core.options import build_options, changed_options, option, seed_option
from ldctkit.core.progress import Progress
from ldctkit.core.stack import Stack
from ldctkit.core.transform import Description, PreparedTransform

_DEFAULTS: dict[str, dict[str, Any]] = {
    "insertion": {"dose": 0.25, "noise_hu": None},
    "poisson-gaussian": {"dose": 0.25, "gaussian_sigma": 2.0},
    "lodopab": {"photons": 100_000},
}


@dataclass(frozen=True)
class Simulate:
    model: Literal["insertion", "poisson-gaussian", "lodopab"] | None = option(
        None, "The noise model: insertion, or with `photons` lodopab."
    )
    dose: float | None = option(None, "The fraction of the acquired dose; 0.25 by default.", above=0, max=1)
    noise_hu: float | None = option(None, "Add this much noise instead, as for a clean phantom.", above=0, max=10_000)
    photons: int | None = option(None, "Photons a ray, for lodopab; 100000 by default.", min=1, max=10**12)
    gaussian_sigma: float | None = option(
        None, "Electronic noise in counts, for poisson-gaussian; 2 by default.", min=0
    )
    seed: int = seed_option()

    @classmethod
    def create(cls, model: str | None = None, **given: Any) -> "Simulate":
        """Check a user's request, and fill in its model's defaults."""
        request = build_options(cls, {"model": model, **given}, owner="simulate")
        model = request.model or ("insertion" if request.photons is None else "lodopab")
        changed, defaults = changed_options(request), _DEFAULTS[model]
        for name in sorted(changed.keys() - {"model", "seed", *defaults}):
            raise UsageError(f"`{name}` is not for {model}, which takes `{'` or `'.join(defaults)}`")
        if request.dose and request.noise_hu:
            raise UsageError("give either `dose` or `noise_hu`, not both")
        filled: dict[str, Any] = {**({} if request.noise_hu else defaults), **changed, "model": model}
        return replace(request, **filled)

    @property
    def kind(self) -> Literal["simulate"]:
        return "simulate"

    @property
    def device(self) -> str:
        return "cpu"

    def load(self) -> None:
        """It has no model."""

    def on_device(self, device: str) -> Self:
        return self

    def describe(self) -> Description:
        if self.dose:
            amount = f"{self.dose * 100:.4g}% dose"
        else:
            amount = f"+{self.noise_hu:g} HU noise" if self.noise_hu else f"{self.photons} photons"
        return Description(f"simulated {amount}", changed_options(self) | {"seed": self.seed})

    def prepare(self, stack: Stack, progress: Progress) -> PreparedTransform:
        from ldctkit.simulation.simulators import Insertion, SliceBySlice

        if not stack.geometry.is_axial:
            raise UsageError("only axial series can be simulated")
        progress("calibrating", 0, 1)
        if self.model == "insertion":
            return Insertion(stack, self.dose, self.noise_hu, self.seed)
        if self.photons:
            return SliceBySlice.lodopab(stack.geometry, self.photons, self.seed)
        assert self.dose and self.gaussian_sigma is not None
        return SliceBySlice.poisson_gaussian(stack.geometry, self.dose, self.gaussian_sigma, self.seed)

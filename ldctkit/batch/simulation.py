"""The simulate operation: a scan as it would be at a lower dose."""

import math
from dataclasses import dataclass, field
from typing import Literal, get_args

from ldctkit.errors import UsageError
from ldctkit.io.operation import PreparedOperation
from ldctkit.io.stack import Stack
from ldctkit.methods.options import flag_of
from ldctkit.progress import Progress

Model = Literal["insertion", "poisson-gaussian", "lodopab"]
MODELS = get_args(Model)
DEFAULT_DOSE, DEFAULT_PHOTONS, DEFAULT_GAUSSIAN_SIGMA = 0.25, 100_000, 2.0
_MOST_PHOTONS, _MOST_NOISE_HU = 10**12, 10_000.0
_OPTIONS = {"insertion": ("dose", "noise_hu"), "poisson-gaussian": ("dose", "gaussian_sigma"), "lodopab": ("photons",)}


@dataclass(frozen=True)
class Simulate:
    model: str
    dose: float | None = None
    noise_hu: float | None = None
    photons: int | None = None
    gaussian_sigma: float | None = None
    seed: int = 0
    device: str = "cpu"
    kind: Literal["simulate"] = field(default="simulate", init=False)

    @classmethod
    def create(
        cls,
        model: str | None = None,
        *,
        dose: float | None = None,
        noise_hu: float | None = None,
        photons: int | None = None,
        gaussian_sigma: float | None = None,
        seed: int = 0,
    ) -> "Simulate":
        """Check a user's request. The model defaults to insertion, or with `photons` to lodopab."""
        model = model or ("insertion" if photons is None else "lodopab")
        if model not in MODELS:
            raise UsageError(f"--model must be one of {', '.join(MODELS)}, not {model!r}")
        given = {"dose": dose, "noise_hu": noise_hu, "photons": photons, "gaussian_sigma": gaussian_sigma}
        for name, value in given.items():
            if value is not None and name not in _OPTIONS[model]:
                raise UsageError(
                    f"{flag_of(name)} is not for {model}, which takes {' or '.join(map(flag_of, _OPTIONS[model]))}"
                )
        if dose is not None and noise_hu is not None:
            raise UsageError("give either --dose or --noise-hu, not both")
        if dose is not None and not 0 < dose <= 1:
            raise UsageError(f"--dose is a fraction of the acquired dose, above 0 and at most 1 (0.25), not {dose:g}")
        for name, most in (("noise_hu", _MOST_NOISE_HU), ("photons", _MOST_PHOTONS)):
            if (value := given[name]) is not None and not 0 < value <= most:
                raise UsageError(f"{flag_of(name)} must be above 0 and at most {most:g}, not {value:g}")
        if gaussian_sigma is not None and not 0 <= gaussian_sigma < math.inf:
            raise UsageError(f"--gaussian-sigma must be 0 or more, not {gaussian_sigma:g}")
        if seed < 0:
            raise UsageError(f"--seed must be 0 or more, not {seed}")
        if model == "lodopab":
            return cls(model, photons=photons or DEFAULT_PHOTONS, seed=seed)
        if model == "poisson-gaussian" and gaussian_sigma is None:
            gaussian_sigma = DEFAULT_GAUSSIAN_SIGMA
        return cls(model, None if noise_hu else dose or DEFAULT_DOSE, noise_hu, None, gaussian_sigma, seed)

    @property
    def label(self) -> str:
        if self.dose:
            return f"simulated {self.dose * 100:.4g}% dose"
        return f"simulated +{self.noise_hu:g} HU noise" if self.noise_hu else f"simulated {self.photons} photons"

    def settings(self) -> str:
        values = ((name, getattr(self, name)) for name in ("model", *_OPTIONS[self.model], "seed"))
        return " ".join(f"{name}={value}" for name, value in values if value is not None)

    def prepare(self, stack: Stack, progress: Progress) -> PreparedOperation:
        from ldctkit.batch.simulators import Insertion, SliceBySlice

        if not stack.geometry.is_axial:
            raise UsageError("only axial series can be simulated")
        progress("calibrating", 0, 1)
        if self.model == "insertion":
            return Insertion(stack, self.dose, self.noise_hu, self.seed)
        if self.photons:
            return SliceBySlice.lodopab(stack.geometry, self.photons, self.seed)
        assert self.dose and self.gaussian_sigma is not None
        return SliceBySlice.poisson_gaussian(stack.geometry, self.dose, self.gaussian_sigma, self.seed)

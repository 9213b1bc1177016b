"""The denoising transform: any method, followed by the safeguards and the strength that all methods share."""

import pkgutil
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.options import (
    as_settings,
    build_options,
    describe_options,
    device_option,
    file_hash,
    option,
    seed_option,
)
from ldctkit.core.progress import Progress
from ldctkit.core.stack import BoolArray, Chunk, FloatArray, Stack
from ldctkit.core.threads import map_in_threads
from ldctkit.core.transform import Description, Output, Preparable, PreparedTransform, Settings, checked_output
from ldctkit.methods.devices import resolve_device
from ldctkit.methods.protocol import MethodSpec, Runtime
from ldctkit.methods.registry import DEFAULT_METHOD, find_method
from ldctkit.methods.safeguards import safe_to_remove
from ldctkit.physics.noise_estimation import flat_blocks, spread_in
from ldctkit.weights.model_file import load_model

_MEASURED_SLICES = 8


@dataclass(frozen=True)
class DenoiseOptions:
    """Those that all methods take."""

    # Methods leave about a quarter of the noise; far past all of it, noise returns inverted.
    strength: float = option(1.0, "Scales the noise that is removed; 0 returns the input.", min=0, max=1.5)
    weights: Path | None = option(None, "A model made by `ldctkit train`.")  # noqa: RUF009
    device: str = device_option()
    seed: int = seed_option()


@dataclass(frozen=True)
class Denoise:
    spec: MethodSpec
    method_options: Any
    options: DenoiseOptions
    maps: bool = False
    """Also give the method's side outputs. The pixels and the description stay the same."""

    @classmethod
    def create(cls, method: str | MethodSpec | None = None, *, maps: bool = False, **given: Any) -> "Denoise":
        """Check a user's request: `DenoiseOptions` and the method's own. The method defaults to that of the weights."""
        shared = {info.name: given.pop(info.name) for info in describe_options(DenoiseOptions) if info.name in given}
        options = build_options(DenoiseOptions, shared, owner="denoise")
        if method is None:
            method = load_model(options.weights).method if options.weights else DEFAULT_METHOD
        spec = find_method(method) if isinstance(method, str) else method
        if options.weights and spec.weights is None and spec.training is None:
            raise UsageError(f"{spec.name} uses no weights; drop `weights`, or name their method with `method`")
        if maps and not spec.has_maps:
            raise UsageError(f"`maps` saves the widths of f2n's filter, and {spec.name} has none")
        return cls(spec, build_options(spec.options, given, owner=spec.name), options, maps)

    @classmethod
    def from_settings(cls, settings: Settings, **supplied: Any) -> "Denoise":
        """Repeat a recorded request. Files and private values are recorded as hashes, so they must be supplied."""
        plain = {name: value for name, value in settings.items() if name != "device" and str(value)[:1] != "#"}
        repeated = cls.create(**{**plain, **supplied})
        found = repeated.describe().settings
        if other := [name for name in {*settings, *found} - {"device"} if settings.get(name) != found.get(name)]:
            raise LdctkitError(f"the series was made with other `{min(other)}`; give the same to repeat it")
        return repeated

    @property
    def kind(self) -> Literal["denoise"]:
        return "denoise"

    @property
    def device(self) -> str:
        return self.options.device

    @property
    def weights(self) -> Path | None:
        return self.options.weights or self.spec.weights

    def on_device(self, device: str) -> Self:
        return replace(self, options=replace(self.options, device=device))

    def describe(self) -> Description:
        settings: dict[str, Any] = {"method": self.spec.name, "strength": self.options.strength}
        settings |= as_settings(self.method_options) | as_settings(self.options)
        if self.weights:
            if self.spec.training:
                load_model(self.weights, self.spec.name)  # reads and checks the file, and builds no network
            settings["weights"] = file_hash(self.weights)
        settings |= {"seed": self.options.seed, "device": resolve_device(self.device).partition(":")[0]}
        is_edited = self.spec.is_edited is not None and self.spec.is_edited(self.method_options)
        return Description(f"denoised {self.spec.name}{', edited' if is_edited else ''}", settings)

    def prepare(self, stack: Stack, progress: Progress) -> "PreparedDenoise":
        runtime = Runtime(resolve_device(self.device), self.options.seed, self.weights, self.maps)
        method = _load(self.spec.factory, self.method_options, runtime, str(self.describe()))
        return PreparedDenoise(method.prepare(stack, progress), self.options.strength, stack)


class PreparedDenoise:
    def __init__(self, method: PreparedTransform, strength: float, stack: Stack) -> None:
        self.method, self.record, self._strength = method, method.record, strength
        self._measured = set(stack.sample_indices(_MEASURED_SLICES))

    def apply(self, chunk: Chunk) -> Output:
        output = checked_output(self.method, chunk)
        slices = map_in_threads(self._slice, chunk.indices, chunk.hu, chunk.padding, output.hu)
        before, after = np.array([noise_hu for _, noise_hu in slices], np.float32).T
        measurements = {"noise_before_hu": before, "noise_after_hu": after}
        return Output(np.stack([hu for hu, _ in slices]), output.maps, measurements)

    def _slice(
        self, index: int, hu: FloatArray, padding: BoolArray, denoised: FloatArray
    ) -> tuple[FloatArray, tuple[float, float]]:
        result = blend(hu, padding, denoised, self._strength, self.record.downsampling)
        if index in self._measured and len((flat := flat_blocks(hu, padding)).places):
            return result, (spread_in(hu, flat), spread_in(result, flat))
        return result, (np.nan, np.nan)


def blend(hu: FloatArray, padding: BoolArray, denoised: FloatArray, strength: float, downsampling: int) -> FloatArray:
    """What a user gets of a method's output."""
    removed = hu - denoised
    removed[padding] = 0
    return hu - np.float32(strength) * safe_to_remove(removed, hu, downsampling)


@lru_cache(maxsize=2)
def _load(factory: str, options: Any, runtime: Runtime, description: str) -> Preparable:
    """The description's hashes make a file that changed load anew."""
    return pkgutil.resolve_name(factory)(options, runtime)

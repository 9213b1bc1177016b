"""The denoising transform: a request for a method, and how it is described and prepared."""

import pkgutil
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from ldctkit.core.errors import LdctkitError, UsageError, is_out_of_memory
from ldctkit.core.options import (
    as_settings,
    build_options,
    describe_options,
    file_hash,
)
from ldctkit.core.progress import Progress
from ldctkit.core.stack import Stack
from ldctkit.core.transform import Description, Preparable, Settings
from ldctkit.methods.devices import make_exact, resolve_device
from ldctkit.methods.learned.options import is_published
from ldctkit.methods.options import DenoiseOptions
from ldctkit.methods.protocol import MethodSpec, Runtime
from ldctkit.methods.registry import DEFAULT_METHOD, find_method
from ldctkit.weights.model_file import load_model

if TYPE_CHECKING:
    from ldctkit.methods.pipeline import Pipeline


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
        if options.as_published and spec.published_training:
            _check_published_weights(spec, options.weights)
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
        label = f"denoised {self.spec.name}"
        if self.options.as_published:
            label += ", as published"
        if self.spec.is_edited and self.spec.is_edited(self.method_options):
            label += ", edited"
        return Description(label, settings)

    def load(self) -> Preparable:
        runtime = Runtime(
            resolve_device(self.device), self.options.seed, self.weights, self.maps, self.options.as_published
        )
        make_exact(runtime.device)
        return _load(self.spec.factory, self.method_options, runtime, str(self.describe()))

    def prepare(self, stack: Stack, progress: Progress) -> "Pipeline":
        from ldctkit.methods.pipeline import Pipeline

        return Pipeline(self.load(), self.options, stack, progress)


def _check_published_weights(spec: MethodSpec, weights: Path | None) -> None:
    if weights is None or not is_published(load_model(weights, spec.name).architecture):
        cause = "these `weights` were not trained so" if weights else "no such weights are shipped"
        raise UsageError(
            f"`as_published` needs {spec.name} as its paper trains it, and {cause}; run `ldctkit train` with "
            "`as_published`, and give its file as `weights`"
        )


@lru_cache(maxsize=2)
def _load(factory: str, options: Any, runtime: Runtime, description: str) -> Preparable:
    """The description's hashes make a file that changed load anew."""
    try:
        return pkgutil.resolve_name(factory)(options, runtime)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise LdctkitError(
            f"{runtime.device} has no memory free for the model; try fewer `jobs`, or `device='cpu'`"
        ) from error

"""The denoise operation: any method, followed by the safeguards and the strength that all methods share."""

import hashlib
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ldctkit.errors import LdctkitError, UsageError
from ldctkit.io.cores import map_in_threads
from ldctkit.io.operation import Record
from ldctkit.io.stack import BoolArray, Chunk, FloatArray, Stack, spread_over
from ldctkit.methods.devices import resolve_device
from ldctkit.methods.options import build_options, changed_options, describe_options
from ldctkit.methods.protocol import Method, MethodSpec, PreparedMethod, Runtime
from ldctkit.methods.registry import DEFAULT_METHOD, find_method
from ldctkit.methods.safeguards import safe_to_remove
from ldctkit.physics.noise_estimation import flat_blocks, spread_in
from ldctkit.progress import Progress
from ldctkit.weights.model_file import load_model

MOST_STRENGTH = 1.5  # methods leave about a quarter of the noise; far past all of it, noise returns inverted
_MEASURED_SLICES = 8


@dataclass(frozen=True)
class Denoise:
    spec: MethodSpec
    options: Any
    strength: float = 1.0
    weights: Path | None = None
    device: str = "auto"
    seed: int = 0
    kind: Literal["denoise"] = field(default="denoise", init=False)

    @classmethod
    def create(
        cls,
        method: str | MethodSpec | None = None,
        *,
        strength: float = 1.0,
        weights: Path | str | None = None,
        device: str = "auto",
        seed: int = 0,
        **options: Any,
    ) -> "Denoise":
        """Check a user's request, without loading a network. The method defaults to that of the weights."""
        if method is None:
            method = load_model(Path(weights)).method if weights else DEFAULT_METHOD
        spec = find_method(method) if isinstance(method, str) else method
        if not 0 <= strength <= MOST_STRENGTH:
            raise UsageError(f"--strength must be from 0 to {MOST_STRENGTH}, not {strength:g}")
        if seed < 0:
            raise UsageError(f"--seed must be 0 or more, not {seed}")
        if weights is not None and spec.weights is None and spec.training is None:
            raise UsageError(f"{spec.name} uses no weights; drop --weights, or name their method with --method")
        checked: Any = build_options(spec.options, options, owner=spec.name)
        return cls(spec, checked, strength, Path(weights).absolute() if weights else spec.weights, device, seed)

    @property
    def label(self) -> str:
        """A method whose behaviour a user has changed by hand says so with `is_edited`."""
        return f"denoised {self.spec.name}" + (", edited" if getattr(self._method(), "is_edited", False) else "")

    def settings(self) -> str:
        self._method()
        words = [f"method={self.spec.name}", f"strength={self.strength:g}", *changed_options(self.options)]
        words += self._file_hashes()
        for info in describe_options(self.spec.options):
            if info.private and (value := getattr(self.options, info.name)) != info.default:
                words.append(f"{info.name}=#{_short_hash(str(value).encode())}")
        return " ".join([*words, f"seed={self.seed}", f"device={resolve_device(self.device).partition(':')[0]}"])

    def prepare(self, stack: Stack, progress: Progress) -> "PreparedDenoise":
        return PreparedDenoise(self._method().prepare(stack, progress), self.strength, len(stack))

    def _file_hashes(self) -> list[str]:
        """Of the weights, and of any file that an option names."""
        named = {
            info.name: getattr(self.options, info.name)
            for info in describe_options(self.spec.options)
            if not info.private
        }
        paths = {"weights": self.weights, **named}
        files = {name: path for name, path in paths.items() if isinstance(path, Path) and path.is_file()}
        return [f"{name}={_short_hash(path.read_bytes())}" for name, path in files.items()]

    def _method(self) -> Method:
        runtime = Runtime(resolve_device(self.device), self.seed, self.weights)
        return _load(self.spec.factory, self.options, runtime, tuple(self._file_hashes()))


class PreparedDenoise:
    def __init__(self, method: PreparedMethod, strength: float, slices: int) -> None:
        self.method = method
        self.strength = strength
        self._measured = set(spread_over(slices, _MEASURED_SLICES))
        self._noise_hu: dict[int, tuple[float, float]] = {}

    @property
    def record(self) -> Record:
        return self.method.record

    def apply(self, chunk: Chunk) -> FloatArray:
        denoised = self.method.apply(chunk)
        if denoised.shape != chunk.hu.shape or not np.isfinite(denoised).all():
            raise LdctkitError("the method returned an image of another size, or values that are not finite")
        return np.stack(map_in_threads(self._slice, chunk.indices, chunk.hu, chunk.padding, denoised))

    def finish(self) -> Mapping[str, object]:
        if not self._noise_hu:
            return {}
        before, after = np.median(list(self._noise_hu.values()), axis=0).round(2).tolist()
        return {"noise_before_hu": before, "noise_after_hu": after}

    def _slice(self, index: int, hu: FloatArray, padding: BoolArray, denoised: FloatArray) -> FloatArray:
        result = blend(self.method, hu, padding, denoised, self.strength)
        if index in self._measured and len((flat := flat_blocks(hu, padding)).places):
            self._noise_hu[index] = spread_in(hu, flat), spread_in(result, flat)
        return result


def blend(
    method: PreparedMethod, hu: FloatArray, padding: BoolArray, denoised: FloatArray, strength: float
) -> FloatArray:
    """What a user gets of a method's output. One that works on a coarser grid says so with `coarseness`."""
    removed = hu - denoised
    removed[padding] = 0
    return hu - np.float32(strength) * safe_to_remove(removed, hu, getattr(method, "coarseness", 1))


@lru_cache(maxsize=2)
def _load(factory: str, options: Any, runtime: Runtime, file_hashes: tuple[str, ...]) -> Method:
    """The hashes make a file that changed load anew."""
    return pkgutil.resolve_name(factory)(options, runtime)


def _short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]

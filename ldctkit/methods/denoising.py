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
from ldctkit.io.operation import Record
from ldctkit.io.stack import Chunk, FloatArray, Stack
from ldctkit.methods.devices import resolve_device
from ldctkit.methods.options import build_options, changed_options, describe_options
from ldctkit.methods.protocol import Method, MethodSpec, PreparedMethod, Runtime
from ldctkit.methods.registry import DEFAULT_METHOD, find_method
from ldctkit.progress import Progress

MOST_STRENGTH = 1.5  # methods leave about a quarter of the noise; far past all of it, noise returns inverted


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
        method: str | MethodSpec = DEFAULT_METHOD,
        *,
        strength: float = 1.0,
        weights: Path | str | None = None,
        device: str = "auto",
        seed: int = 0,
        **options: Any,
    ) -> "Denoise":
        """Check a user's request, without loading anything."""
        spec = find_method(method) if isinstance(method, str) else method
        if not 0 <= strength <= MOST_STRENGTH:
            raise UsageError(f"--strength must be from 0 to {MOST_STRENGTH}, not {strength:g}")
        if seed < 0:
            raise UsageError(f"--seed must be 0 or more, not {seed}")
        if weights is not None and spec.weights is None and spec.training is None:
            raise UsageError(f"{spec.name} uses no weights; drop --weights, or name their method with --method")
        checked = build_options(spec.options, options, owner=spec.name)
        return cls(spec, checked, strength, Path(weights).absolute() if weights else spec.weights, device, seed)

    @property
    def label(self) -> str:
        return f"denoised {self.spec.name}"

    def settings(self) -> str:
        self._method()
        words = [f"method={self.spec.name}", f"strength={self.strength:g}", *changed_options(self.options)]
        if self.weights:
            words.append(f"weights={_short_hash(self.weights.read_bytes())}")
        for info in describe_options(self.spec.options):
            if info.private and (value := getattr(self.options, info.name)) != info.default:
                words.append(f"{info.name}=#{_short_hash(str(value).encode())}")
        return " ".join([*words, f"seed={self.seed}", f"device={resolve_device(self.device).partition(':')[0]}"])

    def prepare(self, stack: Stack, progress: Progress) -> "PreparedDenoise":
        return PreparedDenoise(self._method().prepare(stack, progress), self.strength)

    def _method(self) -> Method:
        runtime = Runtime(resolve_device(self.device), self.seed, self.weights)
        return _load(self.spec.factory, self.options, runtime)


class PreparedDenoise:
    def __init__(self, method: PreparedMethod, strength: float) -> None:
        self.method = method
        self.strength = strength

    @property
    def record(self) -> Record:
        return self.method.record

    def apply(self, chunk: Chunk) -> FloatArray:
        removed = chunk.hu - self.method.apply(chunk)
        if not np.isfinite(removed).all():
            raise LdctkitError("the method returned values that are not finite")
        return chunk.hu - np.float32(self.strength) * removed

    def finish(self) -> Mapping[str, object]:
        return {}


@lru_cache(maxsize=2)
def _load(factory: str, options: Any, runtime: Runtime) -> Method:
    return pkgutil.resolve_name(factory)(options, runtime)


def _short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]

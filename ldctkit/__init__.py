"""Denoise low-dose CT. Research software, not a medical device."""

from pkgutil import resolve_name
from typing import Any

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.version import __version__

_LAZY = {
    "denoise": "ldctkit.api",
    "denoise_array": "ldctkit.api",
    "simulate": "ldctkit.api",
    "simulate_array": "ldctkit.api",
    "save_derived": "ldctkit.api",
    "evaluate": "ldctkit.evaluation.call",
    "dose_study": "ldctkit.evaluation.dose_study.run",
    "train": "ldctkit.api",
    "read_export": "ldctkit.io.export",
}
__all__ = ["LdctkitError", "UsageError", "__version__", *_LAZY]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'ldctkit' has no attribute {name!r}")
    return resolve_name(f"{_LAZY[name]}:{name}")


def __dir__() -> list[str]:
    return __all__

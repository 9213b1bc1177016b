"""Find methods through the `ldctkit.methods` entry-point group."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points

from ldctkit.core.errors import UsageError
from ldctkit.methods.protocol import MethodSpec

DEFAULT_METHOD = "f2n"


@dataclass(frozen=True)
class UnavailableMethod:
    name: str
    reason: str


@cache
def installed_methods() -> dict[str, MethodSpec | UnavailableMethod]:
    """Every plugin by name, the default first and the baselines last. A broken one stays listed, with what is wrong."""
    found: dict[str, MethodSpec | UnavailableMethod] = {}
    for entry in sorted(entry_points(group="ldctkit.methods"), key=lambda e: (e.name != DEFAULT_METHOD, e.name)):
        try:
            spec = entry.load()
            if not isinstance(spec, MethodSpec):
                raise TypeError(f"{entry.value} is not a MethodSpec")
            found[entry.name] = spec
        except Exception as error:  # one plugin's fault must not take the others down
            found[entry.name] = UnavailableMethod(entry.name, f"{type(error).__name__}: {error}")
    baselines = {name: spec for name, spec in found.items() if isinstance(spec, MethodSpec) and spec.is_baseline}
    return {name: method for name, method in found.items() if name not in baselines} | baselines


def available_methods() -> list[MethodSpec]:
    return [spec for spec in installed_methods().values() if isinstance(spec, MethodSpec)]


def find_method(name: str) -> MethodSpec:
    spec = installed_methods().get(name)
    if isinstance(spec, MethodSpec):
        return spec
    problem = f"method {name} cannot be loaded ({spec.reason})" if spec else f"there is no method {name!r}"
    raise UsageError(f"{problem}; choose from {', '.join(spec.name for spec in available_methods())}")

"""Options are declared once, as the fields of a frozen dataclass. The command line and the checks follow from them.

A message names a setting in backticks, as `strength` or `device='cpu'`, and the command line spells that as a flag.
"""

import dataclasses
import math
import os
import sys
import types
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from ldctkit.core.errors import UsageError
from ldctkit.core.provenance import digest

T = TypeVar("T")

MAX_SEED = 2**32 - 1


def option(
    default: T,
    help: str,
    *,
    min: float | None = None,
    max: float | None = None,
    above: float | None = None,
    private: bool = False,
    metavar: str | None = None,
    short: str | None = None,
    topic: str | None = None,
) -> T:
    """Declare a field of type bool, int, float, str, Path or Literal of strings, or a tuple of one, or any or None.

    `tuple[float, float]` is one flag with two values, and `tuple[str, ...]` is a flag that may be repeated.

    Args:
        default: Its value where none is given.
        help: One sentence for `--help`.
        min: The lowest value allowed.
        max: The highest value allowed.
        above: A lower bound that is itself not allowed.
        private: Keep the value out of the images' descriptions, as paths always are. A hash stands in.
        metavar: What `--help` calls the value.
        short: A flag of one letter, such as `-j`.
        topic: The panel of `--help` that lists it.
    """
    checks = {"min": min, "max": max, "above": above, "private": private}
    wording = {"help": help, "metavar": metavar, "short": short, "topic": topic}
    return dataclasses.field(default=default, metadata=checks | wording)


def seed_option() -> int:
    return option(0, "The same input and seed give the same result.", min=0, max=MAX_SEED)


def device_option() -> str:
    return option("auto", "auto, cpu, cuda, cuda:N or mps.")


@dataclass(frozen=True)
class NoOptions:
    pass


@dataclass(frozen=True)
class OptionInfo:
    name: str
    type: type
    default: Any
    help: str = ""
    choices: tuple[str, ...] = ()
    min: float | None = None
    max: float | None = None
    above: float | None = None
    private: bool = False
    metavar: str | None = None
    short: str | None = None
    topic: str | None = None
    may_be_none: bool = False
    count: int | Literal["any"] | None = None
    """The length, if the value is a tuple of `type`."""

    def checked(self, value: Any) -> Any:
        if value is None and self.may_be_none:
            return None
        if self.count is None:
            return self._checked_item(value)
        items = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
        if self.count not in ("any", len(items)):
            raise UsageError(f"`{self.name}` takes {self.count} values, not {value!r}")
        return tuple(map(self._checked_item, items))

    def _checked_item(self, value: Any) -> Any:
        if self.type is Path and isinstance(value, str | os.PathLike):
            return Path(value).absolute()
        if isinstance(value, np.generic):
            value = value.item()
        if self.type is float and type(value) is int and abs(value) <= sys.float_info.max:
            value = float(value)
        is_other_type = not isinstance(value, self.type) or (isinstance(value, bool) and self.type is not bool)
        if is_other_type or (isinstance(value, float) and not math.isfinite(value)):
            raise UsageError(f"`{self.name}` takes a value of type {self.type.__name__}, not {value!r}")
        if self.choices and value not in self.choices:
            raise UsageError(f"`{self.name}` must be one of {', '.join(self.choices)}, not {value!r}")
        if isinstance(value, int | float):
            too_low = (self.min is not None and value < self.min) or (self.above is not None and value <= self.above)
            if too_low or (self.max is not None and value > self.max):
                shown = f"{value:g}" if isinstance(value, float) else value
                raise UsageError(f"`{self.name}` must be {' and '.join(self.limits())}, not {shown}")
        return value

    def limits(self) -> list[str]:
        bounds = {"above": self.above, "at least": self.min, "at most": self.max}
        return [f"{words} {bound:.12g}" for words, bound in bounds.items() if bound is not None]


@cache
def describe_options(options_type: type) -> tuple[OptionInfo, ...]:
    hints = typing.get_type_hints(options_type)
    infos = []
    for item in dataclasses.fields(options_type):
        hint = hints[item.name]
        form: dict[str, Any] = {"may_be_none": item.default is None}
        if typing.get_origin(hint) in (typing.Union, types.UnionType):
            (hint,) = (member for member in typing.get_args(hint) if member is not types.NoneType)
            form["may_be_none"] = True
        if typing.get_origin(hint) is tuple:
            members = typing.get_args(hint)
            hint, form["count"] = members[0], "any" if ... in members else len(members)
        if typing.get_origin(hint) is Literal:
            hint, form["choices"] = str, typing.get_args(hint)
        infos.append(OptionInfo(item.name, hint, item.default, **form, **item.metadata))
    return tuple(infos)


def check_options(options: Any) -> None:
    """For the `__post_init__` of options that callers make directly. Lists become tuples, and text becomes paths."""
    for info in describe_options(type(options)):  # type: ignore[arg-type]
        if info.help:  # other fields are not declared with `option`
            object.__setattr__(options, info.name, info.checked(getattr(options, info.name)))


def build_options(options_type: type[T], values: Mapping[str, Any], *, owner: str) -> T:
    """Check what a user gave, and refuse options that `owner` does not have."""
    infos = {info.name: info for info in describe_options(options_type)}  # type: ignore[arg-type]
    for name in values:
        if name not in infos:
            known = ", ".join(f"`{name}`" for name in infos) or "none"
            raise UsageError(f"`{name}` is not an option of {owner}; its options are: {known}")
    return options_type(**{name: infos[name].checked(value) for name, value in values.items()})


def changed_options(options: Any) -> dict[str, Any]:
    """Those that are off their default."""
    values = {info.name: (getattr(options, info.name), info.default) for info in describe_options(type(options))}  # type: ignore[arg-type]
    return {name: value for name, (value, default) in values.items() if value != default}


def as_settings(options: Any) -> dict[str, Any]:
    """The changed options as they may be written into an image."""
    private = {info.name for info in describe_options(type(options)) if info.private}  # type: ignore[arg-type]
    settings = changed_options(options)
    for name, value in settings.items():
        if isinstance(value, Path) and value.is_file() and name not in private:
            settings[name] = file_hash(value)
        elif isinstance(value, Path) or name in private:
            settings[name] = "#" + digest(str(value))[:16]
    return settings


def file_hash(path: Path) -> str:
    return "#" + digest(path.read_bytes())[:16]

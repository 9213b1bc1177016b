"""A method's options are a frozen dataclass whose fields are made with `option`."""

import dataclasses
import math
import os
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from ldctkit.errors import UsageError

T = TypeVar("T")


def option(default: T, help: str, *, least: float | None = None, most: float | None = None, private: bool = False) -> T:
    """A field of type bool, int, float, str, Path or Literal of strings, or one of these or None.

    Paths and `private` values stay out of the descriptions that are written into images. A hash stands in: of a file's
    content, or of a private value itself.
    """
    return dataclasses.field(default=default, metadata={"help": help, "least": least, "most": most, "private": private})


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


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
    least: float | None = None
    most: float | None = None
    private: bool = False

    @property
    def flag(self) -> str:
        return flag_of(self.name)

    def checked(self, value: Any) -> Any:
        if value is None and self.default is None:
            return None
        if self.type is Path and isinstance(value, str | os.PathLike):
            return Path(value).absolute()
        if self.type is float and isinstance(value, int):
            value = float(value)
        if not isinstance(value, self.type) or (isinstance(value, float) and not math.isfinite(value)):
            raise UsageError(f"{self.flag} takes a value of type {self.type.__name__}, not {value!r}")
        if self.choices and value not in self.choices:
            raise UsageError(f"{self.flag} must be one of {', '.join(self.choices)}, not {value!r}")
        if isinstance(value, int | float):
            if self.least is not None and value < self.least:
                raise UsageError(f"{self.flag} must be at least {self.least:g}, not {value:g}")
            if self.most is not None and value > self.most:
                raise UsageError(f"{self.flag} must be at most {self.most:g}, not {value:g}")
        return value


def describe_options(options_type: type) -> tuple[OptionInfo, ...]:
    hints = typing.get_type_hints(options_type)
    infos = []
    for item in dataclasses.fields(options_type):
        hint = hints[item.name]
        if typing.get_origin(hint) in (typing.Union, types.UnionType):
            (hint,) = (member for member in typing.get_args(hint) if member is not types.NoneType)
        choices = typing.get_args(hint) if typing.get_origin(hint) is Literal else ()
        infos.append(OptionInfo(item.name, str if choices else hint, item.default, choices=choices, **item.metadata))
    return tuple(infos)


def build_options(options_type: type[T], values: Mapping[str, Any], *, owner: str) -> T:
    """Check what a user gave, and refuse options that `owner` does not have."""
    infos = {info.name: info for info in describe_options(options_type)}
    for name in values:
        if name not in infos:
            known = ", ".join(info.flag for info in infos.values()) or "none"
            raise UsageError(f"{flag_of(name)} is not an option of {owner}; its options are: {known}")
    return options_type(**{name: infos[name].checked(value) for name, value in values.items()})


def changed_options(options: Any) -> list[str]:
    """`name=value` for each option that is off its default and may be written into an image."""
    return [
        f"{info.name}={value}"
        for info in describe_options(type(options))
        if (value := getattr(options, info.name)) != info.default and info.type is not Path and not info.private
    ]

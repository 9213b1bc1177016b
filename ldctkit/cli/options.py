"""Decorators that hand a command a whole group of options as one argument."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

import typer

from ldctkit.cli.console import flag_of, spell_all_flags
from ldctkit.core.options import OptionInfo, describe_options
from ldctkit.methods.protocol import MethodSpec
from ldctkit.methods.registry import available_methods

Command = Callable[..., None]


def with_method_options(name: str, options_of: Callable[[MethodSpec], type]) -> Callable[[Command], Command]:
    """Give a command every method's own options. Its parameter `name` receives a dict of those that were given.

    `build_options` then refuses any that the chosen method lacks. Apply this last, above other decorators.
    """

    def decorate(command: Command) -> Command:
        taken = {*inspect.signature(command).parameters, "help", "json"} - {name}
        owners: dict[str, dict[str, OptionInfo]] = {}
        for spec in available_methods():
            for info in describe_options(options_of(spec)):
                if info.name not in taken:
                    owners.setdefault(info.name, {})[spec.name] = info

        return _with_infos(name, owners)(command)

    return decorate


def with_options(
    name: str,
    options_type: type,
    *,
    only: Collection[str] | None = None,
    without: Collection[str] = (),
    topic: str | None = None,
) -> Callable[[Command], Command]:
    """Give a command the options of a dataclass. Its parameter `name` receives a dict of those that were given.

    `topic` is the panel of `--help` for those that name none.
    """
    infos = {}
    for info in describe_options(options_type):
        if info.help and info.name not in without:
            infos[info.name] = {"": replace(info, topic=info.topic or topic)}
    return _with_infos(name, infos if only is None else {option: infos[option] for option in only})


def _with_infos(name: str, owners: Mapping[str, Mapping[str, OptionInfo]]) -> Callable[[Command], Command]:
    """Typer reads a command's signature, so the options take the place of the parameter `name` there."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**values: Any) -> None:
            group = {option: values.pop(option) for option in owners}
            given = {option: _typed(value, owners[option]) for option, value in group.items() if value is not None}
            command(**values, **{name: given})

        parameters = []
        for parameter in inspect.signature(command).parameters.values():
            if parameter.name == name:
                parameters += [_parameter(option, infos) for option, infos in owners.items()]
            else:
                parameters.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


def describe_option(info: OptionInfo) -> str:
    """Its help, with its choices or limits and its default."""
    notes = [*([" or ".join(info.choices)] if info.choices else []), *info.limits()]
    has_default = info.default not in (None, (), "") and info.default is not False
    if has_default and not info.private and "default" not in info.help:
        notes.append(f"default: {info.default}")
    return spell_all_flags(info.help) + (f" [{'; '.join(notes)}]" if notes else "")


def _parameter(name: str, infos: Mapping[str, OptionInfo]) -> inspect.Parameter:
    first = next(iter(infos.values()))
    kind: Any = first.type if all(info.type is first.type for info in infos.values()) else str
    methods_by_text: dict[str, list[str]] = {}
    for method, info in infos.items():
        methods_by_text.setdefault(describe_option(info), []).append(method)
    texts = [f"({', '.join(methods)}) {text}" for text, methods in methods_by_text.items()]
    text = " ".join(texts) if len(texts) > 1 else describe_option(first)
    panel = f"Options of {', '.join(infos)}" if any(infos) else first.topic
    can_be_negated = kind is bool and (first.default is not False or any(infos))
    flags = [f"{flag_of(name)}/{flag_of('no_' + name)}" if can_be_negated else flag_of(name), first.short]
    if first.count:
        kind = list[kind] if first.count == "any" else tuple[(kind,) * first.count]  # type: ignore[misc]
    option = typer.Option(
        *filter(None, flags), help=text, metavar=first.metavar, show_default=False, rich_help_panel=panel
    )
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _typed(value: Any, infos: Mapping[str, OptionInfo]) -> Any:
    """Methods may give one name different types. Then it is parsed as text, and becomes a number here if it can."""
    for kind in (int, float):
        if isinstance(value, str) and any(info.type is kind for info in infos.values()):
            with suppress(ValueError):
                return kind(value)
    return value

"""What the parser would get wrong in any command: an option that is given twice, or without its optional value."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import typer

from ldctkit.core.errors import UsageError


def with_optional_values(arguments: Sequence[str]) -> list[str]:
    """`evaluate --probe` needs no method, and Typer has no option whose value may be left out."""
    completed = list(arguments)
    if completed[:1] == ["evaluate"] and "--probe" in completed:
        from ldctkit.evaluation.options import RECORDED
        from ldctkit.methods.registry import installed_methods

        for place, (word, following) in enumerate(zip(arguments, [*arguments[1:], "-"], strict=True)):
            is_value = following in installed_methods() or not (following.startswith("-") or Path(following).exists())
            if word == "--probe" and not is_value:
                completed[place] = f"--probe={RECORDED}"
    return completed


def refuse_repeats(command: Any, arguments: Sequence[str]) -> None:
    """Typer keeps the last of two different values, and drops the other without a word."""
    while isinstance(command, typer.core.TyperGroup) and arguments and arguments[0] in command.commands:
        command, arguments = command.commands[arguments[0]], arguments[1:]
    if isinstance(command, typer.core.TyperGroup):
        return
    collecting = copy.copy(command)
    collecting.params = [copy.copy(parameter) for parameter in command.params]
    single = [each for each in collecting.params if isinstance(each, typer.core.TyperOption) and not each.multiple]
    for option in single:
        option.multiple = True
    context = typer.Context(collecting, ignore_unknown_options=True)  # those, and -h, are for the real parser
    values = collecting.make_parser(context).parse_args(list(arguments))[0]
    for option in single:
        if len(set(values.get(option.name, ()))) > 1:
            if option.secondary_opts:
                raise UsageError(f"{option.opts[0]} and {option.secondary_opts[0]} exclude each other; give one")
            raise UsageError(f"{option.opts[0]} was given twice, and takes one value; run the command once for each")

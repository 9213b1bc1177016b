from dataclasses import dataclass

import pytest
import typer
from typer.testing import CliRunner

from ldctkit.batch.options import BatchOptions
from ldctkit.cli.console import spell_flags
from ldctkit.cli.options import with_options
from ldctkit.core.errors import UsageError
from ldctkit.core.options import option


@pytest.mark.parametrize(
    ("message", "spelled"),
    [
        ("add `overwrite` to replace it", "add --overwrite to replace it"),
        ("fewer than 3 slices (`min_slices`)", "fewer than 3 slices (--min-slices)"),
        ("try `device='cpu'`, or `shuffle=False`", "try --device cpu, or --no-shuffle"),
        ("give `window=(-160, 240)`.", "give --window -160 240."),
        ("try `description='late phase'`", "try --description 'late phase'"),
    ],
)
def test_settings_are_spelled_as_flags(message, spelled):
    assert spell_flags(message) == spelled


@pytest.mark.parametrize("text", ["/scans/the `old` copy/1.dcm", "/scans/`seed`/1.dcm", "no method '`again`'"])
def test_backticks_in_a_users_text_stay(text):
    assert spell_flags(f"{text}; add `overwrite`") == f"{text}; add --overwrite"


def test_tuples_become_flags_with_several_values_or_repeats():
    @dataclass(frozen=True)
    class Options:
        pair: tuple[float, float] | None = option(None, "Two numbers.")
        names: tuple[str, ...] = option((), "Any number.", short="-n")
        switch: bool = option(False, "Off unless given.")

    app, seen = typer.Typer(), []

    @app.command()
    @with_options("given", Options)
    def command(given):
        seen.append(given)

    for arguments in ("", "--pair 1 -1024 -n a --names b --switch"):
        CliRunner().invoke(app, arguments)
    assert seen == [{}, {"pair": (1.0, -1024.0), "names": ["a", "b"], "switch": True}]


def test_batch_options_check_themselves():
    assert BatchOptions(series="1.2").series == BatchOptions(series=["1.2"]).series == ("1.2",)
    for wrong in ({"jobs": -1}, {"min_slices": 0}, {"overwrite": "no"}, {"series": [1]}):
        with pytest.raises(UsageError, match=f"`{next(iter(wrong))}`"):
            BatchOptions(**wrong)

"""Print to the terminal. Results go to stdout, all else to stderr, and users' text stays text."""

import json
import re
import sys

from rich.console import Console, RenderableType
from rich.text import Text

from ldctkit.cli.app import setting_names

# The layers below name settings as Python does: `dry_run`, `device='cpu'`, `rescale=(1, 0)`, `shuffle=False`.
_SETTING = re.compile(r"(?<![^\s(])`([a-z][a-z0-9_]*)(?:=([^`]+))?`(?![^\s.,;:)])")


def plain(text: object) -> str:
    """Control codes, line breaks and undecodable bytes from a header or a file name become visible escapes."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text))


def flag_of(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def spell_flags(message: str) -> str:
    """Spell the settings in a message as flags. Backticks around anything else come from a user's text, and stay."""
    return _SETTING.sub(lambda match: _spelled(match) if match[1] in setting_names() else match[0], message)


def spell_all_flags(text: str) -> str:
    """For `--help`, which holds no text of a user's."""
    return _SETTING.sub(_spelled, text)


def _spelled(match: re.Match[str]) -> str:
    name, value = match.groups()
    if value in (None, "True", "False"):
        return flag_of(f"no_{name}" if value == "False" else name)
    words = re.findall(r"'[^']*'|[^\s(),']+", value)
    return " ".join([flag_of(name), *(word if " " in word else word.strip("'") for word in words)])


def console(*, stderr: bool = False) -> Console:
    """Reads no markup in strings: style with `rich.text.Text`."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def show(*renderables: RenderableType) -> None:
    """Print results. Lines are never broken, so that paths and UIDs can be copied and searched for."""
    for renderable in renderables:
        console().print(renderable, soft_wrap=isinstance(renderable, str | Text))


def warn(message: object, label: str = "warning") -> None:
    style = "yellow" if label == "warning" else "bold red"
    console(stderr=True).print(Text.assemble((f"{label}: ", style), plain(spell_flags(str(message)))), soft_wrap=True)


def show_json(value: object) -> None:
    """One line of strict JSON, in which NaN and infinity are null."""
    loose = json.dumps(value, default=lambda other: other.tolist() if hasattr(other, "tolist") else str(other))
    sys.stdout.write(json.dumps(json.loads(loose, parse_constant=lambda name: None)) + "\n")
    sys.stdout.flush()


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 or noun == 'series' else 's'}"

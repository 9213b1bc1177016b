"""Find the command, run it, and turn whatever happens into an exit code and at most one line."""

import gc
import io
import logging
import os
import pkgutil
import signal
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, NoReturn

import typer

from ldctkit.cli.arguments import refuse_repeats, with_optional_values
from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.version import __version__

COMMANDS = (
    "denoise",
    "inspect",
    "view",
    "reader-study",
    "simulate",
    "evaluate",
    "dose-study",
    "train",
    "tune",
    "fit-niqe",
    "methods",
    "demo",
)
"""Each is the function, or the group of commands, of that name in the module of that name."""


def main() -> NoReturn:
    gc.set_threshold(100_000)  # importing makes objects by the hundred thousand, and no garbage
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that staging is removed
    warnings.filterwarnings("ignore", module="pydicom")  # it remarks on every odd value in a real export
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # or NumPy's idle threads spin for 0.1 s after each call
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it cannot encode Ł or ∞; stderr does this
        sys.stdout.reconfigure(errors="backslashreplace")
    if os.environ.get("LDCTKIT_DEBUG"):
        logging.basicConfig()
        logging.getLogger("ldctkit").setLevel(logging.DEBUG)
    code = run(sys.argv[1:])
    gc.freeze()  # spares a last collection, which takes longer than some commands
    sys.exit(code)


def run(arguments: Sequence[str]) -> int:
    """Run a command line in this process, and return its exit code."""
    try:
        command, arguments = typer.main.get_command(_app(arguments)), with_optional_values(arguments)
        refuse_repeats(command, arguments)
        return command(arguments or ["--help"], prog_name="ldctkit", standalone_mode=False) or 0
    except KeyboardInterrupt:
        return 130
    except typer.TyperException as error:
        name = f"ldctkit {arguments[0]}" if arguments[0] in COMMANDS else "ldctkit"
        return _fail(f"{error.format_message()} See `{name} --help`.", error.exit_code)
    except LdctkitError as error:
        return _fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)


@cache
def setting_names() -> set[str]:
    """The options of all commands, spelled as Python keywords."""
    names, commands = set(), [typer.main.get_command(_app(()))]
    for command in commands:
        names |= {flag[2:].replace("-", "_") for parameter in command.params for flag in parameter.opts}
        if isinstance(command, typer.core.TyperGroup):
            commands += command.commands.values()
    return names


def _app(arguments: Sequence[str]) -> typer.Typer:
    """Imports only the command that is asked for."""
    app = typer.Typer(pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]})
    app.callback()(_ldctkit)
    asked = [name for name in COMMANDS if name in arguments[:1]]
    for name in asked or (() if "--version" in arguments[:1] else COMMANDS):
        function = name.replace("-", "_")
        command = pkgutil.resolve_name(f"ldctkit.cli.{function}:{function}")
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
            for subcommand in command.registered_commands:
                subcommand.cls = _Command
        else:
            app.command(name, cls=_Command)(command)
    return app


class _Command(typer.core.TyperCommand):
    def format_help(self, *arguments: Any, **more: Any) -> None:
        """Rich would take the brackets in an option's help for markup, and drop them."""
        from rich.markup import escape

        for parameter in self.params:
            if isinstance(parameter, typer.core.TyperOption) and parameter.help:
                parameter.help = escape(parameter.help)
        super().format_help(*arguments, **more)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ldctkit {__version__}")
        raise typer.Exit


def _ldctkit(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Denoise low-dose CT, DICOM in to DICOM out. Research software, not a medical device."""


def _fail(message: str, code: int) -> int:
    from ldctkit.cli.console import warn

    logging.getLogger(__name__).debug("the command failed", exc_info=True)
    warn(message, label="error")
    return code

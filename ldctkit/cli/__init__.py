"""The command line: one file a command, which parses, calls and prints."""

from ldctkit.cli.app import main, run

__all__ = ["main", "run"]

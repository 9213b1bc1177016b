"""The command line: one file a command, which parses, calls and prints."""

import signal
import sys
import threading
from collections.abc import Sequence
from types import FrameType

_IMPORT_PATIENCE_S = 0.05


def main() -> None:
    """Nothing heavy is imported before Ctrl-C is taken care of."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt_between_imports)
    try:
        from ldctkit.cli import app

        app.main()
    except KeyboardInterrupt:
        sys.exit(130)


def run(arguments: Sequence[str]) -> int:
    """Run a command line in this process, and return its exit code."""
    from ldctkit.cli import app

    return app.run(arguments)


def _interrupt_between_imports(number: int, frame: FrameType | None) -> None:
    """An interrupt within an import is swallowed, turned into another error, or aborts an extension. So it waits."""
    while frame and frame.f_code.co_filename != "<frozen importlib._bootstrap>":
        frame = frame.f_back
    if not frame:
        raise KeyboardInterrupt
    again = threading.Timer(_IMPORT_PATIENCE_S, _signal_main_thread, [number])
    again.daemon = True
    again.start()


def _signal_main_thread(number: int) -> None:
    """A signal to any other thread would not wake the main one from a wait."""
    if sys.platform == "win32":
        signal.raise_signal(number)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, number)

"""The command line: one file a command, which parses, calls and prints."""

import atexit
import signal
import sys
import threading
import time
from collections.abc import Sequence
from types import FrameType

_IMPORT_PATIENCE_S = 0.05
_interrupt_waits = threading.Event()


def main() -> None:
    """Nothing heavy is imported before Ctrl-C is taken care of."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt_between_imports)
    try:
        from ldctkit.cli import app

        app.main()
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        # The last exit handler runs first, so the others tidy up undisturbed.
        atexit.register(signal.signal, signal.SIGINT, signal.SIG_IGN)


def run(arguments: Sequence[str]) -> int:
    """Run a command line in this process, and return its exit code."""
    from ldctkit.cli import app

    return app.run(arguments)


def _interrupt_between_imports(number: int, frame: FrameType | None) -> None:
    """An interrupt within an import is swallowed, turned into another error, or aborts an extension. So it waits."""
    while frame and frame.f_code.co_filename != "<frozen importlib._bootstrap>":
        frame = frame.f_back
    if not frame:
        _interrupt_waits.clear()
        raise KeyboardInterrupt
    if not _interrupt_waits.is_set():
        _interrupt_waits.set()
        threading.Thread(target=_repeat_until_heard, args=[number], daemon=True).start()


def _repeat_until_heard(number: int) -> None:
    """A signal that lands just as the main thread begins a wait does not end that wait."""
    time.sleep(_IMPORT_PATIENCE_S)
    while _interrupt_waits.is_set():
        _signal_main_thread(number)
        time.sleep(_IMPORT_PATIENCE_S)


def _signal_main_thread(number: int) -> None:
    """A signal to any other thread would not wake the main one from a wait."""
    if sys.platform == "win32":
        signal.raise_signal(number)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, number)

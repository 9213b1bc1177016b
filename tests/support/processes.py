"""Wait for what other processes do, without guessing how long it takes."""

import time
from contextlib import contextmanager, suppress

import psutil

PATIENCE_S = 180


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


@contextmanager
def running(process):
    """Ends a `Popen` and its descendants, however the test ends."""
    with process:
        try:
            yield process
        finally:
            if process.poll() is None:
                for child in psutil.Process(process.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
                process.kill()


def events(log, kind):
    """What the toy method wrote to its `log`: the process, its threads and its device."""
    lines = log.read_text().splitlines() if log.exists() else []
    return [line.split()[1:] for line in lines if line.startswith(kind)]

"""What runs the tasks of a batch: this process, or worker processes on this machine."""

import ctypes
import gc
import multiprocessing
import os
import platform
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import TypeVar

from ldctkit.core.progress import Progress
from ldctkit.core.threads import usable_cores

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")
_MALLOC_OPTIONS = {-1: 256 << 20, -2: 64 << 20, -3: 32 << 20}  # M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD

T = TypeVar("T")
R = TypeVar("R")

TaskProgress = Callable[[int, str, int, int], None]
"""A `Progress` with the task's number in front."""


@dataclass(frozen=True)
class Worker:
    """What a task knows of the place where it runs."""

    progress: Progress
    gpu: int | None = None
    """The CUDA device that is this worker's own, where there are several."""


@dataclass(frozen=True)
class WorkerLost:
    """Stands in for the result of a task whose process died."""

    reason: str


class Executor:
    """Runs tasks one after another in this process. Subclasses run them elsewhere."""

    def run(
        self, function: Callable[[T, Worker], R], tasks: Sequence[T], progress: TaskProgress
    ) -> Iterator[tuple[int, R | WorkerLost]]:
        """Each task's number and result, as they finish. What `function` raises is raised here."""
        for number, task in enumerate(tasks):
            yield number, function(task, Worker(partial(progress, number)))

    def close(self) -> None:
        """Stop whatever still runs."""


class LocalWorkers(Executor):
    """A worker that dies takes only its task with it. In the standard library's pools, one death breaks all tasks."""

    def __init__(self, count: int = 1, gpus: Sequence[int] = ()) -> None:
        """`gpus` are the numbers of the CUDA devices that can be used."""
        self._threads = max(1, usable_cores() // count) if count > 1 else None
        self._gpus = gpus
        self._slots: list[_Process | None] = [None] * count

    def run(
        self, function: Callable[[T, Worker], R], tasks: Sequence[T], progress: TaskProgress
    ) -> Iterator[tuple[int, R | WorkerLost]]:
        waiting = deque(range(len(tasks)))
        running: dict[int, int] = {}  # task numbers by slot
        while waiting or running:
            free = [slot for slot in range(len(self._slots)) if slot not in running][: len(waiting)]
            for slot, process in [(slot, self._living(slot)) for slot in free]:
                running[slot] = waiting.popleft()
                with suppress(OSError):  # its death shows below
                    process.connection.send((function, tasks[running[slot]]))
            processes = {slot: busy for slot in running if (busy := self._slots[slot])}
            ready = wait([process.connection for process in processes.values()])
            for slot, process in processes.items():
                if process.connection not in ready:
                    continue
                try:
                    kind, value = process.connection.recv()
                except (EOFError, OSError):
                    kind, value = "result", WorkerLost(process.cause_of_death())
                if kind == "progress":
                    progress(running[slot], *value)
                elif kind == "error":
                    raise value
                else:
                    yield running.pop(slot), value

    def close(self) -> None:
        """Workers hold nothing that needs saving, and unloading torch in good order takes a third of a second."""
        for process in filter(None, self._slots):
            process.kill()
        self._slots = [None] * len(self._slots)

    def _living(self, slot: int) -> "_Process":
        process = self._slots[slot]
        if process is None or not process.is_alive():
            gpu = self._gpus[slot % len(self._gpus)] if len(self._gpus) > 1 else None
            process = self._slots[slot] = _Process(self._threads, gpu)
        return process


class _Process:
    def __init__(self, threads: int | None, gpu: int | None) -> None:
        # Forking spares importing everything again, but is safe only while there are no threads and no torch.
        can_fork = sys.platform == "linux" and threading.active_count() == 1 and not {"torch", "numba"} & {*sys.modules}
        context = multiprocessing.get_context("fork" if can_fork else "spawn")
        self.connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, threads, gpu))  # type: ignore[attr-defined]
        self._process.start()
        theirs.close()

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def kill(self) -> None:
        self._process.kill()
        self._process.join()

    def cause_of_death(self) -> str:
        self._process.join(1)
        self.kill()
        code = self._process.exitcode
        if code >= 0:
            return f"its worker process exited with status {code}"
        hint = ", perhaps for want of memory" if sys.platform != "win32" and -code == signal.SIGKILL else ""
        return f"its worker process died ({signal.strsignal(-code)}{hint})"


def _serve(connection: Connection, threads: int | None, gpu: int | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    os.dup2(2, 1)  # whatever a library prints must not land among the results
    warnings.filterwarnings("ignore", module="pydicom")
    gc.set_threshold(100_000)  # importing torch and numba makes a million objects, and no garbage
    _keep_freed_memory()
    if threads:
        _limit_threads(threads)
    sending = threading.Lock()

    def send(kind: str, value: object) -> None:
        with sending:
            connection.send((kind, value))

    worker = Worker(lambda *step: send("progress", step), gpu)
    with suppress(EOFError, OSError):
        while True:
            function, task = connection.recv()
            try:
                send("result", function(task, worker))
            except Exception as error:
                send("error", error)


def _keep_freed_memory() -> None:
    """By default glibc returns each slice's arrays to the system, and every page must be faulted in again."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, size)


def _limit_threads(threads: int) -> None:
    from threadpoolctl import threadpool_limits

    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))  # for libraries that are yet to load
    threadpool_limits(threads)  # and for NumPy's, which has


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)

"""Run tasks on a Dask distributed cluster. Tasks carry paths on shared storage, never pixels."""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ldctkit.batch.workers import Executor, R, T, TaskProgress, Worker, WorkerLost
from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.progress import silent
from ldctkit.io.series import one_line
from ldctkit.version import __version__

_ONE_AT_A_TIME = threading.Lock()  # a task uses all the cores of its worker, and shares its loaded model


class DaskCluster(Executor):
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise UsageError("`scheduler` needs Dask: pip install 'dask[distributed]'") from error
        if not address.strip():  # Dask would start a cluster of its own
            raise UsageError("`scheduler` needs an address, such as tcp://HOST:8786")
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self._address = address
        try:
            self._client = distributed.Client(address, set_as_default=False)
        except ValueError as error:
            raise UsageError(f"`scheduler` needs an address such as tcp://HOST:8786, not {address!r}") from error
        except OSError as error:
            raise LdctkitError(f"no Dask scheduler answers at {address}: {one_line(error)}") from error

    def run(
        self, function: Callable[[T, Worker], R], tasks: Sequence[T], progress: TaskProgress
    ) -> Iterator[tuple[int, R | WorkerLost]]:
        """Dask gives the task of a worker that died to another, until it has killed too many."""
        if tasks and not self._client.nthreads():
            progress(0, "waiting for a worker", 0, 1)
        lost = {}
        for number, result in self._run_together(function, dict(enumerate(tasks))):
            if isinstance(result, WorkerLost):
                lost[number] = result
            else:
                yield number, result
        if len(lost) == 1:
            yield from lost.items()
            return
        for number in lost:  # Dask also blames the tasks that only queued behind the guilty one
            yield from self._run_together(function, {number: tasks[number]})

    def _run_together(
        self, function: Callable[[T, Worker], R], tasks: dict[int, T]
    ) -> Iterator[tuple[int, R | WorkerLost]]:
        from distributed import KilledWorker, as_completed

        numbers = {
            self._client.submit(_call, function, _Opaque(task), __version__, pure=False): number
            for number, task in tasks.items()
        }
        for future in as_completed(numbers, loop=self._client.loop):
            try:
                result = future.result()
            except KilledWorker:
                result = WorkerLost("it killed each cluster worker that tried it")
            except LdctkitError:
                raise
            except Exception as error:
                raise LdctkitError(f"the cluster at {self._address} failed: {one_line(error)}") from error
            yield numbers[future], result

    def close(self) -> None:
        self._client.close()


class _Opaque:
    """Keeps Dask from searching a task's thousands of headers for futures, and from rebuilding its dataclasses."""

    def __init__(self, task: Any) -> None:
        self.task = task


def _call(function: Callable[[Any, Worker], R], wrapped: _Opaque, version: str) -> R:
    if version != __version__:
        raise LdctkitError(f"a cluster worker has ldctkit {__version__} and this machine has {version}; align them")
    warnings.filterwarnings("ignore", module="pydicom")
    with _ONE_AT_A_TIME:
        return function(wrapped.task, Worker(silent))

"""Run an operation over everything in IN."""

import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass

from ldctkit.batch.executor import Executor, Worker, WorkerLost
from ldctkit.batch.options import BatchOptions
from ldctkit.batch.plan import plan
from ldctkit.batch.results import SeriesResult
from ldctkit.batch.selection import select
from ldctkit.batch.task import SeriesTask, run_task
from ldctkit.batch.workers import LocalWorkers
from ldctkit.core.errors import LdctkitError
from ldctkit.core.transform import Description, Transform
from ldctkit.io.destination import Destination
from ldctkit.io.export import read_export
from ldctkit.io.staging import publishing_turn, sweep

_ANY_GPU = ("auto", "cuda")


class BatchObserver:
    """Hears how a batch is going. This one ignores it."""

    def preparing(self, phase: str, done: int, total: int) -> None:
        """Before any series is started."""

    def starting(self, series: Sequence[SeriesResult]) -> None:
        """The series that will be worked on, numbered from 0 in the calls below."""

    def advanced(self, number: int, phase: str, done: int, total: int) -> None: ...

    def finished(self, number: int) -> None: ...


def run_batch(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    operation: Transform,
    options: BatchOptions | None = None,
    observer: BatchObserver | None = None,
) -> Generator[SeriesResult, None, None]:
    """A result for each series, as it comes. Raises, before any work, if the request cannot be met."""
    options, observer = options or BatchOptions(), observer or BatchObserver()
    export = read_export(source, observer.preparing)
    destination = Destination.choose(export, out)
    chosen, skipped, failed = select(export, operation.kind, options)
    root = export.root if export.is_tree else export.root.parent
    results = [SeriesResult.of_left_out("skipped", files, root) for files in skipped]
    results += [SeriesResult.of_left_out("failed", files, root) for files in failed]
    planned = plan(chosen, operation, root, destination, options, export.is_tree)

    with ExitStack() as cleanup:
        if not options.dry_run:
            sweep(destination.folder)
            cleanup.callback(sweep, destination.folder)
        executor = cleanup.enter_context(closing(_first_executor(options)))
        # Looking at the request loads torch. A lone new series does that itself, while it is being read.
        may_spread = isinstance(executor, LocalWorkers) and len(planned) > 1 and options.jobs != 1
        needs_look = (may_spread and operation.device in _ANY_GPU) or any(item.occupants for item in planned)
        look = _look_from(executor, operation, observer) if needs_look else _Look(Description("", {}), 0)
        tasks = []
        for number, item in enumerate(planned):
            observer.preparing("checking OUT", number, len(planned))
            if item.occupants and (result := item.settle(look.settings)):
                results.append(result)
            else:
                tasks.append(item.task)
        yield from results
        if options.dry_run:
            yield from (task.result("planned") for task in tasks)
            return
        if isinstance(executor, LocalWorkers) and (jobs := min(options.jobs or look.gpus, len(tasks))) > 1:
            executor.close()
            executor = cleanup.enter_context(closing(LocalWorkers(jobs, look.gpus)))
        try:
            yield from _run_tasks(tasks, executor, observer)
        except BaseException:
            if destination.folder.is_dir():
                with suppress(OSError), publishing_turn(destination.folder):  # so that none is stopped half published
                    executor.close()
            raise


def _run_tasks(tasks: list[SeriesTask], executor: Executor, observer: BatchObserver) -> Iterator[SeriesResult]:
    observer.starting([task.result("planned") for task in tasks])
    for number, result in executor.run(run_task, tasks, observer.advanced):
        observer.finished(number)
        yield tasks[number].result("failed", reason=result.reason) if isinstance(result, WorkerLost) else result


def _first_executor(options: BatchOptions) -> Executor:
    if options.scheduler is not None:
        from ldctkit.batch.cluster import DaskCluster

        return DaskCluster(options.scheduler)
    return Executor() if options.jobs == 0 else LocalWorkers()


@dataclass(frozen=True)
class _Look:
    """What only a worker can tell, as it has the devices."""

    settings: Description
    gpus: int


def _look_from(executor: Executor, operation: Transform, observer: BatchObserver) -> _Look:
    ((_, look),) = executor.run(_look, [operation], lambda number, *step: observer.preparing(*step))
    if isinstance(look, WorkerLost):
        raise LdctkitError(f"the method could not be loaded: {look.reason}")
    return look


def _look(operation: Transform, worker: Worker) -> _Look:
    from ldctkit.methods.devices import available_devices

    settings = operation.describe()
    devices = available_devices() if operation.device in _ANY_GPU else []
    return _Look(settings, sum(device.startswith("cuda") for device in devices))

"""Run a transform over everything in IN."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing, suppress

from ldctkit.batch.options import BatchOptions
from ldctkit.batch.plan import PathLike, plan_batch
from ldctkit.batch.results import BatchObserver, SeriesResult
from ldctkit.batch.task import run_task
from ldctkit.batch.workers import Executor, LocalWorkers, Worker, WorkerLost
from ldctkit.core.errors import LdctkitError
from ldctkit.core.transform import Description, Transform
from ldctkit.io.staging import publishing_turn, sweep

_ANY_GPU = ("auto", "cuda")


def run_batch(
    source: PathLike,
    out: PathLike,
    transform: Transform,
    options: BatchOptions | None = None,
    observer: BatchObserver | None = None,
) -> Generator[SeriesResult, None, None]:
    """A result for each series, as it comes. Raises, before any work, if the request cannot be met."""
    options, observer = options or BatchOptions(), observer or BatchObserver()
    destination, planned, results = plan_batch(source, out, transform, options, observer.preparing)
    with ExitStack() as cleanup:
        for folder in () if options.dry_run else filter(None, (destination.folder, options.maps)):
            sweep(folder)
            cleanup.callback(sweep, folder)
        executor = cleanup.enter_context(closing(_first_executor(options)))
        # Only a worker knows the devices, and asking it loads torch. A lone new series does that while it is read.
        may_spread = isinstance(executor, LocalWorkers) and len(planned) > 1 and options.jobs != 1
        description = Description("", {})
        gpus: Sequence[int] = ()
        if (may_spread and transform.device in _ANY_GPU) or any(task.needs_check for task in planned):
            ((_, answer),) = executor.run(_description_and_gpus, [transform], lambda *step: None)
            if isinstance(answer, WorkerLost):
                raise LdctkitError(f"the method could not be loaded: {answer.reason}")
            description, gpus = answer
        tasks = []
        for number, task in enumerate(planned):
            observer.preparing("checking OUT", number, len(planned))
            if task.needs_check and (result := task.check(description)):
                results.append(result)
            else:
                tasks.append(task)
        yield from results
        if options.dry_run:
            yield from (task.result("planned") for task in tasks)
            return
        if isinstance(executor, LocalWorkers) and (jobs := min(options.jobs or len(gpus), len(tasks))) > 1:
            executor.close()
            executor = cleanup.enter_context(closing(LocalWorkers(jobs, gpus)))
        observer.starting([task.result("planned") for task in tasks])
        try:
            for number, done in executor.run(run_task, tasks, observer.advanced):
                observer.finished(number)
                yield tasks[number].result("failed", reason=done.reason) if isinstance(done, WorkerLost) else done
        except BaseException:
            if destination.folder.is_dir():
                with suppress(OSError), publishing_turn(destination.folder):  # so that none is stopped half published
                    executor.close()
            raise


def _first_executor(options: BatchOptions) -> Executor:
    if options.scheduler is not None:
        from ldctkit.batch.cluster import DaskCluster

        return DaskCluster(options.scheduler)
    return Executor() if options.jobs == 0 else LocalWorkers()


def _description_and_gpus(transform: Transform, worker: Worker) -> tuple[Description, list[int]]:
    from ldctkit.methods.devices import available_devices

    devices = available_devices() if transform.device in _ANY_GPU else []
    return transform.describe(), [int(name.removeprefix("cuda:")) for name in devices if name.startswith("cuda")]

"""One series from IN to OUT: a self-contained task that any process with the same storage can run."""

import logging
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ldctkit.batch.executor import Worker
from ldctkit.batch.results import SeriesResult, StackResult, Status
from ldctkit.batch.transform import transform
from ldctkit.errors import LdctkitError
from ldctkit.io.destination import Destination, Verdict
from ldctkit.io.operation import Operation
from ldctkit.io.provenance import Derivation, Stamp, digest, source_code
from ldctkit.io.series import OpenSeries, Series, WriteOptions, one_line, place
from ldctkit.io.staging import Staging, publishing_turn, staging_for
from ldctkit.progress import Progress

WRITING_PHASE = "slices"


@dataclass(frozen=True)
class SeriesTask:
    series: Series
    operation: Operation
    root: Path
    """IN as the user gave it, for messages."""
    destination: Destination
    writing: WriteOptions
    overwrite: bool
    earlier: tuple[str, ...]
    """Files in OUT that were derived from this source and lie among its new ones, under other names."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.destination.name_of(file) for file in self.series.files)

    def stamp(self, settings: str, content_digest: str) -> Stamp:
        return Stamp.create(self.operation.kind, self.series.source_key, settings, repr(self.writing), content_digest)

    def result(self, status: Status, **more: Any) -> SeriesResult:
        output = None if status == "failed" else place(self.destination.folder, self.names)
        return SeriesResult.of_series(status, self.series, self.root, output=output, **more)


def run_task(task: SeriesTask, worker: Worker) -> SeriesResult:
    """Raises only where the request is at fault, which would fail every other series too."""
    start = time.perf_counter()
    if worker.gpu is not None:
        task = replace(task, operation=replace(task.operation, device=f"cuda:{worker.gpu}"))  # type: ignore[type-var]
    worker.progress("starting", 0, 1)
    with task.series.open() as series:  # reading goes on while the operation loads
        settings = task.operation.settings()
        try:
            with staging_for(task.destination.folder, source_code(task.series.source_key)) as staging:
                result = _process(task, series, settings, staging, worker.progress)
        except Exception as error:
            logging.getLogger(__name__).debug("the series failed", exc_info=True)
            result = task.result("failed", reason=_reason(error, task))
    return replace(result, seconds=time.perf_counter() - start)


def _process(task: SeriesTask, series: OpenSeries, settings: str, staging: Staging, progress: Progress) -> SeriesResult:
    stamp = task.stamp(settings, series.content_digest())

    def judge() -> Verdict:
        occupants = task.destination.occupants(task.names + task.earlier)
        return task.destination.judge(task.series, stamp, occupants, task.overwrite)

    if judge().finished:  # by another run, since the plan was made
        return task.result("kept")
    prepared = [task.operation.prepare(stack, progress) for stack in series.stacks]
    records = [operation.record for operation in prepared]
    decided = digest(stamp.request, *(part for record in records for part in (record.text, record.digest)))
    derivation = Derivation(stamp, task.operation.label, settings, tuple(record.text for record in records), decided)

    stacks, done, total = [], 0, task.series.slice_count
    with series.writer(
        derivation, task.writing, lambda file: staging.path_for(task.destination.name_of(file))
    ) as store:
        progress(WRITING_PHASE, done, total)
        for number, (stack, operation, record) in enumerate(zip(series.stacks, prepared, records, strict=True)):
            for chunk, hu in transform(stack, operation):
                store(number, chunk, hu)
                done += len(chunk.indices)
                progress(WRITING_PHASE, done, total)
            stacks.append(StackResult(len(stack), record.text, dict(record.details), dict(operation.finish())))
    with publishing_turn(task.destination.folder):
        verdict = judge()
        if not verdict.finished:
            staging.publish(replaced=verdict.to_remove)
    return task.result("done", stacks=tuple(stacks))


def _reason(error: Exception, task: SeriesTask) -> str:
    if isinstance(error, OSError):  # errors in reading name their file, and arrive as LdctkitError
        return f"cannot write to {task.destination.folder}: {one_line(error)}"
    return one_line(error) if isinstance(error, LdctkitError) else f"{type(error).__name__}: {one_line(error)}"

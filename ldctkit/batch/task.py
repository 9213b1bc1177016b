"""One series from IN to OUT: a self-contained task that any process with the same storage can run."""

import logging
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ldctkit.batch.executor import Worker
from ldctkit.batch.results import SeriesResult, StackResult, Status
from ldctkit.core.errors import LdctkitError
from ldctkit.core.progress import Progress
from ldctkit.core.provenance import Derivation, Stamp, digest, source_hash
from ldctkit.core.transform import Description, Transform
from ldctkit.core.transformed import TransformedStack
from ldctkit.io.destination import Destination, Verdict
from ldctkit.io.series import OpenSeries, Series, WriteOptions, one_line, place
from ldctkit.io.staging import Staging, publishing_turn, staging_for

WRITING_PHASE = "slices"


@dataclass(frozen=True)
class SeriesTask:
    series: Series
    operation: Transform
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

    def stamp(self, description: Description, content_digest: str) -> Stamp:
        return Stamp.create(
            self.operation.kind, self.series.source_key, str(description), repr(self.writing), content_digest
        )

    def result(self, status: Status, **more: Any) -> SeriesResult:
        output = None if status == "failed" else place(self.destination.folder, self.names)
        return SeriesResult.of_series(status, self.series, self.root, output=output, **more)


def run_task(task: SeriesTask, worker: Worker) -> SeriesResult:
    """Raises only where the request is at fault, which would fail every other series too."""
    start = time.perf_counter()
    if worker.gpu is not None:
        task = replace(task, operation=task.operation.on_device(f"cuda:{worker.gpu}"))
    worker.progress("starting", 0, 1)
    with task.series.open() as series:  # reading goes on while the operation loads
        description = task.operation.describe()
        try:
            with staging_for(task.destination.folder, source_hash(task.series.source_key)) as staging:
                result = _process(task, series, description, staging, worker.progress)
        except Exception as error:
            logging.getLogger(__name__).debug("the series failed", exc_info=True)
            result = task.result("failed", reason=_reason(error, task))
    return replace(result, seconds=time.perf_counter() - start)


def _process(
    task: SeriesTask, series: OpenSeries, description: Description, staging: Staging, progress: Progress
) -> SeriesResult:
    stamp = task.stamp(description, series.content_digest())

    def judge() -> Verdict:
        occupants = task.destination.occupants(task.names + task.earlier)
        return task.destination.judge(task.series, stamp, occupants, task.overwrite)

    if judge().finished:  # by another run, since the plan was made
        return task.result("kept")
    prepared = [task.operation.prepare(stack, progress) for stack in series.stacks]
    records = [operation.record for operation in prepared]
    decided = digest(stamp.request, *(part for record in records for part in (record.text, record.digest)))
    derivation = Derivation(
        stamp, description.label, str(description), tuple(record.text for record in records), decided
    )

    stacks, done, total = [], 0, task.series.slice_count
    with series.writer(
        derivation, task.writing, lambda file: staging.path_for(task.destination.name_of(file))
    ) as store:
        progress(WRITING_PHASE, done, total)
        for number, (stack, operation, record) in enumerate(zip(series.stacks, prepared, records, strict=True)):
            measured: dict[str, list[float]] = {}
            for chunk, output in TransformedStack(stack, operation).outputs():
                store(number, chunk, output.hu)
                for name, values in output.measurements.items():
                    measured.setdefault(name, []).extend(values[np.isfinite(values)].tolist())
                done += len(chunk.indices)
                progress(WRITING_PHASE, done, total)
            medians = {name: round(float(np.median(values)), 2) for name, values in measured.items() if values}
            stacks.append(StackResult(len(stack), record.text, dict(record.details), medians))
    with publishing_turn(task.destination.folder):
        verdict = judge()
        if not verdict.finished:
            staging.publish(replaced=verdict.to_remove)
    return task.result("done", stacks=tuple(stacks))


def _reason(error: Exception, task: SeriesTask) -> str:
    if isinstance(error, OSError):  # errors in reading name their file, and arrive as LdctkitError
        return f"cannot write to {task.destination.folder}: {one_line(error)}"
    return one_line(error) if isinstance(error, LdctkitError) else f"{type(error).__name__}: {one_line(error)}"

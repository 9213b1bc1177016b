"""One series from IN to OUT: a self-contained task that any process with the same storage can run."""

import filecmp
import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ldctkit.batch.maps import MapsWriter, SeriesMaps
from ldctkit.batch.options import BatchOptions
from ldctkit.batch.results import WRITING_PHASE, SeriesResult, SeriesStatus, StackResult
from ldctkit.batch.workers import Worker
from ldctkit.core.errors import LdctkitError
from ldctkit.core.progress import Progress
from ldctkit.core.provenance import UNCHANGED, Provenance, Stamp, source_hash
from ldctkit.core.transform import Description, Transform
from ldctkit.core.transformed import TransformedStack
from ldctkit.io.destination import Destination, ExistingFile
from ldctkit.io.sampling import gap_notes
from ldctkit.io.series import OpenSeries, Series, WriteOptions, one_line, place
from ldctkit.io.staging import Staging, publishing_turn, staging_for

_NOTHING_HU = 0.1
"""A series in which no pixel changes by more has not been denoised."""


@dataclass(frozen=True)
class SeriesTask:
    series: Series
    transform: Transform
    root: Path
    """IN as the user gave it, for messages."""
    destination: Destination
    names: tuple[str, ...]
    """Of its files in OUT."""
    options: BatchOptions
    existing: dict[str, ExistingFile]
    """What OUT held at the start: under the series' names, and earlier output of its source among those."""
    maps: SeriesMaps | None

    @property
    def writing(self) -> WriteOptions:
        return WriteOptions(self.options.compress, self.options.keep_private, self.destination.suffix)

    @property
    def needs_check(self) -> bool:
        return bool(self.existing or self.maps)

    def check(self, description: Description) -> SeriesResult | None:
        """The result, if there is nothing left to do. Raises `UsageError` if files are in the way."""
        try:
            stamp = self.stamp(description, self.series.content_digest())
        except LdctkitError as error:
            return self.result("failed", reason=str(error))
        return self.result("kept") if self.is_finished(stamp, self.existing) else None

    def is_finished(self, stamp: Stamp, existing: dict[str, ExistingFile]) -> bool:
        has_images = self.destination.is_finished(self.names, stamp, existing, self.options.overwrite)
        has_maps = self.maps is None or self.maps.are_finished(stamp, self.options.overwrite)
        return has_images and has_maps

    def stamp(self, description: Description, content_digest: str) -> Stamp:
        request = str(description), repr(self.writing), content_digest, *self.series.notes  # those say how it was read
        return Stamp.create(self.transform.kind, self.series.source_key, *request)

    def result(self, status: SeriesStatus, notes: Sequence[str] = (), **more: Any) -> SeriesResult:
        gaps = [note for stack in self.series.stacks for note in gap_notes(stack.geometry)]
        if self.transform.kind == "simulate" and (kind := self.series.protocol.reconstruction):
            notes = [*notes, f"the scan has {kind} reconstruction, for which the simulation does not hold well"]
        more["notes"] = (*self.series.notes, *gaps, *notes)
        output = None if status == "failed" else place(self.destination.folder, self.names)
        return SeriesResult.of_series(status, self.series, self.root, output=output, **more)


def run_task(task: SeriesTask, worker: Worker) -> SeriesResult:
    """Raises only where the request is at fault, which would fail every other series too."""
    start = time.perf_counter()
    if worker.gpu is not None:
        task = replace(task, transform=task.transform.on_device(f"cuda:{worker.gpu}"))
    worker.progress("starting", 0, 1)
    with task.series.open() as series:  # reading goes on while the transform loads
        description = task.transform.describe()
        task.transform.load()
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
    stamp, watched = task.stamp(description, series.content_digest()), {*task.names, *task.existing}
    if task.is_finished(stamp, task.destination.existing(sorted(watched))):  # by another run, since the plan
        return task.result("kept")
    transformed = [TransformedStack.of(stack, task.transform, progress) for stack in series.stacks]
    records = [stack.prepared.record for stack in transformed]
    provenance = Provenance.create(stamp, description, records)

    stacks, done, total = [], 0, task.series.slice_count
    paths, has_changed = [staging.path_for(name) for name in task.names], False
    with ExitStack() as cleanup:
        maps = None
        if task.maps:
            maps = MapsWriter(task.maps, stamp, cleanup.enter_context(staging_for(task.maps.root, f"{stamp.source}m")))
        with series.writer(provenance, task.writing, paths) as store:
            progress(WRITING_PHASE, done, total)
            for number, (stack, record) in enumerate(zip(transformed, records, strict=True)):
                measured: dict[str, list[float]] = {}
                for chunk, output in stack.outputs():
                    store(number, chunk, output.hu)
                    has_changed = (
                        has_changed or np.abs(output.hu - chunk.hu)[~chunk.padding].max(initial=0) > _NOTHING_HU
                    )
                    if maps:
                        maps.store(number, chunk, output)
                    for name, values in output.measurements.items():
                        measured.setdefault(name, []).extend(values[np.isfinite(values)].tolist())
                    done += len(chunk.indices)
                    progress(WRITING_PHASE, done, total)
                facts: dict[str, object] = {
                    name: round(float(np.median(values)), 2) for name, values in measured.items() if values
                }
                if maps:
                    progress("compressing maps", 0, 1)
                    facts["maps"] = str(maps.finish(number))
                stacks.append(StackResult(len(stack), record.text, dict(record.details), facts))
        notes = []
        if description.label.startswith("denoised") and not has_changed:
            _write_unchanged(series, replace(provenance, label=UNCHANGED), task.writing, paths)
            notes.append(f"nothing was removed, so the output is a copy, labelled {UNCHANGED}")
        with publishing_turn(task.destination.folder):
            existing = task.destination.existing(sorted(watched))
            kept = task.destination.is_finished(task.names, stamp, existing, task.options.overwrite)
            if not kept:
                staging.publish(replaced=existing)
        if maps:
            if kept and any(filecmp.cmpfiles(staging.folder, staging.out, task.names, shallow=False)[1:]):
                raise LdctkitError("its images in OUT come out otherwise now; for maps, remove them and rerun")
            maps.publish(task.options.overwrite)
    warnings = tuple(maps.warnings) if maps else ()
    return task.result("kept" if kept else "done", notes, stacks=tuple(stacks), warnings=warnings)


def _write_unchanged(series: OpenSeries, provenance: Provenance, writing: WriteOptions, paths: list[Path]) -> None:
    for path in paths:
        path.unlink()
    with series.writer(provenance, writing, paths) as store:
        for number, stack in enumerate(series.stacks):
            for chunk in stack.chunks():
                store(number, chunk, chunk.hu)


def _reason(error: Exception, task: SeriesTask) -> str:
    if isinstance(error, OSError):  # errors in reading name their file, and arrive as LdctkitError
        return f"cannot write to {task.destination.folder}{' or `maps`' if task.maps else ''}: {one_line(error)}"
    return one_line(error) if isinstance(error, LdctkitError) else f"{type(error).__name__}: {one_line(error)}"

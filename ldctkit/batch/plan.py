"""Decide, before any work, which series are finished and whether anything is in the way of the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ldctkit.batch.options import BatchOptions
from ldctkit.batch.results import SeriesResult
from ldctkit.batch.task import SeriesTask
from ldctkit.core.errors import LdctkitError
from ldctkit.core.provenance import source_hash
from ldctkit.core.transform import Description, Transform
from ldctkit.io.destination import Destination, Occupant
from ldctkit.io.series import Series, WriteOptions


@dataclass(frozen=True)
class Planned:
    task: SeriesTask
    occupants: dict[str, Occupant]
    """What OUT holds in the series' place."""

    def settle(self, description: Description) -> SeriesResult | None:
        """The result, if there is nothing left to do. Raises `UsageError` if files are in the way."""
        task = self.task
        try:
            stamp = task.stamp(description, task.series.content_digest())
        except LdctkitError as error:
            return task.result("failed", reason=str(error))
        finished = task.destination.judge(task.series, stamp, self.occupants, task.overwrite).finished
        return task.result("kept") if finished else None


def plan(
    chosen: Sequence[Series],
    operation: Transform,
    root: Path,
    destination: Destination,
    options: BatchOptions,
    is_tree: bool,
) -> list[Planned]:
    if is_tree:
        present = destination.survey({file.folder for series in chosen for file in series.files})
    else:  # the other slices of a single file's series are no business of this run
        present = destination.occupants(destination.name_of(file) for series in chosen for file in series.files)
    by_source: dict[str, list[str]] = {}
    for name, occupant in present.items():
        if occupant.stamp:
            by_source.setdefault(occupant.stamp.source, []).append(name)
    writing = WriteOptions(options.compress, options.keep_private)
    planned = []
    for series in chosen:
        names = {destination.name_of(file) for file in series.files}
        folders = {name.rpartition("/")[0] for name in names}
        derived = by_source.get(source_hash(series.source_key), [])
        earlier = tuple(name for name in derived if name not in names and name.rpartition("/")[0] in folders)
        task = SeriesTask(series, operation, root, destination, writing, options.overwrite, earlier)
        planned.append(Planned(task, {name: present[name] for name in (*sorted(names), *earlier) if name in present}))
    return planned

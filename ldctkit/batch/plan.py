"""Read IN and OUT before any work, and make a task of each chosen series."""

import os

from ldctkit.batch.maps import place_maps
from ldctkit.batch.options import BatchOptions
from ldctkit.batch.results import SeriesResult
from ldctkit.batch.selection import select
from ldctkit.batch.task import SeriesTask
from ldctkit.core.progress import Progress
from ldctkit.core.provenance import source_hash
from ldctkit.core.transform import Transform
from ldctkit.io.destination import Destination
from ldctkit.io.export import read_export

PathLike = str | os.PathLike[str]


def plan_batch(
    source: PathLike, out: PathLike, transform: Transform, options: BatchOptions, progress: Progress
) -> tuple[Destination, list[SeriesTask], list[SeriesResult]]:
    """OUT, the tasks, and the results of the files that are skipped or damaged."""
    export = read_export(source, progress)
    destination = Destination.choose(export, out)
    chosen, skipped, failed = select(export, transform.kind, options)
    maps = place_maps(options.maps, export, destination) if options.maps else {}
    if export.is_tree:
        root, present = export.root, destination.survey({file.folder for series in chosen for file in series.files})
    else:  # the other slices of a single file's series are no business of this run
        root = export.root.parent
        present = destination.existing(destination.name_of(file) for series in chosen for file in series.files)
    by_source: dict[str, list[str]] = {}
    for name, found in present.items():
        if found.stamp:
            by_source.setdefault(found.stamp.source, []).append(name)
    tasks = []
    for series in chosen:
        names = {destination.name_of(file) for file in series.files}
        folders = {name.rpartition("/")[0] for name in names}
        derived = by_source.get(source_hash(series.source_key), [])
        earlier = [name for name in derived if name not in names and name.rpartition("/")[0] in folders]
        existing = {name: present[name] for name in (*sorted(names), *earlier) if name in present}
        tasks.append(SeriesTask(series, transform, root, destination, options, existing, maps.get(series)))
    left_out = [SeriesResult.of_left_out("skipped", files, root) for files in skipped]
    left_out += [SeriesResult.of_left_out("failed", files, root) for files in failed]
    return destination, tasks, left_out

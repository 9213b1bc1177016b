"""Read IN and OUT before any work, and make a task of each chosen series."""

import os
import posixpath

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
    export = read_export(source, progress, **options.reading)
    destination = Destination.choose(export, out, options.format)
    chosen, skipped, failed = select(export, transform.kind, options, destination.suffix)
    maps = place_maps(options.maps, export, destination) if options.maps else {}
    names_of = destination.names_of(export, chosen, options.compress)
    all_names = [name for names in names_of.values() for name in names]
    root = export.root if export.is_tree else export.root.parent
    if export.is_tree and destination.file_name is None:
        present = destination.survey({posixpath.dirname(name) or "." for name in all_names})
    else:  # the other files there are no business of this run
        present = destination.existing(all_names)
    by_source: dict[str, list[str]] = {}
    for name, found in present.items():
        if found.stamp:
            by_source.setdefault(found.stamp.source, []).append(name)
    tasks = []
    for series in chosen:
        names = set(names_of[series])
        folders = {name.rpartition("/")[0] for name in names}
        derived = by_source.get(source_hash(series.source_key), [])
        earlier = [name for name in derived if name not in names and name.rpartition("/")[0] in folders]
        existing = {name: present[name] for name in (*sorted(names), *earlier) if name in present}
        tasks.append(
            SeriesTask(series, transform, root, destination, names_of[series], options, existing, maps.get(series))
        )
    left_out = [SeriesResult.of_left_out("skipped", files, root) for files in skipped]
    left_out += [SeriesResult.of_left_out("failed", files, root) for files in failed]
    return destination, tasks, left_out

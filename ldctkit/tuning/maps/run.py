"""A batch that also saves each series' maps."""

import filecmp
import os
import shutil
import uuid
from collections.abc import Callable, Generator, Hashable
from contextlib import closing
from dataclasses import fields, replace
from pathlib import Path

from ldctkit.batch.options import BatchOptions
from ldctkit.batch.results import SeriesResult
from ldctkit.batch.run import BatchObserver, run_batch
from ldctkit.batch.selection import select
from ldctkit.core.errors import UsageError
from ldctkit.core.provenance import Stamp
from ldctkit.io.destination import Destination
from ldctkit.io.export import read_export
from ldctkit.io.series import Series
from ldctkit.io.staging import staging_for, sweep
from ldctkit.methods import f2n
from ldctkit.methods.denoising import Denoise
from ldctkit.tuning.maps.folder import maps_folders
from ldctkit.tuning.maps.recording import DenoiseWithMaps
from ldctkit.tuning.maps.volumes import Grid

PathLike = str | os.PathLike[str]
Results = Generator[SeriesResult, None, None]


def run_batch_with_maps(
    source: PathLike,
    out: PathLike,
    operation: Denoise,
    options: BatchOptions,
    observer: BatchObserver | None = None,
    *,
    maps: PathLike,
    warn: Callable[[str], None],
) -> Results:
    """As `run_batch`. A finished series that lacks its maps is computed again for them, and stays as it is in OUT."""
    if operation.spec.name != f2n.SPEC.name:
        raise UsageError(f"`maps` saves the widths of f2n's filter, and {operation.spec.name} has none")
    observer = observer or BatchObserver()
    batch = _Batch(source, out, Path(maps), options, observer, warn)
    if options.dry_run or not batch.series:
        yield from run_batch(source, out, operation, options, observer)
        return
    sweep(Path(maps))
    with staging_for(Path(maps).absolute(), uuid.uuid4().hex) as staging:
        request = {field.name: getattr(operation, field.name) for field in fields(operation) if field.init}
        yield from batch.run(DenoiseWithMaps(**request, scratch=staging.folder))


class _Batch:
    def __init__(
        self,
        source: PathLike,
        out: PathLike,
        maps: Path,
        options: BatchOptions,
        observer: BatchObserver,
        warn: Callable[[str], None],
    ) -> None:
        self._source, self._out, self._options, self._observer, self._warn = source, out, options, observer, warn
        export = read_export(source, observer.preparing)
        self._destination = Destination.choose(export, out)
        self._folders = maps_folders(maps, export, self._destination)
        root = export.root if export.is_tree else export.root.parent
        self.series: dict[Hashable, Series] = {}
        for series in select(export, "denoise", options)[0]:
            result = SeriesResult.of_series("planned", series, root)
            if self.series.setdefault(_key(result), series) is not series:
                raise UsageError(f"two series in {result.input} share a UID; for `maps`, give each its own folder")
            self._check(series)

    def run(self, operation: DenoiseWithMaps) -> Results:
        lacking = {}
        with closing(run_batch(self._source, self._out, operation, self._options, self._observer)) as results:
            for result in results:
                if result.status == "kept" and not self._has_maps(self.series[_key(result)]):
                    lacking[_key(result)] = result
                else:
                    yield self._published(result) if result.status == "done" else result
        if lacking:
            yield from self._repeat(operation, lacking)

    def _repeat(self, operation: DenoiseWithMaps, kept: dict[Hashable, SeriesResult]) -> Results:
        """The new maps are those of the images in OUT only if the new images are the same."""
        twin = replace(self._destination, folder=operation.scratch / "images")
        twin.folder.mkdir(parents=True)
        options = replace(self._options, series=tuple(result.series_uid for result in kept.values()))
        out = twin.folder / (twin.file_name or "")
        with closing(run_batch(self._source, out, operation, options, self._observer)) as results:
            for result in results:
                if (earlier := kept.get(_key(result))) is None:
                    continue
                if result.status != "done":
                    yield result
                elif self._discard_twin(twin, self.series[_key(result)]):
                    yield self._published(replace(earlier, stacks=result.stacks))
                else:
                    yield _failed(earlier, "its images in OUT come out otherwise now; for maps, remove them and rerun")

    def _discard_twin(self, twin: Destination, series: Series) -> bool:
        """Returns whether it was the same as the series in OUT."""
        names = [twin.name_of(file) for file in series.files]
        same, _, _ = filecmp.cmpfiles(twin.folder, self._destination.folder, names, shallow=False)
        for name in names:
            (twin.folder / name).unlink()
        return same == names

    def _published(self, result: SeriesResult) -> SeriesResult:
        series, stacks = self.series[_key(result)], []
        try:
            self._check(series)
        except UsageError as error:
            return _failed(result, f"the images were written, but not the maps: {error}")
        for folder, stack in zip(self._folders[series], result.stacks, strict=True):
            staged = Path(str(stack.measurements["maps"]))
            folder.publish(staged, self._stamp(series))
            shutil.rmtree(staged)
            stacks.append(replace(stack, measurements={**stack.measurements, "maps": str(folder.path)}))
            if not Grid.of(folder.stack).is_even:
                self._warn(
                    f"{folder.path}: the slices are unevenly spaced, so the maps hold them in order, not in place"
                )
        return replace(result, stacks=tuple(stacks))

    def _check(self, series: Series) -> None:
        for folder in self._folders[series]:
            folder.check(self._stamp(series), self._options.overwrite)

    def _has_maps(self, series: Series) -> bool:
        return all(folder.holds(self._stamp(series)) for folder in self._folders[series])

    def _stamp(self, series: Series) -> Stamp | None:
        """That of the series' images in OUT."""
        first = self._destination.occupants([self._destination.name_of(series.files[0])])
        return next((occupant.stamp for occupant in first.values()), None)


def _key(result: SeriesResult) -> Hashable:
    return result.series_uid, result.input, result.description, result.files, result.slices


def _failed(result: SeriesResult, reason: str) -> SeriesResult:
    return replace(result, status="failed", reason=reason, output=None, stacks=())

"""Denoise, and write down the widths as the filter uses them. This runs in the workers of a batch."""

import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ldctkit.core.errors import LdctkitError
from ldctkit.core.progress import Progress
from ldctkit.core.stack import Chunk, FloatArray, Stack
from ldctkit.core.threads import usable_cores
from ldctkit.io.series import one_line
from ldctkit.methods.denoising import Denoise, PreparedDenoise
from ldctkit.tuning.colours import AXES, UNITS
from ldctkit.tuning.maps.folder import FIGURE, volume_name
from ldctkit.tuning.maps.volumes import Grid, VolumeWriter

if TYPE_CHECKING:
    from ldctkit.methods.f2n.fitted import FilteredSlice
    from ldctkit.methods.f2n.method import PreparedF2N


@dataclass(frozen=True)
class DenoiseWithMaps(Denoise):
    """Its settings, and so its images and their UIDs, are those of plain denoising."""

    scratch: Path = field(kw_only=True)

    def prepare(self, stack: Stack, progress: Progress) -> PreparedDenoise:
        method = cast("PreparedF2N", super().prepare(stack, progress).method)
        return _Recording(method, self.strength, stack, self.scratch / uuid.uuid4().hex, progress)


class _Recording(PreparedDenoise):
    def __init__(self, method: "PreparedF2N", strength: float, stack: Stack, folder: Path, progress: Progress) -> None:
        super().__init__(method, strength, len(stack))
        method.watcher = self._write
        self._geometry, self._folder, self._progress = stack.geometry, folder, progress
        grid = Grid.of(stack)
        self._pictured = grid.shape[2] // 2
        with _blaming_the_folder():
            folder.mkdir(parents=True)
            self._writers = {
                (stage, axis): VolumeWriter(
                    folder / volume_name(stage, axis), grid, f"F2N sigma_{AXES[axis]} in {UNITS[axis]}"
                )
                for stage in range(method.stages)
                for axis in range(len(AXES))
            }

    def apply(self, chunk: Chunk) -> FloatArray:
        from ldctkit.tuning.maps.figure import draw_maps

        result = super().apply(chunk)
        if self._pictured in chunk.indices:
            place, (row_mm, column_mm) = chunk.indices.index(self._pictured), self._geometry.spacing_mm
            title = f"The widths of F2N's filter in slice {self._pictured + 1} of {len(self._geometry.slices)}"
            images = chunk.hu[place], chunk.padding[place], result[place], self._pictured_maps
            with _blaming_the_folder():
                draw_maps(self._folder / FIGURE, title, row_mm / column_mm, *images)
        return result

    def finish(self) -> Mapping[str, object]:
        """`maps` names the folder in which they wait to be published."""
        with _blaming_the_folder(), ThreadPoolExecutor(usable_cores()) as threads:
            self._progress("compressing maps", 0, len(self._writers))
            for done, _ in enumerate(threads.map(VolumeWriter.finish, self._writers.values()), start=1):
                self._progress("compressing maps", done, len(self._writers))
        return {**super().finish(), "maps": str(self._folder)}

    def _write(self, index: int, filtered: "FilteredSlice") -> None:
        maps = filtered.maps(self._geometry.spacing_mm)
        if index == self._pictured:
            self._pictured_maps = maps
        with _blaming_the_folder():
            for place, writer in self._writers.items():
                writer.write(index, maps[place])


@contextmanager
def _blaming_the_folder() -> Iterator[None]:
    """A batch would blame OUT."""
    try:
        yield
    except OSError as error:
        raise LdctkitError(f"cannot write the maps: {one_line(error)}") from error

"""A series that is being tuned: fitted once, then filtered a slice at a time, and saved as `denoise` would."""

import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import cast

import numpy as np

from ldctkit.batch.options import BatchOptions
from ldctkit.batch.plan import plan_batch
from ldctkit.batch.results import WRITING_PHASE, BatchObserver, SeriesResult
from ldctkit.batch.run import run_batch
from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.options import changed_options
from ldctkit.core.progress import Progress, silent
from ldctkit.core.stack import AIR_HU, BoolArray, FloatArray
from ldctkit.core.transform import Description, Preparable
from ldctkit.core.transformed import TransformedStack
from ldctkit.io.series import Series
from ldctkit.methods import f2n
from ldctkit.methods.denoising import Denoise
from ldctkit.methods.devices import one_torch_thread, resolve_device
from ldctkit.methods.f2n.edits import Edits
from ldctkit.methods.f2n.fitted import FilteredSlice
from ldctkit.methods.f2n.method import F2N, PreparedF2N
from ldctkit.methods.f2n.recipe import Recipe, fingerprint
from ldctkit.methods.pipeline import Pipeline
from ldctkit.methods.protocol import Runtime

_REMEMBERED_PIXELS = 24 * 512 * 512


@dataclass(frozen=True)
class TunedSlice:
    before: FloatArray
    padding: BoolArray
    after: FloatArray
    maps: Mapping[str, FloatArray]
    """By their names in `Output.maps`."""


class TuningSession(BatchObserver):
    def __init__(
        self,
        source: str,
        out: str,
        transform: Denoise,
        options: BatchOptions,
        progress: Progress = silent,
        on_saved: Callable[[SeriesResult], None] = lambda result: None,
    ) -> None:
        if transform.method_options.fit == "slice":
            raise UsageError("tune fits once for the whole series; drop `fit='slice'`")
        self.series = _only_series(source, out, transform, options, progress)
        self.stacks = self.series.stacks
        self.source, self.out, self._runtime, self._on_saved = source, out, transform.options, on_saved
        self._options = replace(options, series=(self.series.uid,))

        method = F2N(transform.method_options, Runtime(resolve_device(transform.device), transform.options.seed))
        self._pipelines = [
            Pipeline(cast(Preparable, method), transform.options, stack, progress) for stack in self.stacks
        ]
        self._prepared = [cast(PreparedF2N, pipeline.method) for pipeline in self._pipelines]
        any_filter = next(filter(None, (prepared.fitted for prepared in self._prepared)), None)
        if any_filter is None:
            raise LdctkitError("the series has no noise, so there is no filter to tune")
        self._recipe = Recipe(
            tuple(fingerprint(stack) for stack in self.stacks),
            tuple(prepared.fitted or any_filter for prepared in self._prepared),  # a stack without noise uses none
            method.edits,
        )
        if method.recipe and method.edits.regions and method.recipe.fingerprints != self._recipe.fingerprints:
            raise LdctkitError("the recipe's regions were drawn on more of this series than IN holds; give all of it")

        self.edits = method.edits
        """Those that the page shows, in all its tabs."""
        self.saved: Edits | None = None
        """Those that OUT holds."""
        self.saving: float | None = None
        """The share that is done of the save that is under way."""
        self._turn = threading.Lock()  # torch's thread count is shared, and decides the last bit of a result
        rows, columns = self.stacks[0].geometry.shape
        self._unedited = lru_cache(max(1, _REMEMBERED_PIXELS // (rows * columns)))(self._filter)

    def frame(self, stack: int, index: int, edits: Edits) -> TunedSlice:
        if not (0 <= stack < len(self.stacks) and 0 <= index < len(self.stacks[stack])):
            raise UsageError("the series has no such slice")
        geometry = self.stacks[stack].geometry
        with self._turn, one_torch_thread():
            filtered = self._unedited(stack, index).changed(
                edits.at(stack, geometry.planes[index]), geometry.spacing_mm
            )
        one = filtered.source
        after = self._pipelines[stack].finished(one, filtered.denoised, filtered.steering)
        before, after = (np.where(one.padding, np.float32(AIR_HU), hu) for hu in (one.source_hu, after))
        return TunedSlice(before, one.padding, after, filtered.maps(geometry.spacing_mm))

    def recipe(self, edits: Edits) -> bytes:
        with self._recipe_file(edits) as path:
            return path.read_bytes()

    def save(self, edits: Edits) -> SeriesResult:
        """Run `denoise --recipe`, so that the two cannot differ. It replaces an earlier save."""
        with self._turn, self._recipe_file(edits) as path:
            transform = Denoise.create(f2n.SPEC, recipe=path, **changed_options(self._runtime))
            try:
                self.saving = 0.0
                results = list(run_batch(self.source, self.out, transform, self._options, self))
            finally:
                self.saving = None
            for result in results:
                if result.status in ("done", "kept"):
                    self.saved = edits
                    self._options = replace(self._options, overwrite=True)
                    self._on_saved(result)
                    return result
        raise LdctkitError(min(results, key=lambda result: result.status != "failed").reason)

    def advanced(self, number: int, phase: str, done: int, total: int) -> None:
        if phase == WRITING_PHASE:
            self.saving = done / total

    def _filter(self, stack: int, index: int) -> FilteredSlice:
        pipeline = self._pipelines[stack]
        (chunk,) = TransformedStack(self.stacks[stack], pipeline).with_neighbours([(index,)])
        (one,) = pipeline.neighbours.averaged(chunk)
        return self._prepared[stack].unedited(one)

    @contextmanager
    def _recipe_file(self, edits: Edits) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            replace(self._recipe, edits=edits).save(path := Path(folder, "tuned.recipe"))
            yield path


def _only_series(source: str, out: str, transform: Denoise, options: BatchOptions, progress: Progress) -> Series:
    """Makes sure that it can be saved, before anybody spends time on it."""
    _, tasks, left_out = plan_batch(source, out, transform, options, progress)
    if len(tasks) > 1:
        choose = "choose one with `series` or `description` (`ldctkit inspect` lists them)"
        raise UsageError(f"{source} holds {len(tasks)} series; {choose}")
    if not tasks:
        telling = max(left_out, key=lambda result: (result.status == "failed", result.files), default=None)
        raise LdctkitError(f"no CT to tune was found in {source}" + (f": {telling.reason}" if telling else ""))
    if tasks[0].needs_check:
        tasks[0].check(Description("", {"edits": "yet to be made"}))
    return tasks[0].series

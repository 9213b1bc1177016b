"""A DICOM series, and its way from IN to OUT: read ahead of the computing, written behind it."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from ldctkit.core.provenance import Derivation
from ldctkit.core.stack import Chunk, FloatArray
from ldctkit.core.threads import usable_cores
from ldctkit.io.dicom.decoding import StoredArray
from ldctkit.io.dicom.deriving import Deriver
from ldctkit.io.dicom.header import ImageFile
from ldctkit.io.dicom.reading import DicomStack, Loaded, load, to_stored
from ldctkit.io.dicom.stacking import Layout, lay_out
from ldctkit.io.durable import write_new_file
from ldctkit.io.locations import Location
from ldctkit.io.series import Series, Store, WriteOptions, blaming
from ldctkit.io.whole_files import forget

_READ_AHEAD_PIXELS = 128 * 512 * 512  # about what can be decoded while a method loads and prepares
_MAX_CHUNKS_WAITING = 2
_MAX_READERS = 8


class DicomSeries(Series):
    def __init__(self, images: Sequence[ImageFile], copies: dict[str, list[ImageFile]]) -> None:
        """`copies` holds further files by SOP Instance UID. Their pixels are compared when the image is read."""
        self.images = tuple(images)
        self.copies = copies
        first = images[0]
        self.uid, self.patient_id, self.description = first.key.series_uid, first.key.patient_id, first.description
        self.patient_name = first.patient_name
        self.source_uid = first.source_series_uid
        self.made_by = first.stamp.kind if first.stamp else None
        self.source_key = "\\".join(first.key)

    @property
    def files(self) -> tuple[Location, ...]:
        return tuple(image.location for image in self.images)

    @cached_property
    def layouts(self) -> tuple[Layout, ...]:
        return lay_out(self.images)

    @property
    def stacks(self) -> tuple[DicomStack, ...]:
        return tuple(DicomStack(layout, self.load) for layout in self.layouts)

    def load(self, image: ImageFile) -> Loaded:
        return load(image, self.copies.get(image.sop_uid, ()))

    def axial_part(self) -> "DicomSeries | None":
        others = {ref.image.sop_uid for layout in self.layouts if not layout.geometry.is_axial for ref in layout.refs}
        axial = [image for image in self.images if image.sop_uid not in others]
        return DicomSeries(axial, self.copies) if axial else None

    @contextmanager
    def open(self) -> Iterator["_OpenSeries"]:
        with ThreadPoolExecutor(min(_MAX_READERS, max(1, usable_cores() // 2)), "read") as reader:
            try:
                yield _OpenSeries(self, reader)
            finally:
                reader.shutdown(cancel_futures=True)
                for file in self.files:
                    forget(file)


class _OpenSeries:
    """Keeps a window of decoded files that moves along the series as they are written, so each is decoded once."""

    def __init__(self, series: DicomSeries, reader: ThreadPoolExecutor) -> None:
        self.stacks = tuple(DicomStack(layout, self._load) for layout in series.layouts)
        self._series = series
        self._reader = reader
        self._content_digest = reader.submit(series.content_digest)
        self._unread = deque({ref.image.sop_uid: ref.image for stack in self.stacks for ref in stack.refs}.values())
        self._window: dict[str, Future[Loaded]] = {}
        self._window_pixels = 0
        self._unfinished: dict[str, dict[int, StoredArray]] = {}
        self._lock = threading.Lock()
        self._read_ahead()

    def content_digest(self) -> str:
        return self._content_digest.result()

    @contextmanager
    def writer(
        self, derivation: Derivation, options: WriteOptions, path_of: Callable[[Location], Path]
    ) -> Iterator[Store]:
        deriver = Deriver(derivation, options)
        waiting: deque[Future[None]] = deque()

        def write(stack_number: int, chunk: Chunk, hu: FloatArray) -> None:
            for index, values, padding in zip(chunk.indices, hu, chunk.padding, strict=True):
                ref = self.stacks[stack_number].refs[index]
                source = self._load(ref.image).decoded
                stored = to_stored(values, ref.frame, ref.image.pixels)
                np.copyto(stored, source.stored[ref.number], where=padding)
                if (frames := self._collect(ref.image, ref.number, stored)) is not None:
                    with blaming(ref.image.location):
                        content = deriver.derive(ref.image, source.dataset, frames)
                    write_new_file(path_of(ref.image.location), content)
                    self._release(ref.image)

        def store(stack_number: int, chunk: Chunk, hu: FloatArray) -> None:
            while len(waiting) >= _MAX_CHUNKS_WAITING:
                waiting.popleft().result()
            waiting.append(writers.submit(write, stack_number, chunk, hu))

        with ThreadPoolExecutor(_MAX_CHUNKS_WAITING, "write") as writers:
            yield store
            for future in waiting:
                future.result()

    def _load(self, image: ImageFile) -> Loaded:
        """Threads that need a file do not queue for it behind the reader: they decode it themselves."""
        with self._lock:
            future = self._window.get(image.sop_uid)
            is_ours = future is not None and future.cancel()
            if is_ours:
                future = self._window[image.sop_uid] = Future()
                future.set_running_or_notify_cancel()
        if future is None:
            return self._series.load(image)
        if is_ours:
            try:
                future.set_result(self._series.load(image))
            except BaseException as error:
                future.set_exception(error)
        return future.result()

    def _collect(self, image: ImageFile, number: int, stored: StoredArray) -> StoredArray | None:
        """All the file's new frames, once this was the last."""
        with self._lock:
            frames = self._unfinished.setdefault(image.sop_uid, {})
            frames[number] = stored
            if len(frames) < len(image.frames):
                return None
            del self._unfinished[image.sop_uid]
        return np.stack([frames[number] for number in range(len(frames))])

    def _release(self, image: ImageFile) -> None:
        forget(image.location)
        with self._lock:
            if self._window.pop(image.sop_uid, None):
                self._window_pixels -= _pixel_count(image)
            else:
                self._unread.remove(image)
            self._read_ahead()

    def _read_ahead(self) -> None:
        while self._unread and self._window_pixels < _READ_AHEAD_PIXELS:
            image = self._unread.popleft()
            self._window[image.sop_uid] = self._reader.submit(self._series.load, image)
            self._window_pixels += _pixel_count(image)


def _pixel_count(image: ImageFile) -> int:
    rows, columns = image.frames[0].plane.shape
    return max(rows * columns * len(image.frames), 256 * 256)  # a tiny image still has a header

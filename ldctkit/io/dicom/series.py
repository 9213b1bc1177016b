"""A DICOM series, and its way from IN to OUT: read ahead of the computing, written behind it."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.provenance import Provenance
from ldctkit.core.stack import AIR_HU, Chunk, FloatArray, Stack
from ldctkit.core.threads import usable_cores
from ldctkit.io.dicom.decoding import Decoded, StoredArray, decode, to_hu, to_stored
from ldctkit.io.dicom.deriving import Deriver
from ldctkit.io.dicom.header import ImageFile
from ldctkit.io.dicom.protocol import protocol_of_series
from ldctkit.io.dicom.stacking import Layout, lay_out
from ldctkit.io.locations import Location
from ldctkit.io.series import Series, Store, WriteOptions, blaming
from ldctkit.io.staging import write_new_file
from ldctkit.io.whole_files import held, remembered

_READ_AHEAD_PIXELS = 128 * 512 * 512  # about what can be decoded while a method loads and prepares
_MAX_CHUNKS_WAITING = 2
_MAX_READERS = 8


class DicomStack(Stack):
    def __init__(self, layout: Layout, load: Callable[[list[ImageFile]], Iterator[Decoded]]) -> None:
        self.geometry, self.refs = layout
        self._load = load

    def _read(self, indices: tuple[int, ...]) -> Chunk:
        shape = (len(indices), *self.geometry.shape)
        hu, padding = np.empty(shape, np.float32), np.empty(shape, np.bool_)
        refs = [self.refs[index] for index in indices]
        for place, (ref, decoded) in enumerate(zip(refs, self._load([ref.image for ref in refs]), strict=True)):
            hu[place] = to_hu(decoded.stored[ref.number], ref.frame)
            padding[place] = np.unpackbits(decoded.packed_padding[ref.number], axis=1, count=shape[2]).view(np.bool_)
        np.copyto(hu, AIR_HU, where=padding)
        return Chunk(indices, hu, padding)


class DicomSeries(Series):
    def __init__(self, images: Sequence[ImageFile], copies: dict[str, list[ImageFile]]) -> None:
        """`copies` holds further files by SOP Instance UID. Their pixels are compared when the image is read."""
        self.images, self.copies = tuple(images), copies
        self.files = tuple(image.location for image in images)
        first = images[0]
        self.uid, self.patient_id, self.description = first.key.series_uid, first.key.patient_id, first.description
        self.study_uid, self.patient_name, self.provenance = first.key.study_uid, first.patient_name, first.provenance
        self.protocol = protocol_of_series([frame.protocol for image in images for frame in image.frames])
        self.source_key = "\\".join(first.key)

    @cached_property
    def layouts(self) -> tuple[Layout, ...]:
        return lay_out(self.images)

    @property
    def stacks(self) -> tuple[DicomStack, ...]:
        return tuple(DicomStack(layout, partial(map, self.load)) for layout in self.layouts)

    def load(self, image: ImageFile) -> Decoded:
        return remembered(image.location, lambda: self._decode(image)) if len(image.frames) > 1 else self._decode(image)

    def axial_part(self) -> "DicomSeries | None":
        others = {ref.image.sop_uid for layout in self.layouts if not layout.geometry.is_axial for ref in layout.refs}
        axial = [image for image in self.images if image.sop_uid not in others]
        return DicomSeries(axial, self.copies) if axial else None

    @contextmanager
    def open(self) -> Iterator["_OpenSeries"]:
        with held(self.files), ThreadPoolExecutor(min(_MAX_READERS, max(1, usable_cores() // 2)), "read") as reader:
            try:
                yield _OpenSeries(self, reader)
            finally:
                reader.shutdown(cancel_futures=True)

    def _decode(self, image: ImageFile) -> Decoded:
        with blaming(image.location):
            decoded = decode(image)
        for copy in self.copies.get(image.sop_uid, ()):
            with blaming(copy.location):
                if copy.frames != image.frames or not np.array_equal(decode(copy).stored, decoded.stored):
                    raise LdctkitError(f"it has the SOP Instance UID of {image.location.name} but is another image")
        return decoded


class _OpenFile:
    """Decoded by the first thread that needs it, so that none queues behind the reader."""

    def __init__(self, decode: Callable[[], Decoded]) -> None:
        self._decode, self._lock = decode, threading.Lock()
        self._decoded: Decoded | None = None

    def decoded(self) -> Decoded:
        with self._lock:
            self._decoded = self._decoded or self._decode()
            return self._decoded


class _OpenSeries:
    """Keeps each decoded file until it is written, so that it is decoded once in whatever order slices are read."""

    def __init__(self, series: DicomSeries, reader: ThreadPoolExecutor) -> None:
        self.stacks = tuple(DicomStack(layout, self._load) for layout in series.layouts)
        self._series, self._reader, self._lock = series, reader, threading.Lock()
        self.content_digest = reader.submit(series.content_digest).result
        self._files: dict[Location, _OpenFile] = {}
        self._new_frames: dict[Location, dict[int, StoredArray]] = {}
        first = self.stacks[0]
        ahead = min(first.chunk_size(_READ_AHEAD_PIXELS), 512)  # a tiny image still has a header
        self._max_files = 2 * ahead
        for index in np.argsort(first.geometry.planes, kind="stable")[:ahead]:
            reader.submit(self._file(first.refs[index].image).decoded)

    @contextmanager
    def writer(
        self, provenance: Provenance, options: WriteOptions, path_of: Callable[[Location], Path]
    ) -> Iterator[Store]:
        deriver = Deriver(provenance, options)
        waiting: deque[Future[None]] = deque()

        def write(stack_number: int, chunk: Chunk, hu: FloatArray) -> None:
            for index, values, padding in zip(chunk.indices, hu, chunk.padding, strict=True):
                image, number = self.stacks[stack_number].refs[index]
                source = self._file(image).decoded()
                stored = to_stored(values, image.frames[number], image.pixels)
                np.copyto(stored, source.stored[number], where=padding)
                if (frames := self._collect(image, number, stored)) is not None:
                    with blaming(image.location):
                        content = deriver.derive(image, source.dataset, frames)
                    write_new_file(path_of(image.location), content)

        def store(stack_number: int, chunk: Chunk, hu: FloatArray) -> None:
            while len(waiting) >= _MAX_CHUNKS_WAITING:
                waiting.popleft().result()
            waiting.append(writers.submit(write, stack_number, chunk, hu))

        with ThreadPoolExecutor(_MAX_CHUNKS_WAITING, "write") as writers:
            yield store
            for future in waiting:
                future.result()

    def _load(self, images: list[ImageFile]) -> Iterator[Decoded]:
        files = [self._file(image) for image in images]
        for file in reversed(files[1:]):  # the readers meet this thread halfway
            self._reader.submit(file.decoded)
        return (file.decoded() for file in files)

    def _file(self, image: ImageFile) -> _OpenFile:
        with self._lock:
            file = self._files.get(image.location) or _OpenFile(partial(self._series.load, image))
            if len(self._files) < self._max_files:
                self._files[image.location] = file
            return file

    def _collect(self, image: ImageFile, number: int, stored: StoredArray) -> StoredArray | None:
        """All the file's new frames, once this was the last."""
        with self._lock:
            frames = self._new_frames.setdefault(image.location, {})
            frames[number] = stored
            if len(frames) < len(image.frames):
                return None
            del self._new_frames[image.location]
            self._files.pop(image.location, None)
        return np.stack([frames[number] for number in range(len(frames))])

"""A DICOM series, and its way from IN to OUT: read ahead of the computing, written behind it."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.provenance import Provenance, digest
from ldctkit.core.stack import AIR_HU, BoolArray, Chunk, FloatArray
from ldctkit.core.threads import usable_cores
from ldctkit.io.dicom.decoding import Decoded, StoredArray, decode, to_hu, to_stored
from ldctkit.io.dicom.deriving import Deriver
from ldctkit.io.dicom.header import ImageFile
from ldctkit.io.dicom.protocol import protocol_of_series
from ldctkit.io.dicom.stacking import FrameRef, Layout, lay_out
from ldctkit.io.locations import Location
from ldctkit.io.series import Series, SourceStack, Store, WriteOptions, blaming
from ldctkit.io.staging import write_new_file
from ldctkit.io.volumes.converting import converting_writer
from ldctkit.io.whole_files import forget, held, remembered

_READ_AHEAD_PIXELS = 128 * 512 * 512  # about what can be decoded while a method loads and prepares
_MAX_CHUNKS_WAITING = 2
_MAX_THREADS = 8  # for reading, and as many for writing; beyond that they wait for the interpreter


class DicomStack(SourceStack):
    def __init__(self, layout: Layout, load: Callable[[list[ImageFile]], Iterator[Decoded]]) -> None:
        self.geometry, self.refs = layout
        self.places, self._load = list(range(len(self.refs))), load

    def unfilled(self, index: int) -> FloatArray:
        ref = self.refs[index]
        return to_hu(next(self._load([ref.image])).stored[ref.number], ref.frame)

    @cached_property
    def holds_integers(self) -> bool:
        return all(float(ref.frame.slope).is_integer() and float(ref.frame.intercept).is_integer() for ref in self.refs)

    def _read(self, indices: tuple[int, ...]) -> Chunk:
        shape = (len(indices), *self.geometry.shape)
        hu, padding = np.empty(shape, np.float32), np.empty(shape, np.bool_)
        refs = [self.refs[index] for index in indices]
        for place, (ref, decoded) in enumerate(zip(refs, self._load([ref.image for ref in refs]), strict=True)):
            hu[place] = to_hu(decoded.stored[ref.number], ref.frame)
            padding[place] = np.unpackbits(decoded.packed_padding[ref.number], axis=1, count=shape[2]).view(np.bool_)
        np.copyto(hu, AIR_HU, where=padding)
        return Chunk(indices, hu, padding)


class SeriesReading(NamedTuple):
    """What was decided about a series as a whole."""

    copies: dict[str, list[ImageFile]]
    """Further files, by the identity of the image. Their pixels are compared when that is read."""
    spacing_mm: tuple[float, float, float] | None
    fills_hu: tuple[float, ...]
    notes: tuple[str, ...]


class DicomSeries(Series):
    def __init__(self, images: Sequence[ImageFile], reading: SeriesReading) -> None:
        self.images, self.reading, self.notes = tuple(images), reading, reading.notes
        self.files = tuple(image.location for image in images)
        first, key = images[0], images[0].key
        self.source_key = "\\".join(key if key.place else key[:3])
        self.uid = key.series_uid or digest(self.source_key)[:32]
        self.study_uid, self.patient_id = key.study_uid, key.patient_id
        self.description, self.provenance = first.description, first.provenance
        self.protocol = protocol_of_series([frame.protocol for image in images for frame in image.frames])

    @cached_property
    def layouts(self) -> tuple[Layout, ...]:
        return lay_out(self.images, self.reading.spacing_mm)

    @property
    def stacks(self) -> tuple[DicomStack, ...]:
        return tuple(DicomStack(layout, partial(map, self.load)) for layout in self.layouts)

    def load(self, image: ImageFile) -> Decoded:
        return remembered(image.location, lambda: self._decode(image)) if len(image.frames) > 1 else self._decode(image)

    def axial_part(self) -> "DicomSeries | None":
        others = {ref.image.identity for layout in self.layouts if not layout.geometry.is_axial for ref in layout.refs}
        axial = [image for image in self.images if image.identity not in others]
        return DicomSeries(axial, self.reading) if axial else None

    @contextmanager
    def open(self) -> Iterator["_OpenSeries"]:
        with held(self.files), ThreadPoolExecutor(_threads(), "read") as reader:
            try:
                yield _OpenSeries(self, reader)
            finally:
                reader.shutdown(cancel_futures=True)

    def _decode(self, image: ImageFile) -> Decoded:
        with blaming(image.location):
            decoded = decode(image, self.reading.fills_hu)
        for copy in self.reading.copies.get(image.identity, ()):
            with blaming(copy.location):
                if not np.array_equal(decode(copy).stored, decoded.stored):
                    raise LdctkitError(f"it has the SOP Instance UID of {image.location.name} but is another image")
        return decoded


def _threads() -> int:
    return min(_MAX_THREADS, max(1, usable_cores() // 2))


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

    def writer(
        self, provenance: Provenance, options: WriteOptions, paths: Sequence[Path]
    ) -> AbstractContextManager[Store]:
        return (self._volume_writer if options.suffix else self._dicom_writer)(provenance, options, paths)

    @contextmanager
    def _volume_writer(self, provenance: Provenance, options: WriteOptions, paths: Sequence[Path]) -> Iterator[Store]:
        def store(stack_number: int, chunk: Chunk, hu: FloatArray) -> None:
            convert(stack_number, chunk, hu)
            for index in chunk.indices:
                self._files.pop(self.stacks[stack_number].refs[index].image.location, None)

        with converting_writer(self.stacks, provenance, options, paths) as convert:
            yield store

    @contextmanager
    def _dicom_writer(self, provenance: Provenance, options: WriteOptions, paths: Sequence[Path]) -> Iterator[Store]:
        deriver, path_of = (
            Deriver(provenance, options, self.content_digest()),
            dict(zip(self._series.files, paths, strict=True)),
        )
        waiting: deque[Iterator[None]] = deque()

        def write(ref: FrameRef, hu: FloatArray, padding: BoolArray) -> None:
            image, number = ref
            source = self._file(image).decoded()
            stored = to_stored(hu, source.stored[number], image.frames[number], image.pixels)
            np.copyto(stored, source.stored[number], where=padding)
            if (frames := self._collect(image, number, stored)) is not None:
                with blaming(image.location):
                    content = deriver.derive(image, source.dataset, frames)
                write_new_file(path_of[image.location], content)

        def store(stack_number: int, chunk: Chunk, hu: FloatArray) -> None:
            while len(waiting) >= _MAX_CHUNKS_WAITING:
                list(waiting.popleft())
            refs = [self.stacks[stack_number].refs[index] for index in chunk.indices]
            waiting.append(writers.map(write, refs, hu, chunk.padding))

        with ThreadPoolExecutor(
            max(2, _threads()), "write"
        ) as writers:  # one computes while another waits for the disk
            yield store
            for written in waiting:
                list(written)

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
        forget(image.location)
        return np.stack([frames[number] for number in range(len(frames))])

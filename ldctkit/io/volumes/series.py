"""A volume file as a series, or the numbered files that hold one slice each."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from ldctkit.core.geometry import Geometry, SliceInfo
from ldctkit.core.provenance import Provenance, digest
from ldctkit.core.stack import Chunk, FloatArray
from ldctkit.io.options import ASSUMED_PIXEL_MM, ReadOptions, spacing_note
from ldctkit.io.padding import chunk_from_values, find_fills
from ldctkit.io.series import ScanProtocol, Series, SourceStack, Store, WriteOptions
from ldctkit.io.values import IDENTITY, JUDGED_SLICES, Rescale, rescale_note, rescaled
from ldctkit.io.volumes.converting import converting_writer
from ldctkit.io.volumes.file import VolumeFile, affine_of, write_volume
from ldctkit.io.volumes.formats import family_of
from ldctkit.io.whole_files import held


class VolumeStack(SourceStack):
    def __init__(
        self, files: Sequence[VolumeFile], numbers: Sequence[float], uid: str, rescale: Rescale, options: ReadOptions
    ) -> None:
        """`numbers` says where along z each file's first slice lies, in steps."""
        self.files, self.rescale = files, rescale
        first = files[0]
        time_points, depth, rows, columns = first.shape
        self.affine, positions_known, self.notes = _placed(first, depth * len(files), options)
        along_row, along_column, step = (self.affine[:3, axis] for axis in first.axes)
        column_mm, row_mm = float(np.linalg.norm(along_row)), float(np.linalg.norm(along_column))
        directions = tuple((along_row / column_mm).tolist()), tuple((along_column / row_mm).tolist())
        normal = np.cross(*directions)
        origins = self.affine[:3, 3] + np.outer(np.add.outer(numbers, np.arange(depth)), step)
        positions, interval_s = origins @ normal, first.header.interval_s
        order = np.argsort(positions, kind="stable").tolist()
        self.places = [time_index * len(order) + z for time_index in range(time_points) for z in order]
        slices = []
        for place in self.places:
            time_index, z = divmod(place, len(order))
            info = SliceInfo(
                identity=f"{uid}#{place}",
                origin_mm=tuple(origins[z].tolist()),
                position_mm=float(positions[z]),
                thickness_mm=round(abs(float(step @ normal)), 6) if positions_known else None,
                time_index=time_index,
                time_s=time_index * interval_s if time_points > 1 and interval_s else None,
            )
            slices.append(info)
        in_patient = first.header.affine is not None and not first.has_placeholder_affine
        self.geometry = Geometry(
            (rows, columns), (row_mm, column_mm), tuple(slices), *directions, positions_known, in_patient
        )

    def slot(self, index: int) -> tuple[VolumeFile, tuple[int, int]]:
        """The file that holds a slice, and its time point and place there."""
        if len(self.files) > 1:
            return self.files[self.places[index]], (0, 0)
        return self.files[0], divmod(self.places[index], self.files[0].shape[1])

    def unfilled(self, index: int) -> np.ndarray:
        file, slot = self.slot(index)
        return rescaled(rescaled(file.as_slices(file.stored())[slot], file.header.rescale), self.rescale)

    @property
    def holds_integers(self) -> bool:
        header = self.files[0].header
        return header.dtype.kind in "iu" and all(float(part).is_integer() for part in (*header.rescale, *self.rescale))

    @cached_property
    def _fills_hu(self) -> tuple[float, ...]:
        return find_fills(map(self.unfilled, self.sample_indices(2 * JUDGED_SLICES)))

    def _read(self, indices: tuple[int, ...]) -> Chunk:
        values = np.reshape([self.unfilled(index) for index in indices], (-1, *self.geometry.shape))
        return chunk_from_values(indices, values, self._fills_hu)


class VolumeSeries(Series):
    def __init__(
        self, files: Sequence[VolumeFile], numbers: Sequence[float], key: str, rescale: Rescale, options: ReadOptions
    ) -> None:
        """These formats name no patient, so only the path in `key` says that a changed file is still the same scan."""
        self.uid = files[0].fingerprint if len(files) == 1 else digest(*(file.fingerprint for file in files))[:32]
        self.stack = VolumeStack(files, numbers, self.uid, rescale, options)
        self.files = tuple(location for file in files for location in file.locations)
        self.source_key = key
        self.description = self.study_uid = self.patient_id = ""
        self.provenance = Provenance.parse(files[0].header.note)
        self.protocol = ScanProtocol(thickness_mm=self.stack.geometry.slices[0].thickness_mm)
        self.notes = (*rescale_note(options.rescale, rescale), *self.stack.notes)
        if len(files) == 1:
            self.folder = files[0].location.name

    @property
    def stacks(self) -> tuple[VolumeStack, ...]:
        return (self.stack,)

    def axial_part(self) -> "VolumeSeries | None":
        return self if self.stack.geometry.is_axial else None

    @contextmanager
    def open(self) -> Iterator["VolumeSeries"]:
        with held(self.files):
            yield self

    @contextmanager
    def writer(self, provenance: Provenance, options: WriteOptions, paths: Sequence[Path]) -> Iterator[Store]:
        """One file keeps its order of axes and its encoding, whatever format it is written in."""
        stack = self.stack
        if options.suffix and len(stack.files) > 1:
            with converting_writer(self.stacks, provenance, options, paths) as convert:
                yield convert
            return
        path_of, unfinished, stored_slices = dict(zip(stack.files, paths, strict=False)), {}, 0

        def store(stack_number: int, chunk: Chunk, hu: FloatArray) -> None:
            nonlocal stored_slices
            for index, new, padding in zip(chunk.indices, hu, chunk.padding, strict=True):
                file, slot = stack.slot(index)
                if file not in unfinished:
                    unfinished[file] = file.stored().copy()
                target = file.as_slices(unfinished[file])[slot]
                np.copyto(target, _encoded(new, (stack.rescale, file.header.rescale), target.dtype), where=~padding)
                stored_slices += 1
                if len(stack.files) > 1 or stored_slices == len(stack):
                    self._write(file, unfinished.pop(file), path_of[file], provenance, options.compress)

        yield store

    def _write(self, file: VolumeFile, values: np.ndarray, path: Path, provenance: Provenance, compress: bool) -> None:
        header = file.header
        if family_of(path.name) != family_of(file.location.name):
            header = header._replace(own_fields=None, affine=self.stack.affine)
            if family_of(path.name) == "npy":  # it has no affine, so its slices go in the stack's order
                values = file.as_slices(values)[:, self.stack.places[: file.shape[1]]]
                header = header._replace(size=values.shape[::-1][: max(3, len(header.size))])
        write_volume(path, header, values, provenance, compress)


def _placed(file: VolumeFile, depth: int, options: ReadOptions) -> tuple[np.ndarray, bool, list[str]]:
    """The affine that is used, whether the slices' positions are known, and what was assumed."""
    header, given = file.header, options.spacing_mm
    if header.affine is not None and not (given and file.has_placeholder_affine):
        return header.affine, True, ["it states its own spacing, so `spacing_mm` is not applied"] if given else []
    row_mm, column_mm = given[:2] if given else header.pixel_mm or (ASSUMED_PIXEL_MM, ASSUMED_PIXEL_MM)
    step_mm = given[2] if given else header.step_mm
    steps = np.diag([column_mm, row_mm, step_mm or 1.0])
    affine = affine_of([steps[:, file.axes.index(axis)] for axis in range(3)], np.zeros(3))
    if header.affine is not None and file.axes == (0, 1, 2):
        affine = header.affine @ affine  # keeps its flips
    notes = spacing_note(given, bool(given) or not header.pixel_mm, depth > 1 and (bool(given) or not step_mm))
    if file.axes != (0, 1, 2):
        notes.append(f"its shape suggests {depth} slices of {file.shape[2]} x {file.shape[3]}, and it is read so")
    return affine, step_mm is not None, notes


def _encoded(hu: FloatArray, rescales: Sequence[Rescale], dtype: np.dtype) -> np.ndarray:
    """Undo each rescale in turn. Integers are rounded, and clipped to their type."""
    values: np.ndarray = hu
    for slope, intercept in rescales:
        if (slope, intercept) != IDENTITY:
            values = (values.astype(np.float64) - intercept) / slope
    if dtype.kind != "f":
        values = np.rint(values.astype(np.float64)).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)

"""Gather the versions of each series that are to be compared: the tests, their input and their reference."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.geometry import Geometry
from ldctkit.core.stack import BoolArray, Chunk, FloatArray, Stack
from ldctkit.evaluation.labels import label_tests, printable
from ldctkit.evaluation.options import EvaluateOptions
from ldctkit.io.export import read_export
from ldctkit.io.options import ReadOptions
from ldctkit.io.pairing import ExportStack, aligned, match_stacks, stacks_in
from ldctkit.io.series import Series
from ldctkit.io.whole_files import held

_MAX_RESCAN_SHIFT_MM, _MIN_RESCAN_OFFSET_MM = 10.0, 0.05

Role = Literal["test", "input", "reference"]


@dataclass(frozen=True, eq=False)
class Scan:
    label: str
    """Names a TEST, or is `input` or `reference`. Never taken from a path, which may hold a patient's name."""
    role: Role
    stack: Stack
    """In the slice order of its case."""
    series: Series | None = None
    path: Path | None = None

    def __str__(self) -> str:
        """For the terminal only."""
        return str(self.path or self.label)

    @property
    def is_denoised(self) -> bool:
        """As far as ldctkit's record in it says."""
        return bool(self.series and self.series.provenance and self.series.provenance.kind == "denoise")

    def images(self, chosen: BoolArray) -> Iterator[tuple[int, FloatArray]]:
        for index in np.flatnonzero(chosen).tolist():
            yield index, self.stack.read([index]).hu[0]


@dataclass(frozen=True)
class Case:
    """Versions of one stack, whose slices correspond."""

    number: int
    tests: tuple[Scan, ...]
    input: Scan | None
    reference: Scan | None
    is_registered: bool = True
    """False where the reference is another scan of the patient, whose pixels do not lie on those of the others."""
    shows_free_text: bool = False

    @property
    def description(self) -> str:
        """Operators type names into the headers' free text, so it holds that only where the user asked."""
        series = self.noisiest.series
        if not series:
            return ""
        words = [printable(series.description) if self.shows_free_text else "", str(series.protocol)]
        return "; ".join(filter(None, words))

    @property
    def title(self) -> str:
        return f"Series {self.number}" + (f": {self.description}" if self.description else "")

    @property
    def scans(self) -> tuple[Scan, ...]:
        return tuple(scan for scan in (self.input, *self.tests, self.reference) if scan)

    @property
    def noisiest(self) -> Scan:
        return self.input or self.tests[0]

    @property
    def has_baseline(self) -> bool:
        """Whether there is an input or a reference whose pixels lie on those of the tests."""
        return self.truth.role != "test"

    @property
    def truth(self) -> Scan:
        """The scan on the tests' pixels that is nearest to the patient: the reference, or else the input."""
        return self.reference if self.reference and self.is_registered else self.noisiest

    @property
    def baseline(self) -> Scan:
        """What a test should differ from by noise alone: its input, or else the reference."""
        return self.input or self.truth

    @property
    def geometry(self) -> Geometry:
        return self.noisiest.stack.geometry

    def held(self) -> AbstractContextManager[None]:
        """Within this, a file that holds a whole volume is decoded once, however many are read in step."""
        return held(file for scan in self.scans if scan.series for file in scan.series.files)


class Rescan(Stack):
    """Another scan of the patient, whose nearest slices stand in for those of the model."""

    def __init__(self, stack: Stack, model: Geometry, nearest: Sequence[int]) -> None:
        self._stack, self.geometry, self._nearest = stack, model, nearest

    @classmethod
    def beside(cls, stack: Stack, model: Geometry) -> "Rescan | None":
        """None unless the grids are alike, and each of the model's slices lies a fraction of a slice from one."""
        own = stack.geometry
        grids = [(*each.shape, *each.spacing_mm, *each.row_direction, *each.column_direction) for each in (own, model)]
        if not (np.allclose(grids[0], grids[1], atol=1e-3) and own.in_patient and model.in_patient):
            return None
        origins_mm, times = np.array([info.origin_mm for info in own.slices]), [info.time_index for info in own.slices]
        nearest = []
        for index, info in enumerate(model.slices):
            distances_mm = np.linalg.norm(origins_mm - info.origin_mm, axis=1)
            nearest.append(int(np.where(np.equal(times, info.time_index), distances_mm, np.inf).argmin()))
            other = own.slices[nearest[-1]]
            is_near = abs(other.position_mm - info.position_mm) < (model.thickness_mm(index) or 0)
            is_offset = _MIN_RESCAN_OFFSET_MM < distances_mm[nearest[-1]] < _MAX_RESCAN_SHIFT_MM
            if not (is_near and is_offset and other.time_index == info.time_index):
                return None
        return cls(stack, model, nearest)

    def _read(self, indices: tuple[int, ...]) -> Chunk:
        return replace(self._stack.read([self._nearest[index] for index in indices]), indices=indices)


def read_stacks(path: Path, options: ReadOptions) -> list[Stack]:
    return [entry.stack for entry in stacks_in(read_export(path, **options.reading))]


def gather_cases(
    tests: Sequence[Path], reference: Path | None, low: Path | None, options: EvaluateOptions
) -> tuple[list[Case], list[str]]:
    """The cases, and notes on what could not be made one."""
    trees = [stacks_in(read_export(path, **options.reading)) for path in tests]
    by_label = dict(
        zip(label_tests([[entry.series for entry in tree] for tree in trees], options.label), trees, strict=True)
    )
    inputs, references = (stacks_in(read_export(path, **options.reading)) if path else [] for path in (low, reference))
    try:
        return _cases(by_label, inputs, references)
    except LdctkitError as error:
        others = inputs or [entry for tree in trees for entry in tree]
        rescans = [_as_rescan(entry, others, len(references)) for entry in references]
        if rescans != references:
            return _cases(by_label, inputs, rescans)
        tested, given = ({e.series.patient_id for e in side} - {""} for side in (trees[0], references or inputs))
        if tested and given and tested.isdisjoint(given):
            raise LdctkitError(f"{error}. Their patient IDs differ too: is one of them another patient?") from error
        raise


def _as_rescan(reference: ExportStack, others: list[ExportStack], references: int) -> ExportStack:
    for other in others:
        is_beside = references == 1 or other.series.folder == reference.series.folder
        if is_beside and (rescan := Rescan.beside(reference.stack, other.stack.geometry)):
            return replace(reference, stack=rescan)
    return reference


def _cases(
    by_label: dict[str, list[ExportStack]], inputs: list[ExportStack], references: list[ExportStack]
) -> tuple[list[Case], list[str]]:
    anchors, notes = inputs or references, []
    try:
        groups = _group(by_label, anchors or next(iter(by_label.values())))
    except LdctkitError:
        if anchors:
            raise
        groups = {entry: {label: entry} for label, tree in by_label.items() for entry in tree}
        notes.append("The tests do not show the same slices, so each is measured by itself and none is compared.")
    if len(groups) < len(anchors):
        notes.append(f"{len(anchors) - len(groups)} series of the {'input' if inputs else 'reference'} have no test.")
    truths = match_stacks(list(groups), references) if inputs and references else {}
    cases = []
    for number, (anchor, versions) in enumerate(groups.items(), start=1):
        truth = truths.get(anchor, anchor) if references else None
        cases.append(
            Case(
                number,
                tuple(replace(_scan("test", entry, anchor), label=label) for label, entry in versions.items()),
                _scan("input", anchor, anchor) if inputs else None,
                _scan("reference", truth, anchor) if truth else None,
                is_registered=not (truth and isinstance(truth.stack, Rescan)),
            )
        )
    return cases, notes


def _scan(role: Role, entry: ExportStack, anchor: ExportStack) -> Scan:
    return Scan(role, role, entry.stack if entry is anchor else aligned(entry, anchor), entry.series, entry.path)


def _group(
    trees: dict[str, list[ExportStack]], anchors: list[ExportStack]
) -> dict[ExportStack, dict[str, ExportStack]]:
    """Each anchor's test versions, by label."""
    groups: dict[ExportStack, dict[str, ExportStack]] = {anchor: {} for anchor in anchors}
    for label, tree in trees.items():
        for entry, anchor in match_stacks(tree, anchors).items():
            groups[anchor][label] = entry
    # Tests that meet in one series must meet in all, or their means would be over different patients.
    first_seen: dict[str, ExportStack] = {}
    for anchor, versions in groups.items():
        for label in versions:
            earlier = first_seen.setdefault(label, anchor)
            for odd in sorted(groups[earlier].keys() ^ versions.keys()):
                lacked = earlier if odd in versions else anchor
                raise LdctkitError(
                    f"{trees[odd][0].export.root} has nothing that matches {lacked}, which another TEST has"
                )
    return {anchor: versions for anchor, versions in groups.items() if versions}

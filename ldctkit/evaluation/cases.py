"""Gather the versions of each series that are to be compared: the tests, their input and their reference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.geometry import Geometry
from ldctkit.core.stack import BoolArray, FloatArray, Stack
from ldctkit.io.export import read_export
from ldctkit.io.pairing import ExportStack, aligned, match_stacks, stacks_in
from ldctkit.io.series import Series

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

    @property
    def description(self) -> str:
        """Fit to be shared: operators type names into the headers' free text, so it holds none of that."""
        thickness_mm = self.geometry.thickness_mm(0)
        return f"{thickness_mm:.3g} mm" if thickness_mm else ""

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
    def quietest(self) -> Scan:
        return self.reference or self.tests[0]

    @property
    def geometry(self) -> Geometry:
        return self.noisiest.stack.geometry


def read_stacks(path: Path) -> list[Stack]:
    return [entry.stack for entry in stacks_in(read_export(path))]


def gather_cases(
    tests: Sequence[Path], reference: Path | None, low: Path | None, labels: Sequence[str]
) -> tuple[list[Case], list[str]]:
    """The cases, and notes on what could not be made one."""
    trees = [stacks_in(read_export(path)) for path in tests]
    by_label = dict(zip(label_tests([[entry.series for entry in tree] for tree in trees], labels), trees, strict=True))
    inputs, references = (stacks_in(read_export(path)) if path else [] for path in (low, reference))
    anchors, notes = inputs or references, []
    try:
        groups = _group(by_label, anchors or trees[0])
    except LdctkitError:
        if anchors:
            raise
        groups = {entry: {label: entry} for label, tree in by_label.items() for entry in tree}
        notes.append("The tests do not show the same slices, so each is measured by itself and none is compared.")
    if len(groups) < len(anchors):
        notes.append(f"{len(anchors) - len(groups)} series of the {'input' if low else 'reference'} have no test.")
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


def label_tests(tests: Sequence[Sequence[Series]], given: Sequence[str]) -> list[str]:
    """The user's labels, or else the methods that ldctkit recorded in each test's series."""
    if given:
        labels = ["".join(letter if letter.isprintable() else " " for letter in label).strip() for label in given]
        if len(labels) != len(tests) or len(set(labels) - {"", "input", "reference"}) != len(tests):
            raise UsageError("give one `label` for each TEST, all different, and none `input` or `reference`")
        return labels
    names = []
    for tree in tests:
        methods = {series.provenance and series.provenance.settings.get("method") for series in tree}
        names.append(str(methods.pop() or "test") if len(methods) == 1 else "test")
    return [name if names.count(name) == 1 else f"{name} {place}" for place, name in enumerate(names, start=1)]

"""Gather the versions of each series that are to be compared: the tests, their input and their reference."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.geometry import Geometry
from ldctkit.core.stack import Stack
from ldctkit.io.export import read_export
from ldctkit.io.pairing import ExportStack, aligned, match_stacks, stacks_in

Role = Literal["test", "input", "reference"]
_SHORT_WORD = 3  # letters; initials and the like occur within harmless words


@dataclass(frozen=True)
class Scan:
    label: str
    """Names a TEST, or is `input` or `reference`. Never taken from a path, which may hold a patient's name."""
    role: Role
    member: ExportStack
    stack: Stack
    """In the slice order of its case."""


@dataclass(frozen=True)
class Case:
    """Versions of one stack, whose slices correspond."""

    number: int
    description: str
    """Fit to be shared: without the patient's name or ID."""
    tests: tuple[Scan, ...]
    input: Scan | None
    reference: Scan | None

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


def gather_cases(
    tests: Sequence[Path], reference: Path | None, low: Path | None, labels: Sequence[str]
) -> tuple[list[Case], list[str]]:
    """The cases, and notes on what could not be made one."""
    if not tests:
        raise UsageError("name at least one TEST")
    trees = [stacks_in(read_export(path)) for path in tests]
    by_label = dict(zip(_labels(trees, labels), trees, strict=True))
    inputs, references = (stacks_in(read_export(path)) if path else [] for path in (low, reference))
    anchors, notes = inputs or references, []
    try:
        groups = _group(by_label, anchors or trees[0])
    except LdctkitError:
        if anchors:
            raise
        groups = {member: {label: member} for label, tree in by_label.items() for member in tree}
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
                _shareable_description(anchor, [anchor, truth or anchor, *versions.values()]),
                tuple(Scan(label, "test", member, aligned(member, anchor)) for label, member in versions.items()),
                Scan("input", "input", anchor, anchor.stack) if inputs else None,
                Scan("reference", "reference", truth, aligned(truth, anchor)) if truth else None,
            )
        )
    return cases, notes


def _group(
    trees: dict[str, list[ExportStack]], anchors: list[ExportStack]
) -> dict[ExportStack, dict[str, ExportStack]]:
    """Each anchor's test versions, by label."""
    groups: dict[ExportStack, dict[str, ExportStack]] = {anchor: {} for anchor in anchors}
    for label, tree in trees.items():
        for member, anchor in match_stacks(tree, anchors).items():
            groups[anchor][label] = member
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


def _labels(trees: list[list[ExportStack]], given: Sequence[str]) -> list[str]:
    if given:
        labels = [_printable(label) for label in given]
        if len(labels) != len(trees) or len(set(labels) - {"", "input", "reference"}) != len(trees):
            raise UsageError("give one `label` for each TEST, all different, and none `input` or `reference`")
        return labels
    names = [_method_name(tree) or "test" for tree in trees]
    return [name if names.count(name) == 1 else f"{name} {place}" for place, name in enumerate(names, start=1)]


def _method_name(tree: list[ExportStack]) -> str | None:
    """The method by which ldctkit made all these series."""
    made = [member.series.provenance for member in tree]
    names = {str(one.settings.get("method", "")) if one else None for one in made} - {"input", "reference"}
    return names.pop() if len(names) == 1 else None


def _shareable_description(anchor: ExportStack, versions: list[ExportStack]) -> str:
    """Operators type names into descriptions too."""
    text = anchor.series.description
    words = {
        word
        for member in versions
        for word in (member.series.patient_id, *re.split(r"[\^=,\s-]+", member.series.patient_name))
        if len(word) > 1
    }
    for word in sorted(words, key=lambda word: (-len(word), word)):
        pattern = re.escape(word) if len(word) > _SHORT_WORD else rf"(?<![^\W_]){re.escape(word)}(?![^\W_])"
        text = re.sub(pattern, "…", text, flags=re.IGNORECASE)
    return _printable(text)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text).strip()

"""A study as it is stored: study.json says what is read, and is never changed. It is the key to the blinding."""

import json
import os
import secrets
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.options import MAX_SEED
from ldctkit.core.progress import Progress, silent
from ldctkit.evaluation.labels import label_tests, printable
from ldctkit.evaluation.outputs import write_whole
from ldctkit.io.export import read_export
from ldctkit.io.pairing import ExportStack, match_stacks, stacks_in
from ldctkit.io.series import one_line
from ldctkit.reader_study.options import StudyOptions
from ldctkit.web.scene import middle_index, suitable_window

STUDY_FILE, _FORMAT, _VERSION = "study.json", "ldctkit reader study", 1

# After Table 11 of the DnCNN-GAT paper.
_QUESTIONS = {
    "scores": (
        "Does the image show enough detail for a confident diagnosis?",
        "Is the image diagnostically equivalent to a full-dose scan?",
    ),
    "choice": ("Which image would you rather use for diagnosis?",),
}
_MIN_REPEATS, _REPEATED_SHARE = 2, 0.1


@dataclass(frozen=True)
class Arm:
    label: str
    path: str
    path_from_study: str
    """So that the scans are found when they move together with the study."""


@dataclass(frozen=True)
class StoredScan:
    series_uid: str
    digest: str
    """Of the bytes of the series' files."""
    stack: int


@dataclass(frozen=True)
class Case:
    scans: tuple[StoredScan, ...]
    """One for each arm."""
    folder: str
    """Where the first arm holds it. It may name a patient, so it is for the terminal only."""
    window_hu: tuple[float, float]
    """All arms open in the same one."""


@dataclass(frozen=True)
class Study:
    design: Literal["scores", "choice"]
    questions: tuple[str, ...]
    seed: int
    repeats: int
    arms: tuple[Arm, ...]
    cases: tuple[Case, ...]
    rescale: tuple[float, float] | None = None
    spacing_mm: tuple[float, float, float] | None = None

    @property
    def showings(self) -> list[tuple[int, ...]]:
        """What is shown of each case: each arm alone, or each pair of arms."""
        return list(combinations(range(len(self.arms)), 1 if self.design == "scores" else 2))

    @property
    def max_answer(self) -> int:
        """An answer is a score from 1 to 5, or the number of the preferred image."""
        return 5 if self.design == "scores" else 2

    @classmethod
    def load(cls, folder: Path) -> "Study":
        path = folder / STUDY_FILE
        if not path.is_file():
            raise UsageError(f"{folder} holds no reader study; `ldctkit reader-study create` makes one")
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] == _FORMAT and stored["version"] > _VERSION:
                raise LdctkitError(f"{path} has version {stored['version']}, which needs a newer ldctkit")
            study = TypeAdapter(cls).validate_python(stored)
            if {len(case.scans) for case in study.cases} != {len(study.arms)} or not study.questions:
                raise ValueError("cases and arms do not match")
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise LdctkitError(f"{path} is damaged ({one_line(error)}); restore it from a copy") from error
        return study


def create_study(
    folder: Path,
    arms: Sequence[Path],
    options: StudyOptions,
    progress: Progress = silent,
    warn: Callable[[str], None] = warnings.warn,
) -> Study:
    """Each stack of the first arm is a case, and every other arm must have its partner."""
    _check_place(folder, arms)
    trees = [stacks_in(read_export(arm, progress, **options.reading)) for arm in arms]
    for arm, tree in zip(arms, trees, strict=True):
        for note in dict.fromkeys(note for entry in tree for note in entry.series.notes):
            warn(f"{arm}: {note}")
    labels = _labels(trees, options.label)
    partners = [match_stacks(trees[0], tree) for tree in trees[1:]]
    for arm, tree, matched in zip(arms[1:], trees[1:], partners, strict=True):
        for extra in (entry for entry in tree if entry not in matched.values()):
            raise LdctkitError(f"{arms[0]} has nothing that matches {extra}; {arm} must hold the same cases, no more")
    cases = []
    for number, entry in enumerate(trees[0]):
        progress("reading cases", number, len(trees[0]))
        window = suitable_window(entry.stack, middle_index(entry.stack.geometry))
        versions = [entry, *(matched[entry] for matched in partners)]
        scans = tuple(map(_stored, versions, trees))
        if len({one.series.patient_id for one in versions} - {""}) > 1:
            warn(f"the arms of {entry} have different patient IDs; make sure that they show one patient")
        if len(set(scans)) < len(scans):
            raise UsageError(f"two arms hold the very same files for {entry}; give each arm once")
        cases.append(Case(scans, entry.series.folder, (window.low_hu, window.high_hu)))
    readings = len(cases) * len(list(combinations(arms, 1 if options.design == "scores" else 2)))
    repeats = max(_MIN_REPEATS, round(_REPEATED_SHARE * readings)) if options.repeats is None else options.repeats
    study = Study(
        options.design,
        tuple(map(printable, options.question)) or _QUESTIONS[options.design],
        secrets.randbelow(MAX_SEED) if options.seed is None else options.seed,
        min(repeats, readings),
        tuple(_arm(label, path, folder) for label, path in zip(labels, arms, strict=True)),
        tuple(cases),
        **options.reading,
    )
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / STUDY_FILE, json.dumps({"format": _FORMAT, "version": _VERSION, **asdict(study)}, indent=1))
    return study


def _check_place(folder: Path, arms: Sequence[Path]) -> None:
    if os.path.lexists(folder) and not (folder.is_dir() and not any(folder.iterdir())):
        raise UsageError(f"{folder} exists, and a study is never replaced; name a new folder first, and then the arms")
    if len(arms) < 2:
        raise UsageError("a study compares at least two arms; name its new folder first, and then the arms")
    for arm in arms:
        if folder.resolve().is_relative_to(arm.resolve()):
            raise UsageError(f"the study would lie inside {arm}; choose a folder outside the scans")


def _labels(trees: list[list[ExportStack]], given: Sequence[str]) -> list[str]:
    if not given:
        found = label_tests([[entry.series for entry in tree] for tree in trees], ())
        return ["scan" + label.removeprefix("test") if label.startswith("test") else label for label in found]
    labels = [printable(label) for label in given]
    if len(labels) != len(trees) or len(set(labels) - {""}) != len(trees):
        raise UsageError("give one `label` for each arm, all different")
    return labels


def _arm(label: str, path: Path, folder: Path) -> Arm:
    path, folder = path.resolve(), folder.resolve()
    from_study = Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path
    return Arm(label, str(path), from_study.as_posix())


def _stored(entry: ExportStack, tree: list[ExportStack]) -> StoredScan:
    siblings = [other for other in tree if other.series is entry.series]
    return StoredScan(entry.series.uid, entry.series.content_digest(), siblings.index(entry))

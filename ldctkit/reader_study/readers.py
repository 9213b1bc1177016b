"""Each reader's order and answers: a file of JSON lines in readers/, which only ever grows."""

import json
import os
import random
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.provenance import digest
from ldctkit.evaluation.labels import printable
from ldctkit.reader_study.study import Study

MAX_NAME_LETTERS, MAX_COMMENT_LETTERS = 80, 2000
COMMENT = "comment"
_VERSION = 1

Field = int | str
"""A question's number, or `COMMENT`."""


class Reading(NamedTuple):
    """One screen of a reader's order."""

    case: int
    arms: tuple[int, ...]
    """As they stand on the screen."""
    is_repeat: bool


@dataclass
class Reader:
    path: Path
    name: str
    order: list[Reading]
    answers: dict[tuple[int, Field], int | str] = field(default_factory=dict)
    """By the place in `order`, and the field."""
    damaged_lines: int = 0

    @classmethod
    def sign_in(cls, folder: Path, study: Study, typed: str) -> "Reader":
        """The same name, in any case and spacing, is the same reader."""
        name = " ".join(printable(unicodedata.normalize("NFKC", typed)).split())
        if not 0 < len(name) <= MAX_NAME_LETTERS:
            raise UsageError(f"Give a name of 1 to {MAX_NAME_LETTERS} letters.")
        path = folder / "readers" / f"{digest(name.casefold())[:16]}.jsonl"
        path.parent.mkdir(exist_ok=True)
        if (reader := cls.load(path, study)) is None:
            reader = cls(path, name, reading_order(study, name.casefold()))
            _append(path, {"version": _VERSION, "reader": name, "order": reader.order})
        return reader

    @classmethod
    def load(cls, path: Path, study: Study) -> "Reader | None":
        """None if no reader has signed in there. A line that a crash has cut short is passed over."""
        lines = path.read_text("utf-8-sig", "replace").split("\n") if path.exists() else []
        lines, entries = list(filter(str.strip, lines)), []
        for line in lines:
            with suppress(ValueError):
                entries.append(json.loads(line))
        if not entries:
            return None
        head, *changes = entries
        try:
            if head["version"] > _VERSION:
                raise LdctkitError(f"{path} has version {head['version']}, which needs a newer ldctkit")
            order = [Reading(case, tuple(arms), is_repeat) for case, arms, is_repeat in head["order"]]
            shown = {(reading.case, tuple(sorted(reading.arms))) for reading in order}
            if shown != {(case, arms) for case in range(len(study.cases)) for arms in study.showings}:
                raise ValueError("the order is not of this study")
            reader = cls(path, str(head["reader"]), order, damaged_lines=len(lines) - len(entries))
            for change in changes:
                reader.check(study, change["reading"], change["field"], change["value"])
                reader.answers[change["reading"], change["field"]] = change["value"]
        except (KeyError, TypeError, ValueError, UsageError) as error:
            raise LdctkitError(f"{path} is damaged, or is of another study; restore it from a copy") from error
        return reader

    def check(self, study: Study, place: int, field: Field, value: int | str) -> None:
        if field == COMMENT:
            fits = isinstance(value, str) and len(value) <= MAX_COMMENT_LETTERS
        else:
            fits = field in range(len(study.questions)) and value in range(1, study.max_answer + 1)
        if not fits or place not in range(len(self.order)):
            raise UsageError("That is not an answer to this study.")

    def answer(self, study: Study, place: int, field: Field, value: int | str) -> None:
        """It is on the disk when this returns. An earlier answer stays in the file, and the last one counts."""
        self.check(study, place, field, value)
        time = datetime.now(UTC).isoformat(timespec="seconds")
        _append(self.path, {"reading": place, "field": field, "value": value, "time": time})
        self.answers[place, field] = value


def all_readers(folder: Path, study: Study) -> list[Reader]:
    readers = filter(None, (Reader.load(path, study) for path in folder.glob("readers/[!.]*.jsonl")))
    ordered = sorted(readers, key=lambda reader: reader.name.casefold())
    for one, other in pairwise(ordered):
        if one.name.casefold() == other.name.casefold():
            raise LdctkitError(f"{one.path} and {other.path} are of the same reader; move one of them out")
    return ordered


def reading_order(study: Study, name: str) -> list[Reading]:
    """In rounds that each hold every case once, and then the repeats.

    Two readings of a case are more than half the number of cases apart. Which arm comes in which round is random.
    """
    chance, cases = random.Random(f"{study.seed} {name}"), range(len(study.cases))
    waiting: list[list[tuple[int, ...]]] = [[] for _ in cases]
    for arms in study.showings:
        start = chance.randrange(2)
        for turn, case in enumerate(chance.sample(cases, len(cases))):  # each arm is as often first as second
            waiting[case].append(arms if (start + turn) % 2 else arms[::-1])
    for showings in waiting:
        chance.shuffle(showings)
    # A repeated choice has its sides swapped, so that a habit of taking one side does not pass for consistency.
    again = [[arms[::-1] for arms in showings] for showings in waiting]
    order: list[Reading] = []
    firsts = len(cases) * len(study.showings)
    due: set[int] = set()
    while len(order) < firsts + study.repeats:
        due = due or set(cases)
        recent = {reading.case for reading in order[max(0, len(order) - len(cases) // 2) :]}
        case = chance.choice(sorted(due - recent))
        due.remove(case)
        is_repeat = len(order) >= firsts
        order.append(Reading(case, (again if is_repeat else waiting)[case].pop(0), is_repeat))
    return order


def _append(path: Path, entry: dict[str, Any]) -> None:
    """Each entry starts its own line, whatever a crash has left at the end."""
    with path.open("ab") as file:
        file.write(b"\n" + json.dumps(entry).encode())
        file.flush()
        os.fsync(file.fileno())

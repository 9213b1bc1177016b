"""The tables of a study. They name cases by number, and hold no path and no text of a header."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from ldctkit.core.records import Row
from ldctkit.evaluation.results import Table
from ldctkit.reader_study import statistics
from ldctkit.reader_study.readers import COMMENT, Reader
from ldctkit.reader_study.study import Study

ALL = "All"
_MIN_PAIRS_FOR_KAPPA = 20
_MIN_CASES_FOR_SIGNIFICANCE = 6  # with fewer, a two-sided p is at least 2 / 2**5

Answers = dict[tuple[int, tuple[int, ...]], int]
"""By case and by arms, ascending. For a choice, 1 prefers the first of those arms, and 2 the second."""


@dataclass(frozen=True)
class Section:
    """One table, as numbers for CSV and JSON, and as text for people."""

    records: list[Row]
    table: Table


@dataclass(frozen=True)
class StudyResults:
    study: Study
    readers: Sequence[Reader]
    """Those who have answered anything."""
    by_question: dict[str, list[Section]]
    others: list[Section]
    notes: list[str]

    @classmethod
    def of(cls, study: Study, signed_in: Sequence[Reader]) -> "StudyResults":
        readers, by_question = [reader for reader in signed_in if reader.answers], {}
        for number, question in enumerate(study.questions):
            firsts, repeats = ({r.name: _answers(study, r, number, again) for r in readers} for again in (False, True))
            if study.design == "scores":
                sections = [_scores(study, firsts), _paired_tests(study, firsts)]
            else:
                sections = [_preferences(study, firsts), _choices_by_case(study, firsts)]
            by_question[question] = [*sections, _agreement(study, firsts, repeats)]
        others = [_missing(study, signed_in), _comments(study, readers)]
        return cls(study, readers, by_question, others, list(_notes(study, readers, signed_in, others[0])))

    @property
    def summary(self) -> str:
        counts = {"case": len(self.study.cases), "arm": len(self.study.arms), "reader": len(self.readers)}
        return ", ".join(f"{count} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items())

    def records(self) -> list[Row]:
        """The rows of all tables, each with its `table` and `question`."""
        rows: list[Row] = []
        for question, sections in (*self.by_question.items(), (None, self.others)):
            for section in sections:
                rows += [{"table": section.table.title, "question": question, **row} for row in section.records]
        return rows

    def readings(self) -> list[Row]:
        """Each answer as it was given, for an analysis of one's own."""
        rows: list[Row] = []
        for reader in self.readers:
            for (place, reading), (number, question) in product(
                enumerate(reader.order), enumerate(self.study.questions)
            ):
                labels, value = _labels(self.study, reading.arms), reader.answers.get((place, number))
                row: Row = {"reader": reader.name, "reading": place + 1, "case": reading.case + 1}
                if self.study.design == "scores":
                    given: Row = {"arm": labels[0], "score": value}
                else:
                    given = {"image_1": labels[0], "image_2": labels[1], "preferred": value and labels[int(value) - 1]}
                more = {"is_repeat": reading.is_repeat, "comment": reader.answers.get((place, COMMENT))}
                rows.append({**row, "question": question, **given, **more})
        return rows


def _answers(study: Study, reader: Reader, question: int, of_repeats: bool) -> Answers:
    answers = {}
    for place, (case, arms, is_repeat) in enumerate(reader.order):
        if is_repeat == of_repeats and (value := reader.answers.get((place, question))):
            is_swapped = study.design == "choice" and arms[0] > arms[1]
            answers[case, tuple(sorted(arms))] = 3 - int(value) if is_swapped else int(value)
    return answers


def _scores(study: Study, by_reader: dict[str, Answers]) -> Section:
    """Table 11 of the DnCNN-GAT paper, with a row for each case and a column for each arm."""
    records: list[Row] = []
    rows = []
    every = range(len(study.cases))
    for name, cases in (*((str(case + 1), [case]) for case in every), (ALL, every)):
        cells = []
        for arms, arm in zip(study.showings, study.arms, strict=True):
            scores = [value for case in cases for value in _given(by_reader, case, arms)]
            cells.append(f"{np.mean(scores):.2f} / {np.median(scores):g} ({len(scores)})" if scores else "–")
            if scores:
                figures = {"mean": float(np.mean(scores)), "median": float(np.median(scores)), "readings": len(scores)}
                records.append({"case": name, "arm": arm.label, **figures})
        rows.append([name, *cells])
    headings = [f"{arm.label}\nmean / median (n)" for arm in study.arms]
    return Section(records, Table("Scores", ["Case"], headings, rows if records else []))


def _paired_tests(study: Study, by_reader: dict[str, Answers]) -> Section:
    """A case gives one difference: the mean over the readers who scored both of its arms."""
    records: list[Row] = []
    rows = []
    pairs = list(combinations(study.showings, 2))
    for first, second in pairs:
        differences = []
        for case in range(len(study.cases)):
            both = [one for one in by_reader.values() if (case, first) in one and (case, second) in one]
            if both:
                differences.append(float(np.mean([one[case, second] - one[case, first] for one in both])))
        if (p := statistics.signed_rank_p(differences)) is None:
            continue
        arm, against = _labels(study, second + first)
        higher, same, lower = (int((np.sign(differences) == sign).sum()) for sign in (1, 0, -1))
        mean, adjusted = float(np.mean(differences)), min(1.0, p * len(pairs))
        counts = {"cases": len(differences), "higher": higher, "same": same, "lower": lower}
        records.append({"arm": arm, "against": against, **counts, "difference": mean, "p": p, "p_adjusted": adjusted})
        rows.append([arm, against, f"{higher} / {same} / {lower}", f"{mean:+z.2f}", _p(p), _p(adjusted)])
    headings = ["Cases\nhigher / same / lower", "Mean\ndifference", "p", "p\nBonferroni"]
    return Section(records, Table("Wilcoxon signed-rank tests over cases", ["Arm", "Against"], headings, rows))


def _preferences(study: Study, by_reader: dict[str, Answers]) -> Section:
    records: list[Row] = []
    rows = []
    groups = [(f"{ALL} readers", by_reader), *((name, {name: one}) for name, one in by_reader.items())]
    for arms, (name, group) in product(study.showings, groups if len(by_reader) > 1 else groups[1:]):
        by_case = [given for case in range(len(study.cases)) if (given := _given(group, case, arms))]
        if not (shares := [given.count(2) / len(given) for given in by_case]):
            continue
        (against, arm), rate, (low, high) = (
            _labels(study, arms),
            np.mean(shares),
            statistics.preference_interval(shares),
        )
        p = statistics.sign_test_p(shares)
        adjusted = min(1.0, p * len(study.showings))
        figures = {"rate": float(rate), "ci95_low": low, "ci95_high": high, "p": p, "p_adjusted": adjusted}
        records.append({"arm": arm, "against": against, "reader": name, "cases": len(shares), **figures})
        rows.append(
            [arm, against, name, str(len(shares)), f"{rate:.0%}", f"{low:.0%} to {high:.0%}", _p(p), _p(adjusted)]
        )
    headings = ["Cases", "Preferred", "95 % CI", "p\nsign test", "p\nBonferroni"]
    return Section(records, Table("Preference rates", ["Arm", "Against", "Reader"], headings, rows))


def _choices_by_case(study: Study, by_reader: dict[str, Answers]) -> Section:
    records: list[Row] = []
    for case, arms in product(range(len(study.cases)), study.showings):
        if given := _given(by_reader, case, arms):
            against, arm = _labels(study, arms)
            counts = {"preferred": given.count(2), "readings": len(given)}
            records.append({"case": case + 1, "arm": arm, "against": against, **counts})
    return _plain_section("Choices by case", ["Case", "Arm", "Against"], ["Preferred by", "Of readers"], records)


def _agreement(study: Study, firsts: dict[str, Answers], repeats: dict[str, Answers]) -> Section:
    compared = [("between", one, other, firsts[other]) for one, other in combinations(firsts, 2)]
    compared += [("within", name, name, repeats[name]) for name in firsts]
    records: list[Row] = []
    rows = []
    for kind, name, other, others in compared:
        if not (pairs := [(value, others[key]) for key, value in firsts[name].items() if key in others]):
            continue
        same = sum(one == two for one, two in pairs) / len(pairs)
        kappa = statistics.weighted_kappa(pairs, study.max_answer)
        figures = {"readings": len(pairs), "same_answer": same, "kappa": kappa}
        records.append({"agreement": kind, "reader": name, "other_reader": other, **figures})
        shown = "–" if kappa is None else f"{kappa:z.2f}"
        rows.append([name, other if kind == "between" else "their own repeats", str(len(pairs)), f"{same:.0%}", shown])
    headings = ["Readings", "Same answer", "Weighted kappa" if study.design == "scores" else "Kappa"]
    return Section(records, Table("Agreement between and within readers", ["Reader", "With"], headings, rows))


def _missing(study: Study, readers: Sequence[Reader]) -> Section:
    """A row for each reader and case."""
    records: list[Row] = []
    for reader in readers:
        lacking: dict[int, list[str]] = {}
        for place, (case, arms, is_repeat) in enumerate(reader.order):
            unanswered = [str(n + 1) for n in range(len(study.questions)) if (place, n) not in reader.answers]
            words = " against ".join(_labels(study, sorted(arms))) + (" (repeat)" if is_repeat else "")
            if len(unanswered) < len(study.questions):
                words += f" (question {', '.join(unanswered)})"
            if unanswered:
                lacking.setdefault(case, []).append(words)
        for case, arms_lacking in sorted(lacking.items()):
            records.append({"reader": reader.name, "case": case + 1, "missing": "; ".join(sorted(arms_lacking))})
    return _plain_section("Missing readings", ["Reader", "Case", "Arms"], [], records)


def _comments(study: Study, readers: Sequence[Reader]) -> Section:
    records: list[Row] = []
    for reader in readers:
        for place, (case, arms, _) in enumerate(reader.order):
            if comment := reader.answers.get((place, COMMENT)):
                shown = " beside ".join(_labels(study, arms))
                records.append({"reader": reader.name, "case": case + 1, "arm": shown, "comment": comment})
    return _plain_section("Comments", ["Reader", "Case", "Shown", "Comment"], [], records)


def _notes(study: Study, readers: Sequence[Reader], signed_in: Sequence[Reader], missing: Section) -> Iterator[str]:
    """What is missing, and what the study cannot show."""
    for reader in signed_in:
        questions = range(len(study.questions))
        done = sum(all((place, n) in reader.answers for n in questions) for place in range(len(reader.order)))
        if done < len(reader.order):
            yield f"{reader.name} has finished {done} of {len(reader.order)} readings."
        if reader.damaged_lines:
            yield f"The file of {reader.name} has {reader.damaged_lines} damaged lines, which were passed over."
    if not readers:
        yield "Nobody has answered yet."
        return
    if missing.records:
        yield "While readings are missing, the arms' means may rest on different cases. Tests use whole pairs only."
    if len(readers) == 1:
        yield "With one reader, this is one person's opinion. It cannot show whether another reader would agree."
    else:
        yield (
            f"The tests and intervals count cases, and hold for these {len(readers)} readers only. They cannot show "
            "how other radiologists would answer, which takes a multi-reader analysis with enough readers."
        )
    if len(study.cases) < _MIN_CASES_FOR_SIGNIFICANCE:
        yield f"With fewer than {_MIN_CASES_FOR_SIGNIFICANCE} cases, no test can reach p < 0.05, whatever the answers."
    if len(study.cases) < 2:
        yield "With one case, its arms follow each other directly, so readers remember one while they judge the next."
    if study.repeats < _MIN_PAIRS_FOR_KAPPA:
        yield f"A kappa from fewer than {_MIN_PAIRS_FOR_KAPPA} readings is very uncertain."
    yield "Cases are taken as independent. Several series of one patient are not, and make p values too small."
    yield "A difference that is not significant does not show that two arms are equivalent."
    yield "These are opinions of image quality. They do not measure whether lesions are found."


def _given(by_reader: dict[str, Answers], case: int, arms: tuple[int, ...]) -> list[int]:
    return [answers[case, arms] for answers in by_reader.values() if (case, arms) in answers]


def _labels(study: Study, arms: Sequence[int]) -> list[str]:
    return [study.arms[arm].label for arm in arms]


def _plain_section(title: str, names: list[str], figures: list[str], records: list[Row]) -> Section:
    return Section(records, Table(title, names, figures, [list(map(str, record.values())) for record in records]))


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"

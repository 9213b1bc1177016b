"""Find a study's scans again, and make sure that they are those it was created with."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from ldctkit.core.errors import LdctkitError
from ldctkit.core.progress import Progress, silent
from ldctkit.core.stack import Stack
from ldctkit.io.export import read_export
from ldctkit.io.pairing import aligned_to
from ldctkit.io.series import Series
from ldctkit.reader_study.study import StoredScan, Study


def find_scans(study: Study, folder: Path, elsewhere: Sequence[Path], progress: Progress = silent) -> list[list[Stack]]:
    """By case and arm, with their slices in one order. Raises if any has changed or gone."""

    @cache
    def series_in(place: Path) -> tuple[Series, ...]:
        return read_export(place, progress, rescale=study.rescale, spacing_mm=study.spacing_mm).series

    def find(stored: StoredScan, places: list[Path]) -> Stack | None:
        for place in places:
            for series in series_in(place):
                with suppress(LdctkitError):  # a file that cannot be read is not the same any more
                    if series.uid == stored.series_uid and series.content_digest() == stored.digest:
                        return series.stacks[stored.stack]
        return None

    found = []
    for number, case in enumerate(study.cases):
        progress("checking the scans", number, len(study.cases))
        stacks = []
        for arm, stored in zip(study.arms, case.scans, strict=True):
            known = [place.resolve() for place in (Path(arm.path), folder / arm.path_from_study) if place.exists()]
            if (stack := find(stored, [*dict.fromkeys(known), *elsewhere])) is None:
                problem = "has changed or lost files in" if known else "is no longer in"
                raise LdctkitError(
                    f"case {number + 1} of the arm '{arm.label}' {problem} {known[0] if known else arm.path}. "
                    "No answer is lost. Restore the scans as they were, or name their new place with `scans`"
                )
            stacks.append(stack)
        found.append([aligned_to(stack, stacks[0].geometry) for stack in stacks])
    return found

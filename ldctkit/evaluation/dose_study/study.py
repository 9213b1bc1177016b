"""A finished dose study: its points and verdicts, and all that is said of them in words."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass, field
from functools import cached_property
from html import escape
from typing import Any

from ldctkit.core.records import Row, Tabular, html_table
from ldctkit.evaluation.dose_study.patient import Pictures
from ldctkit.evaluation.dose_study.results import MAIN_READING, NONE, Patient, Point
from ldctkit.evaluation.dose_study.verdicts import Verdict, judge, percent
from ldctkit.evaluation.results import Table
from ldctkit.metrics.detectability import MAX_GAIN_BY_BLUR, MAX_TELLING_D_PRIME
from ldctkit.physics.lesions import Task
from ldctkit.version import __version__

FORMAT_VERSION = 1


@dataclass(frozen=True, repr=False)
class DoseStudy(Tabular):
    patients: tuple[Patient, ...]
    margin: float
    seed: int
    settings: Mapping[str, str]
    """Of each method."""
    pictures: Mapping[Task, tuple[int, Pictures]] = field(default_factory=dict)
    """For each task, the place in `patients` of the one that is shown, and its lesion."""
    skipped: tuple[str, ...] = ()
    """The series that were not studied, and why. Like `failed`, it holds paths."""
    failed: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    """What was assumed in reading the scans."""

    def __repr__(self) -> str:
        return "\n".join(verdict.sentence for verdict in self.verdicts)

    @cached_property
    def points(self) -> tuple[Point, ...]:
        """Over the patients, for each task, dose and method."""
        groups: dict[Task, dict[tuple[float, str], list[Point]]] = {}
        for patient in self.patients:
            for point in patient.points:
                groups.setdefault(point.task, {}).setdefault((point.dose, point.method), []).append(point)
        return tuple(Point.over(points) for by_place in groups.values() for points in by_place.values())

    @cached_property
    def verdicts(self) -> tuple[Verdict, ...]:
        tasks = dict.fromkeys(point.task for point in self.points)
        return tuple(judge(self.points_of(task), self.margin, self.ctdivol_mgy(task)) for task in tasks)

    def points_of(self, task: Task) -> list[Point]:
        """The first is the routine dose without denoising."""
        return [point for point in self.points if point.task == task]

    def ctdivol_mgy(self, task: Task) -> float | None:
        """The mean routine CTDIvol of the patients who had this task, if the headers of all give it."""
        values = [patient.protocol.ctdivol_mgy or 0 for patient in self.patients if task in patient.lesions]
        return sum(values) / len(values) if all(values) else None

    @property
    def scope(self) -> str:
        return "one scan" if len(self.patients) == 1 else f"{len(self.patients)} patients"

    @property
    def protocol(self) -> str:
        """In brackets, to follow `scope`, if all scans have the same."""
        protocols = {str(patient.protocol) for patient in self.patients}
        return f" ({min(protocols)})" if len(protocols) == 1 and all(protocols) else ""

    @property
    def limits(self) -> list[str]:
        """What must be said beside the verdicts."""
        limits = []
        kinds = Counter(patient.protocol.reconstruction for patient in self.patients if patient.protocol.reconstruction)
        if kinds:
            limits.append(
                f"{self._some(kinds.total())} {' or '.join(sorted(kinds))} reconstruction, for which the simulation "
                "does not hold well: a real scan at a lower dose may lose more detail than is shown here."
            )
        limits.append(
            "These are model observers, which know the lesion and its place, and not radiologists. The lower doses are "
            "simulated noise, and not scans. Confirm a saving on real scans, with readers, before changing a protocol."
        )
        if len(self.patients) == 1:
            limits.append("The intervals hold for this one scan, and say nothing of other patients.")
        protocols = {(own.protocol.kernel, own.protocol.thickness_mm) for own in self.patients}
        if len(protocols) > 1:
            limits.append(
                f"The scans have {len(protocols)} different kernels or thicknesses, and so are not one protocol."
            )
        if alone := sum(not patient.has_neighbours for patient in self.patients):
            limits.append(f"{self._some(alone)} no runs of three adjacent slices, so no neighbours were read there.")
        for task, count in Counter(task for patient in self.patients for task in patient.lesions).items():
            if count < len(self.patients):
                limits.append(f"The figures for {task.label} rest on only {count} of the {len(self.patients)} scans.")
        for task, count in Counter(task for patient in self.patients for task in patient.untested).items():
            limits.append(f"{self._some(count)} too little even tissue for {task.label}, which was not tested there.")
        if self.failed:
            limits.append(f"{len(self.failed)} more series could not be studied.")
        return limits + [f"In reading the files: {assumption}." for assumption in self.assumptions]

    def _some(self, count: int) -> str:
        if len(self.patients) == 1:
            return "The scan has"
        return f"{count} of the {len(self.patients)} scans {'has' if count == 1 else 'have'}"

    @property
    def methods_paragraph(self) -> str:
        """How the study was done, for a committee or a paper."""
        doses = [percent(dose) for dose in dict.fromkeys(point.dose for point in self.points) if dose < 1]
        lesions = Counter[Task]()
        for patient in self.patients:
            lesions.update(patient.lesions)
        tasks = "; ".join(f"{task.label}, {count} lesions" for task, count in lesions.items())
        methods = f"denoised ({'; '.join(self.settings.values())}), " if self.settings else ""
        interval = (
            "a jackknife over regions of the scan" if len(self.patients) == 1 else "Student's t over the patients"
        )
        return (
            f"Routine-dose CT of {self.scope}{self.protocol} was studied with ldctkit {__version__}, seed {self.seed}. "
            f"Scans at {', '.join(doses)} of that dose were simulated by adding reconstructed noise, with a spectrum "
            "matched to the scan's own in even soft tissue. Spheres, averaged over the thickness of each slice, were "
            f"inserted into even tissue ({tasks}). At each dose, the scan was {methods}left as it was, and averaged to "
            "slices of twice the thickness; the last two served as controls. The detectability index d′ was measured "
            "with a channelised Hotelling observer (CHO) and a non-prewhitening observer with an eye filter (NPWE), "
            "each reading the lesion's middle slice alone and with its neighbours. The 95 % intervals are from "
            f"{interval}. A dose counted as not worse if, at it and at every higher dose, the lower bound of d′ over "
            f"the routine d′ was at least {1 - self.margin:.3g} for all four readings. A method was credited with a "
            "saving only where neither control met that test, and where it exceeded both by more than "
            f"{percent(MAX_GAIN_BY_BLUR - 1)}, which is more than a plain blur gains, for lesions whose d′ without "
            f"denoising was at most {MAX_TELLING_D_PRIME:g}. No radiologist read the images, and none was acquired at "
            "a lower dose."
        )

    def tables(self, task: Task) -> list[Table]:
        """Its detectability, and the quality of its slices unless an earlier task was read in the same."""
        points, detectability, quality = self.points_of(task), [], []
        for point in points:
            names, share, figures = [percent(point.dose), point.method], point.weakest(points[0])[1], point.figures
            of_routine = f"{100 * share.value:.0f} ({100 * share.ci95[0]:.0f} to {100 * share.ci95[1]:.0f})"
            detectability.append([*names, repr(point.d_prime), of_routine, f"{100 * point.contrast_kept:.0f}"])
            quality.append([*names, *map(_shown, astuple(figures), (1, 2, 1, 1, 3))])
        headings = f"d′\n{MAIN_READING.label}", "% of routine d′\nleast favourable", "Contrast\nkept (%)"
        tables = [Table(f"Detectability of {task.label}", ("Dose", "Method"), headings, detectability)]
        if task == next(point.task for point in self.points if point.task.tissue == task.tissue):
            headings_too = "Noise\n(HU)", "Grain\n(1/mm)", "False specks\na slice", "PSNR\n(dB)", "SSIM"
            tables.append(Table("Image quality of these slices", ("Dose", "Method"), headings_too, quality))
        return tables

    def records(self) -> list[Row]:
        """A row for each task, dose and method, as in the CSV file."""
        rows = []
        for point in self._points_as_json():
            for own in point.pop("observers"):
                name = f"{own['observer']}_{'neighbours' if own['neighbours'] else 'slice'}"
                point |= {f"d_prime_{name}": own["d_prime"], f"d_prime_{name}_ci95": own["ci95"]}
            row: Row = {}
            for name, value in point.items():
                if name.endswith("ci95"):
                    row[f"{name}_low"], row[f"{name}_high"] = value
                else:
                    row[name] = None if isinstance(value, float) and math.isnan(value) else value
            rows.append(row)
        return rows

    def as_json(self) -> dict[str, Any]:
        """As `--json` prints it. `skipped` and `failed` hold paths, which may name patients."""
        patients = []
        for patient in self.patients:
            routine = {point.task: point for point in patient.points if (point.dose, point.method) == (1, NONE)}
            lesions = {task.name: count for task, count in patient.lesions.items()}
            d_primes = {task.name: point.d_prime.value for task, point in routine.items()}
            patients.append(asdict(patient.protocol) | {"lesions": lesions, "routine_d_prime": d_primes})
        return {
            "format_version": FORMAT_VERSION,
            "ldctkit": __version__,
            "verdicts": [verdict.as_json() for verdict in self.verdicts],
            "limits": self.limits,
            "points": self._points_as_json(),
            "tasks": [asdict(verdict.task) for verdict in self.verdicts],
            "margin": self.margin,
            "settings": dict(self.settings),
            "methods_paragraph": self.methods_paragraph,
            "patients": patients,
            "skipped": list(self.skipped),
            "failed": list(self.failed),
        }

    def _points_as_json(self) -> list[dict[str, Any]]:
        rows = []
        for verdict in self.verdicts:
            points, routine_mgy = self.points_of(verdict.task), self.ctdivol_mgy(verdict.task)
            rows += [
                point.as_json(points[0]) | {"ctdivol_mgy": routine_mgy and routine_mgy * point.dose} for point in points
            ]
        return rows

    def _repr_html_(self) -> str:
        sentences = [*(verdict.sentence for verdict in self.verdicts), *self.limits]
        return "".join(f"<p>{escape(sentence)}</p>" for sentence in sentences) + html_table(self.records())


def _shown(value: float, digits: int) -> str:
    return f"{value:.{digits}f}" if math.isfinite(value) else "–"

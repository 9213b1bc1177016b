"""The study of one scan: at each dose, both controls and every method are read by the observers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.progress import Progress, silent
from ldctkit.core.remembered import RememberedStack
from ldctkit.core.stack import Chunk, FloatArray, Stack
from ldctkit.core.threads import map_in_threads
from ldctkit.core.transform import PreparedTransform, Transform
from ldctkit.evaluation.dose_study.results import CONTROLS, NONE, THICKER, Figures, Patient, Point
from ldctkit.evaluation.dose_study.versions import LowerDoses, ThickerSlices
from ldctkit.evaluation.observing import LesionTrial
from ldctkit.evaluation.sites import tasks_for
from ldctkit.io.series import ScanProtocol
from ldctkit.metrics.fidelity import psnr, ssim
from ldctkit.metrics.specks import false_specks
from ldctkit.metrics.statistics import summarise
from ldctkit.metrics.texture import find_flat_patches, noise_power_spectrum
from ldctkit.metrics.windows import find_window
from ldctkit.physics.lesions import Task
from ldctkit.physics.noise_figure import FlatRegions

Pictures = dict[tuple[float, str], FloatArray]
"""One lesion, by dose and method."""

_INSERTIONS = 100


@dataclass(frozen=True)
class Design:
    """What is done to every scan."""

    doses: Sequence[float]
    """The first is 1."""
    methods: Mapping[str, Transform]
    tasks: Sequence[Task] = ()
    """By default, those that suit each scan."""
    seed: int = 0


def study_stack(
    stack: Stack, protocol: ScanProtocol, design: Design, progress: Progress = silent
) -> tuple[Patient, dict[Task, Pictures]]:
    """Methods prepare on the whole stack at each dose, without lesions, and denoise only the slices that are read."""
    stack = RememberedStack(stack)
    tasks = design.tasks or tasks_for(stack)
    trials = LesionTrial.plan(stack, tasks, _INSERTIONS)
    if not trials:
        raise LdctkitError("it has too little even tissue, or for a lung task too little lung, to insert lesions in")
    soft = next((trial for trial in trials if trial.tasks[0].tissue == "soft"), None)
    lower_doses = LowerDoses(stack, soft, design.seed)
    done, total = count(1), len(design.doses) * (2 + len(design.methods)) * sum(trial.steps for trial in trials)
    points, image_quality = [], {}
    pictures: dict[Task, Pictures] = {task: {} for trial in trials for task in trial.tasks}
    for dose in design.doses:
        noisy = lower_doses.at(dose)
        for name in (*CONTROLS, *design.methods):
            prepared = _prepared(name, noisy, design)
            for trial in trials:
                observations, slices = trial.observe(noisy, prepared, lambda: progress("reading", next(done), total))
                if trial not in image_quality:
                    image_quality[trial] = _ImageQuality(slices, trial)
                figures = image_quality[trial].of(slices.hu)
                for task, seen in observations.items():
                    points.append(Point(task, dose, name, seen.d_primes, seen.kept.mean, figures))
                    pictures[task][dose, name] = seen.picture_hu
    lesions = {task: trial.site_count * trial.rounds // len(trial.tasks) for trial in trials for task in trial.tasks}
    untested = tuple(task for task in tasks if task not in lesions)
    has_neighbours = all(trial.has_neighbours for trial in trials)
    patient = Patient(protocol, replace(stack.geometry, slices=()), has_neighbours, lesions, untested, tuple(points))
    return patient, pictures


def _prepared(name: str, stack: Stack, design: Design) -> PreparedTransform | None:
    if name == THICKER:
        return ThickerSlices(stack.geometry)
    return None if name == NONE else design.methods[name].prepare(stack, silent)


class _ImageQuality:
    """Of the slices that were read, without lesions, at places that are found once at the routine dose."""

    def __init__(self, routine: Chunk, trial: LesionTrial) -> None:
        self._routine, self._spacing_mm = routine, trial.geometry.spacing_mm
        self._window = find_window(trial.tasks[0].tissue)
        slices = zip(routine.hu, routine.padding, strict=True)
        self._regions = [FlatRegions.find(hu, padding, self._spacing_mm) for hu, padding in slices]
        self._patches = find_flat_patches(routine.hu, routine.hu, routine.padding, self._spacing_mm)

    def of(self, hu: FloatArray) -> Figures:
        routine, patches = self._routine, self._patches.cut(hu)[:: 1 + len(self._patches.corners) // 300]
        noises_hu = np.array([regions.noise_hu(image) for regions, image in zip(self._regions, hu, strict=True)])
        spectrum = noise_power_spectrum(patches, self._spacing_mm) if len(patches) else None
        psnrs = summarise([psnr(image, truth, self._window) for image, truth in zip(hu, routine.hu, strict=True)])
        return Figures(
            noise_hu=float(np.nanmedian(noises_hu)),
            grain_per_mm=spectrum.mean_per_mm if spectrum and spectrum.power_hu2_mm2.any() else np.nan,
            false_specks=float(false_specks(hu, routine.hu, routine.padding, self._spacing_mm).mean()),
            psnr_db=psnrs.mean if psnrs else np.nan,
            ssim=float(np.mean(map_in_threads(lambda image, truth: ssim(image, truth, self._window), hu, routine.hu))),
        )

"""Insert lesions into a series, denoise it with and without them, and see what is left of each."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import count, product
from typing import Any

from ldctkit.core.progress import Progress, silent
from ldctkit.core.stack import Stack
from ldctkit.core.transform import Transform
from ldctkit.evaluation.observing import LesionTrial
from ldctkit.metrics.detectability import READINGS, Estimate, Reading
from ldctkit.metrics.statistics import Summary
from ldctkit.physics.lesions import Task

DEFAULT_TASKS = tuple(Task.of(*kind) for kind in product((2.0, 3.0, 5.0, 8.0), (-30.0, 80.0, 250.0)))
MIN_GAIN = 0.97
"""A smaller fall of d′ is within what the observers' channels miss, and counts as none."""
_INSERTIONS = 32


@dataclass(frozen=True)
class LesionResult:
    """One task, before and after denoising."""

    task: Task
    kept: Summary
    """The share of its contrast that reaches the output, over the places where it was inserted."""
    before: dict[Reading, Estimate]
    after: dict[Reading, Estimate]

    @property
    def reading(self) -> Reading:
        """The least favourable one: that with the lowest gain, among those that clearly lose if any does."""
        gains = {reading: self.after[reading] / before for reading, before in self.before.items()}
        return min(gains, key=lambda reading: (gains[reading].ci95[1] >= MIN_GAIN, gains[reading].value))

    @property
    def gain(self) -> Estimate:
        """d′ after over d′ before, for `reading`."""
        return self.after[self.reading] / self.before[self.reading]

    @property
    def is_worse(self) -> bool:
        return self.gain.ci95[1] < MIN_GAIN

    @property
    def diameter_mm(self) -> float:
        return self.task.diameter_mm

    @property
    def contrast_hu(self) -> float:
        return self.task.contrast_hu

    @property
    def d_prime_before(self) -> float:
        return self.before[self.reading].value

    @property
    def d_prime_after(self) -> float:
        return self.after[self.reading].value

    def as_json(self) -> dict[str, Any]:
        """The least favourable reading stands at the top, and all of them under `observers`."""
        observers = {}
        for reading, before in self.before.items():
            after = self.after[reading]
            observers[reading] = asdict(reading) | before.as_json("d_prime_before") | after.as_json("d_prime_after")
            observers[reading] |= (after / before).as_json("gain")
        own = {"task": self.task.name, "diameter_mm": self.diameter_mm, "contrast_hu": self.contrast_hu}
        return own | {"kept": asdict(self.kept), **observers[self.reading], "observers": list(observers.values())}


@dataclass(frozen=True)
class Probe:
    method: str
    settings: str
    lesions: tuple[LesionResult, ...]
    untested: tuple[Task, ...] = ()
    """Those for which the series has too little even tissue."""

    def as_json(self) -> dict[str, Any]:
        lesions, untested = [lesion.as_json() for lesion in self.lesions], [task.name for task in self.untested]
        return {"method": self.method, "settings": self.settings, "lesions": lesions, "untested": untested}


def run_probe(stack: Stack, method: Transform, tasks: Sequence[Task] = (), progress: Progress = silent) -> Probe | None:
    """None if the series has too little even tissue for any of the tasks."""
    tasks = tasks or DEFAULT_TASKS
    trials = LesionTrial.plan(stack, tasks, _INSERTIONS)
    if not trials:
        return None
    prepared, done, total = method.prepare(stack, progress), count(1), sum(trial.steps for trial in trials)
    found = {}
    for trial in trials:
        before, _ = trial.observe(stack)
        after, _ = trial.observe(stack, prepared, lambda: progress("inserting lesions", next(done), total))
        readings = [reading for reading in READINGS if trial.has_neighbours or not reading.neighbours]
        for task in trial.tasks:
            d_primes = ({reading: seen[task].d_primes[reading] for reading in readings} for seen in (before, after))
            found[task] = LesionResult(task, after[task].kept, *d_primes)
    description = method.describe()
    lesions = tuple(found[task] for task in tasks if task in found)
    untested = tuple(task for task in tasks if task not in found)
    return Probe(str(description.settings["method"]), str(description), lesions, untested)

"""What a dose study measured, for each patient and over all of them."""

import math
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass
from typing import Any

import numpy as np

from ldctkit.core.geometry import Geometry
from ldctkit.io.series import ScanProtocol
from ldctkit.metrics.detectability import READINGS, Estimate, Reading
from ldctkit.physics.lesions import Task

NONE, THICKER = "none", "thicker-slices"
CONTROLS = (NONE, THICKER)
"""They stand where a method's name does."""
MAIN_READING = READINGS[0]
"""The one that is quoted as d′: it sees the most, and so thicker slices do not flatter it."""


@dataclass(frozen=True)
class Figures:
    """Of the slices that were read, without lesions. The reference is the routine dose."""

    noise_hu: float
    grain_per_mm: float
    """The mean frequency of the noise."""
    false_specks: float
    """In each slice."""
    psnr_db: float
    ssim: float


@dataclass(frozen=True)
class Point:
    """One task at one dose, after one method or control."""

    task: Task
    dose: float
    method: str
    d_primes: dict[Reading, Estimate]
    contrast_kept: float
    figures: Figures

    @classmethod
    def over(cls, patients: Sequence["Point"]) -> "Point":
        """Each patient counts the same."""
        first = patients[0]
        d_primes = {reading: Estimate.over([point.d_primes[reading] for point in patients]) for reading in READINGS}
        values = np.ma.masked_invalid([astuple(point.figures) for point in patients])
        figures = Figures(*values.mean(axis=0).filled(math.nan).tolist())
        kept = float(np.mean([point.contrast_kept for point in patients]))
        return cls(first.task, first.dose, first.method, d_primes, kept, figures)

    @property
    def d_prime(self) -> Estimate:
        return self.d_primes[MAIN_READING]

    def weakest(self, routine: "Point") -> tuple[Reading, Estimate]:
        """The least favourable reading, and its d′ over that of `routine`."""
        shares = {reading: own / routine.d_primes[reading] for reading, own in self.d_primes.items()}
        return min(shares.items(), key=lambda entry: entry[1].ci95[0])

    def as_json(self, routine: "Point") -> dict[str, Any]:
        observers = []
        for reading, own in self.d_primes.items():
            share = own / routine.d_primes[reading]
            observers.append(asdict(reading) | {"d_prime": own.value, "ci95": own.ci95} | share.as_json("of_routine"))
        row = {"task": self.task.name, "dose": self.dose, "method": self.method}
        row |= {
            "d_prime": self.d_prime.value,
            "ci95": self.d_prime.ci95,
            **self.weakest(routine)[1].as_json("of_routine"),
        }
        return row | {"contrast_kept": self.contrast_kept, **asdict(self.figures), "observers": observers}


@dataclass(frozen=True)
class Patient:
    """Or a phantom. It holds nothing that names one."""

    protocol: ScanProtocol
    geometry: Geometry
    """Without its slices."""
    has_neighbours: bool
    """Without adjacent slices, neither the observers nor the thicker slices have any to use."""
    lesions: dict[Task, int]
    """How many were inserted."""
    untested: tuple[Task, ...]
    points: tuple[Point, ...]

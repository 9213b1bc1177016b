"""How often the dose study's 95 % intervals cover the closed form, in water whose noise has a known spectrum.

python -m tests.benchmarks.dose_study_coverage [SEEDS]

Each seed draws both the phantom's own noise and the simulated noise anew.
"""

import math
import sys
from collections import defaultdict

import numpy as np

from ldctkit.evaluation.dose_study.patient import Design, study_stack
from ldctkit.io.arrays import ArrayStack
from ldctkit.io.series import ScanProtocol
from ldctkit.metrics.detectability import READINGS
from ldctkit.physics.lesions import PRESETS
from tests.support.observers import SPACING_MM, THICKNESS_MM, expected_d_prime, water

TASKS, DOSES = (PRESETS["liver"], PRESETS["stone"]), (1.0, 0.5, 0.25)


def main(seeds="100"):
    routine = {(task, reading): expected_d_prime(task, reading, "ramp") for task in TASKS for reading in READINGS}
    found = defaultdict(list)
    for seed in range(int(seeds)):
        stack = ArrayStack(water((12, 192, 192), seed=seed), SPACING_MM, THICKNESS_MM)
        for point in study_stack(stack, ScanProtocol(), Design(DOSES, {}, TASKS, seed))[0].points:
            for reading, d_prime in point.d_primes.items() if point.method == "none" else ():
                truth = routine[point.task, reading] * math.sqrt(point.dose)
                is_covered = d_prime.ci95[0] <= truth <= d_prime.ci95[1]
                found[point.task.name, reading.label, point.dose].append((d_prime.value / truth, is_covered))
    print("| Task | Reading | Dose | d′ over the closed form | SD | Covered |")
    for place, results in sorted(found.items()):
        ratios, covered = np.transpose(results)
        print(
            "|", *(f"{part} |" for part in place), f"{ratios.mean():.3f} | {ratios.std():.3f} | {covered.sum():.0f} |"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])

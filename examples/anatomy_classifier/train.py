"""The recipe of the classifier behind `--anatomy builtin`.

    python examples/anatomy_classifier/train.py ROUTINE --out regions.safetensors
    python examples/anatomy_classifier/train.py ROUTINE --validate

ROUTINE holds the scans that the shipped experts are trained on: a folder for each, named after its collection.
`--validate` trains three times, leaving out a third of the patients each time, and scores on those left out.
"""

import argparse
import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from variation import distorted, drawn, varied

from ldctkit.core.geometry import Geometry
from ldctkit.core.stack import Chunk
from ldctkit.io.export import read_export
from ldctkit.methods.aide.anatomy.builtin import CLASSES, RegionClassifier, thumbnail
from ldctkit.methods.aide.structures import HEAD, OTHER, likeliest

LETTERS = {
    "C": {"chest"},
    "A": {"abdomen"},
    "P": {"pelvis"},
    "O": {OTHER},
    "n": {OTHER, "chest"},
    "d": {"chest", "abdomen"},
    "i": {"abdomen", "pelvis"},
    "t": {"pelvis", OTHER},
}
SLICES_A_RUN, VARIANTS, DRAWINGS, BATCH, FOLDS = 3, 8, 700, 48, 3


@dataclass(frozen=True)
class Scan:
    chunk: Chunk
    geometry: Geometry
    labels: list[set[str]]


def read_scans(routine):
    scans = []
    for collection, patients in tomllib.loads(Path(__file__).with_name("labels.toml").read_text()).items():
        for folder, letters in zip(sorted(routine.glob(f"{collection}-*")), patients, strict=True):
            (series,) = read_export(folder).sound_series()
            (stack,) = series.stacks
            labels = [LETTERS[letter] for letter in letters for _ in range(SLICES_A_RUN)]
            scans.append(Scan(stack.read(range(len(stack))), stack.geometry, labels))
    return scans


def examples_of(scan, random):
    images = [thumbnail(hu, scan.geometry.spacing_mm) for hu in scan.chunk.hu]
    labelled = list(zip(images, scan.labels, strict=True))
    return [(varied(image, random), label) for image, label in labelled for _ in range(VARIANTS)]


def train(examples, steps):
    torch.manual_seed(0)
    images = torch.from_numpy(np.stack([image for image, _ in examples]))
    targets = torch.tensor([[(region in label) / len(label) for region in CLASSES] for _, label in examples])
    chances = targets @ targets.sum(dim=0).reciprocal()  # each region is drawn equally often
    classifier = RegionClassifier()
    optimizer = torch.optim.AdamW(classifier.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=steps, pct_start=0.15)
    for _ in range(steps):
        batch = torch.multinomial(chances, BATCH)
        logits = classifier(distorted(images[batch]))
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, targets[batch], label_smoothing=0.02).backward()
        optimizer.step()
        schedule.step()
    return classifier.eval()


def validate(scans, examples, drawings, steps):
    """Single slices, without smoothing along z. Slices on a border are not scored."""
    counts = {label: dict.fromkeys(CLASSES, 0) for label in CLASSES}
    order = sorted(range(len(scans)), key=lambda number: {"pelvis"} in scans[number].labels)  # a pelvis for each fold
    for fold in range(FOLDS):
        left_out = order[fold::FOLDS]
        classifier = train([one for kept in order if kept not in left_out for one in examples[kept]] + drawings, steps)
        for scan in (scans[number] for number in left_out):
            for label, description in zip(scan.labels, classifier.describe(scan.chunk, scan.geometry), strict=True):
                if len(label) == 1:
                    found = likeliest(description)[0]  # a head is told by a rule, from among the others
                    counts[next(iter(label))][OTHER if found == HEAD else found] += 1
    for label, found in counts.items():
        print(f"{label:8} {found[label]} of {sum(found.values())} right; taken for {found}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("routine", type=Path)
    parser.add_argument("--out", type=Path)
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--steps", type=int, default=4000)
    arguments = parser.parse_args()
    if not (arguments.out or arguments.validate):
        parser.error("give --out, --validate or both")

    random = np.random.default_rng(0)
    scans = read_scans(arguments.routine)
    examples = [examples_of(scan, random) for scan in scans]
    drawings = [(drawn(random), {OTHER}) for _ in range(DRAWINGS)]
    if arguments.validate:
        validate(scans, examples, drawings, arguments.steps)
    if arguments.out:
        classifier = train([one for scan in examples for one in scan] + drawings, arguments.steps)
        classifier.save(arguments.out, {"labels": "model-labelled", "patients": len(scans), "steps": arguments.steps})


if __name__ == "__main__":
    main()

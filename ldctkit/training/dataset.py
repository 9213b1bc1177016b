"""Find the slices to train on, and hold some out."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.progress import Progress
from ldctkit.core.stack import Stack
from ldctkit.core.transformed import TransformedStack
from ldctkit.io.export import Export, read_export
from ldctkit.io.pairing import ExportStack, aligned, match_stacks, stacks_in
from ldctkit.methods.learned.plan import TrainingSlice
from ldctkit.methods.safeguards import blur
from ldctkit.physics.noise_estimation import estimate_noise
from ldctkit.simulation.simulate import Simulate
from ldctkit.training.request import TrainingRequest

MIN_SLICES = 4
MIN_SIDE = 64
_HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class Dataset:
    slices: tuple[TrainingSlice, ...]
    description: str
    split: str
    """How slices were held out, in words."""
    notes: tuple[str, ...] = ()
    """What was assumed in reading the scans."""

    def digest(self) -> str:
        """Tells whether a resumed run has the same data."""
        names = [
            (
                item.held_out,
                [stack.geometry.slices[item.index].identity for stack in (item.stack, item.low_dose) if stack],
            )
            for item in self.slices
        ]
        return hashlib.sha256(repr(names).encode()).hexdigest()


@dataclass(frozen=True, eq=False)
class _Scan:
    member: ExportStack
    low_dose: Stack | None

    @property
    def size(self) -> int:
        return len(self.member.stack)

    def slices(self, held_out: Callable[[int], bool]) -> list[TrainingSlice]:
        return [TrainingSlice(self.member.stack, index, held_out(index), self.low_dose) for index in range(self.size)]


def load_dataset(
    request: TrainingRequest, progress: Progress, simulations: Sequence[Mapping[str, Any]] = ()
) -> Dataset:
    """With `simulations`, which are options of `simulate`, slices without a real low dose get one of those in turn."""
    notes: list[str] = []

    def read(root: Path) -> list[ExportStack]:
        found = _usable(root, read_export(root, progress, **request.reading))
        notes.extend(note for member in found for note in member.series.notes)
        return found

    scans = _scans(request.full_dose, request.low, read)
    count = sum(scan.size for scan in scans)
    if count < MIN_SLICES:
        raise LdctkitError(f"{request.full_dose} holds {count} axial slices, and training needs at least {MIN_SLICES}")
    if request.validation:
        others = _scans(request.validation, request.validation_low, read)
        slices, split = _whole_scans(scans, others), "the validation folder"
        identities = [{_identity(item) for item in slices if item.held_out == side} for side in (False, True)]
        if shared := len(identities[0] & identities[1]):
            raise LdctkitError(f"{shared} slices of {request.validation} are also in {request.full_dose}; part them")
    else:
        slices, split = _split(scans, np.random.default_rng(request.seed))
    held_out = sum(item.held_out for item in slices)
    pairs = "real low-dose pairs" if request.low else "simulated low dose"
    description = f"{len(slices) - held_out} slices with {pairs}"
    if simulations:
        slices = _with_simulated_partners(slices, [Simulate.create(**one, seed=request.seed) for one in simulations])
    return Dataset(tuple(slices), description, f"{held_out} slices held out: {split}", tuple(dict.fromkeys(notes)))


def _with_simulated_partners(slices: Sequence[TrainingSlice], simulations: Sequence[Simulate]) -> list[TrainingSlice]:
    """Each slice's noise is fixed, as in a stored data set, and is computed when the slice is read."""
    partner = cache(TransformedStack.of)
    return [
        item if item.low_dose else replace(item, low_dose=partner(item.stack, simulation))
        for item, simulation in zip(slices, cycle(simulations))
    ]


def _identity(item: TrainingSlice) -> str:
    return item.stack.geometry.slices[item.index].identity


def _scans(full_dose: Path, low: Path | None, read: Callable[[Path], list[ExportStack]]) -> list[_Scan]:
    found = read(full_dose)
    if low is None:
        return [_Scan(member, None) for member in found]
    scans = [_Scan(full, aligned(partner, full)) for full, partner in match_stacks(found, read(low)).items()]
    for scan in scans:
        _check_pair(scan)
    return scans


def _usable(root: Path, export: Export) -> list[ExportStack]:
    found = [member for member in stacks_in(export) if member.series.made_by != "denoise"]
    found = [member for member in found if member.stack.geometry.is_axial]
    if not (found := [member for member in found if min(member.stack.geometry.shape) >= MIN_SIDE]):
        raise LdctkitError(
            f"{root} holds nothing to train on: that takes axial CT of at least {MIN_SIDE} x {MIN_SIDE} pixels, "
            "which ldctkit has not denoised"
        )
    return found


def _check_pair(scan: _Scan) -> None:
    """Positions can agree where the images do not, and a network would learn whatever the difference is."""
    assert scan.low_dose
    full, low = scan.member.stack.sample(3), scan.low_dose.sample(3)
    inside = ~(full.padding | low.padding) & (blur(full.hu) > -500)
    if not inside.any():
        return
    full_noise, low_noise = (estimate_noise(side.hu, side.padding).sigma_hu for side in (full, low))
    if low_noise <= full_noise:
        raise LdctkitError(
            f"the low dose of {scan.member} is no noisier than the full ({low_noise:.0f} and {full_noise:.0f} HU); "
            "are the two swapped?"
        )
    if (apart_hu := float(np.sqrt(np.mean(blur(low.hu - full.hu)[inside] ** 2)))) > max(low_noise, 10.0):
        raise LdctkitError(
            f"the low dose of {scan.member} shows other anatomy than the full (they differ by {apart_hu:.0f} HU "
            "beyond noise); pairs must be registered, or leave out `low`"
        )


def _split(scans: Sequence[_Scan], random: np.random.Generator) -> tuple[list[TrainingSlice], str]:
    ways: dict[str, Callable[[_Scan], str]] = {
        "patient": lambda scan: scan.member.series.patient_id,
        "top-level folder": lambda scan: scan.member.series.folder.partition("/")[0],
    }
    for unit, key in ways.items():
        names = list(dict.fromkeys(map(key, scans)))
        if len(names) > 1:
            sizes = {name: sum(scan.size for scan in scans if key(scan) == name) for name in names}
            largest = max(names, key=sizes.__getitem__)  # stays in training, or little might be left
            others = [name for name in names if name != largest]
            chosen = {others[place] for place in random.permutation(len(others))[: _held_out_count(len(names))]}
            sides = [[scan for scan in scans if (key(scan) in chosen) == side] for side in (False, True)]
            return _whole_scans(*sides), f"by {unit}, {len(chosen)} of {len(names)}"
    return _slice_block(scans), "by slice block, as there is one patient"


def _whole_scans(training: Sequence[_Scan], validation: Sequence[_Scan]) -> list[TrainingSlice]:
    return [
        *(item for scan in training for item in scan.slices(lambda index: False)),
        *(item for scan in validation for item in scan.slices(lambda index: True)),
    ]


def _slice_block(scans: Sequence[_Scan]) -> list[TrainingSlice]:
    """The last positions, in all phases and reconstructions alike; at a single position, the last frames."""
    places = [
        [(round(info.position_mm, 1), info.time_index) for info in scan.member.stack.geometry.slices] for scan in scans
    ]
    order = sorted({place for scan in places for place in scan})
    positions = sorted({position for position, _ in order})
    if len(order) == 1:
        raise LdctkitError("all slices lie at one position and time, so none can be held out; give `validation`")
    start = (
        (positions[-_held_out_count(len(positions))], 0) if len(positions) > 1 else order[-_held_out_count(len(order))]
    )
    return [
        item
        for scan, own in zip(scans, places, strict=True)
        for item in scan.slices([place >= start for place in own].__getitem__)
    ]


def _held_out_count(count: int) -> int:
    return max(1, round(count * _HELD_OUT_SHARE))

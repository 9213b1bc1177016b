"""The whole workflow on a phantom: simulate a low dose, denoise it, and report."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ldctkit.batch.results import BatchObserver
from ldctkit.batch.run import run_batch
from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.progress import Progress, silent
from ldctkit.core.stack import FloatArray
from ldctkit.core.transform import Transform
from ldctkit.evaluation.call import evaluate
from ldctkit.evaluation.results import CaseResult, Evaluation
from ldctkit.io.arrays import transform_array
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.methods.denoising import Denoise
from ldctkit.metrics.windows import SOFT_TISSUE
from ldctkit.physics.phantoms import body_phantom, perfusion_phantom
from ldctkit.simulation.simulate import Simulate

ROUTINE, LOW, DENOISED, PICTURE, REPORT = "routine-dose", "low-dose", "denoised", "before-after.png", "report.html"
DOSE = 0.25
PERFUSION = "perfusion"
_SLICES, _FRAMES = 8, 20
_PERFUSION_REGIONS = ("left_ventricle", "myocardium", "defect")
_ROUTINE_NOISE_HU = 14.0
_METRICS = "psnr,ssim,rmse,mse,niqe,noise,bias,anatomy,nps,specks"  # FID and KID would need a download
_TITLES = {"input": f"Simulated {DOSE:.0%} dose", "test": "Denoised with F2N", "reference": "Routine dose"}
_NIGHT, _PALE = "#0e1622", "#9fb0c5"
_RECORD = ".ldctkit-demo"
_RECORD_HEADING = "ldctkit demo, format 1: the SHA-256 of each file that it may replace\n"


def run_demo(folder: Path, *, perfusion: bool = False, device: str = "auto", progress: Progress = silent) -> Evaluation:
    """The result's figures can be used, but not its scans, which have moved into `folder`."""
    numbers = range(1, 1 + (_FRAMES if perfusion else _SLICES))
    images = [f"{series}/{number:04}.dcm" for series in (ROUTINE, LOW, DENOISED) for number in numbers]
    with replacing_earlier_demo(folder, [*images, PICTURE, REPORT]) as scratch:
        progress("making the phantom", 0, 1)
        regions = _write_heart(scratch / ROUTINE) if perfusion else _write_body(scratch / ROUTINE)
        _apply(Simulate.create(dose=DOSE), scratch / ROUTINE, scratch / LOW, progress)
        _apply(Denoise.create("f2n", device=device), scratch / LOW, scratch / DENOISED, progress)
        evaluation = evaluate(
            scratch / DENOISED,
            input=scratch / LOW,
            reference=scratch / ROUTINE,
            metrics=f"{_METRICS},tssim" if perfusion else _METRICS,
            tac=regions,
            probe=not perfusion,
            lesion=() if perfusion else ("liver", "stone"),
            device=device,
            report=scratch / REPORT,
            progress=progress,
        )
        _save_picture(evaluation.results[0], scratch / PICTURE)
    return evaluation


def _write_body(folder: Path) -> list[str]:
    """It has no regions for time curves."""
    phantom = body_phantom(slices=_SLICES)
    _write_routine_scan(folder, phantom.hu, "Body phantom", phantom.spacing_mm, phantom.slice_spacing_mm)
    return []


def _write_heart(folder: Path) -> list[str]:
    """Returns the largest circle within each part whose time curve matters."""
    from scipy.ndimage import distance_transform_edt

    phantom, regions = perfusion_phantom((384, 384), _FRAMES), []
    _write_routine_scan(
        folder, phantom.hu[:, None], "Perfusion phantom", phantom.spacing_mm, 5.0, phantom.times_s.tolist()
    )
    for name in _PERFUSION_REGIONS:
        depths_px = distance_transform_edt(phantom.masks[name])
        y, x = np.unravel_index(depths_px.argmax(), depths_px.shape)
        regions.append(f"{x},{y},{int(depths_px.max()) - 1}")
    return regions


def _write_routine_scan(
    folder: Path,
    clean_hu: FloatArray,
    description: str,
    spacing_mm: tuple[float, float],
    slice_step_mm: float,
    times_s: Sequence[float] | None = None,
) -> None:
    grid: dict[str, Any] = {"spacing_mm": spacing_mm, "slice_step_mm": slice_step_mm}
    hu, named = (
        transform_array(Simulate.create(noise_hu=_ROUTINE_NOISE_HU), clean_hu, **grid),
        {"PatientName": "ldctkit^Demo"},
    )
    write_synthetic_series(folder, hu, description=description, attributes=named, times_s=times_s, **grid)


def _apply(transform: Transform, source: Path, out: Path, progress: Progress) -> None:
    for result in run_batch(source, out, transform, observer=_Forwarding(transform.kind, progress)):
        if result.status != "done":
            raise LdctkitError(f"could not {transform.kind} the phantom: {result.reason}")


@dataclass(frozen=True)
class _Forwarding(BatchObserver):
    step: str
    progress: Progress

    def advanced(self, number: int, phase: str, done: int, total: int) -> None:
        self.progress(f"{self.step}: {phase}", done, total)


def _save_picture(result: CaseResult, path: Path) -> None:
    from matplotlib.figure import Figure

    scans = result.case.scans
    figure = Figure((5.2 * len(scans), 6), facecolor=_NIGHT, layout="constrained")
    for axes, scan in zip(figure.subplots(1, len(scans)), scans, strict=True):
        scores = result.scores[scan.label]
        caption = f"noise {scores['noise_hu'].mean:.0f} HU"
        if "psnr" in scores:
            caption += f", PSNR {scores['psnr'].mean:.1f} dB ({SOFT_TISSUE})"
        axes.imshow(SOFT_TISSUE.scale(scan.stack.sample(1).hu[0]), cmap="gray", vmin=0, vmax=1, interpolation="nearest")
        axes.set_title(_TITLES[scan.role], color="white", fontsize=16)
        axes.set_xlabel(caption, color=_PALE, fontsize=11)
        axes.set(xticks=[], yticks=[])
    figure.savefig(path, dpi=100)


@contextmanager
def replacing_earlier_demo(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yields a scratch folder to make these files in. They are moved into `folder` if all goes well."""
    targets, record = [folder / name for name in names], folder / _RECORD
    known = record.read_text().split() if record.is_file() else []
    for place in sorted({folder, *(target.parent for target in targets)}):
        if place.exists() and not place.is_dir():
            raise UsageError(f"{place} is not a folder; name another folder for the demo")
    for target in targets:
        if target.exists() and not (target.is_file() and _digest(target) in known):
            raise UsageError(f"{target} is not the demo's own file, and would be lost; name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f"{_RECORD}-", dir=folder) as scratch:
        yield Path(scratch)
        made = [Path(scratch, name) for name in names]
        # The old files stay on record, so that a run that is cut off among the moves can be repeated.
        digests = {_digest(path) for path in (*made, *targets) if path.exists()}
        record.write_text(_RECORD_HEADING + "\n".join(sorted(digests)) + "\n")
        for path, target in zip(made, targets, strict=True):
            target.parent.mkdir(exist_ok=True)
            path.replace(target)


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()

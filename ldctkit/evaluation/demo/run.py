"""Make the demo's series, picture and report."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ldctkit.batch.results import BatchObserver
from ldctkit.batch.run import run_batch
from ldctkit.core.errors import LdctkitError
from ldctkit.core.progress import Progress, silent
from ldctkit.core.transform import Transform
from ldctkit.evaluation.demo.folder import replacing_earlier_demo
from ldctkit.evaluation.demo.picture import save_before_and_after
from ldctkit.evaluation.report.page import write_report
from ldctkit.evaluation.results import Evaluation
from ldctkit.evaluation.run import evaluate
from ldctkit.io.arrays import transform_array
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.methods.denoising import Denoise
from ldctkit.physics.phantoms import body_phantom
from ldctkit.simulation.simulate import Simulate

ROUTINE, LOW, DENOISED, PICTURE, REPORT = "routine-dose", "low-dose", "denoised", "before-after.png", "report.html"
DOSE = 0.25
_SLICES = 6
_ROUTINE_NOISE_HU = 14.0
_METRICS = "psnr,ssim,rmse,mse,niqe,noise,bias,anatomy,nps"  # FID and KID would need a download


def run_demo(folder: Path, *, device: str = "auto", progress: Progress = silent) -> Evaluation:
    """The result's figures can be used, but not its scans, which have moved into `folder`."""
    method = Denoise.create("f2n", device=device)
    images = [f"{series}/{number:04}.dcm" for series in (ROUTINE, LOW, DENOISED) for number in range(1, _SLICES + 1)]
    with replacing_earlier_demo(folder, [*images, PICTURE, REPORT]) as scratch:
        progress("making the phantom", 0, 1)
        _write_routine_scan(scratch / ROUTINE)
        _apply(Simulate.create(dose=DOSE), scratch / ROUTINE, scratch / LOW, progress)
        _apply(method, scratch / LOW, scratch / DENOISED, progress)
        evaluation = evaluate(
            scratch / DENOISED,
            input=scratch / LOW,
            reference=scratch / ROUTINE,
            metrics=_METRICS,
            probes=(method,),
            progress=progress,
        )
        progress("drawing", 0, 1)
        titles = {"input": f"Simulated {DOSE:.0%} dose", "test": "Denoised with F2N", "reference": "Routine dose"}
        save_before_and_after(evaluation.results[0], titles, scratch / PICTURE)
        write_report(evaluation, scratch / REPORT)
    return evaluation


def _write_routine_scan(folder: Path) -> None:
    phantom = body_phantom(slices=_SLICES)
    grid: dict[str, Any] = {"spacing_mm": phantom.spacing_mm, "slice_step_mm": phantom.slice_spacing_mm}
    hu = transform_array(Simulate.create(noise_hu=_ROUTINE_NOISE_HU), phantom.hu, **grid)
    write_synthetic_series(folder, hu, description="Body phantom", attributes={"PatientName": "ldctkit^Demo"}, **grid)


def _apply(operation: Transform, source: Path, out: Path, progress: Progress) -> None:
    for result in run_batch(source, out, operation, observer=_Forwarding(operation.kind, progress)):
        if result.status != "done":
            raise LdctkitError(f"could not {operation.kind} the phantom: {result.reason}")


@dataclass(frozen=True)
class _Forwarding(BatchObserver):
    step: str
    progress: Progress

    def advanced(self, number: int, phase: str, done: int, total: int) -> None:
        self.progress(f"{self.step}: {phase}", done, total)

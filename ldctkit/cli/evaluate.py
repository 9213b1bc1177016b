"""ldctkit evaluate"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ldctkit.cli.common import Device, Json, Quiet, Seed
from ldctkit.cli.console import show_json
from ldctkit.cli.options import with_option_group
from ldctkit.core.errors import UsageError

if TYPE_CHECKING:
    from ldctkit.evaluation.settings import Regions

_METRICS_HELP = (
    "Only these, with commas between: psnr, ssim, rmse, mse, niqe, fid, kid, tssim, noise, bias, anatomy, nps. "
    "[default: all that the series allow]"
)


def _regions(
    cnr: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="ROI ROI", help="Contrast-to-noise ratio of a target against its background."),
    ] = None,
    mtf_edge: Annotated[str | None, typer.Option(metavar="ROI", help="MTF from a straight or round edge.")] = None,
    mtf_wire: Annotated[str | None, typer.Option(metavar="ROI", help="MTF from a wire.")] = None,
    tac: Annotated[str | None, typer.Option(metavar="ROI", help="Time-attenuation curve of a dynamic series.")] = None,
) -> "Regions":
    from ldctkit.evaluation.settings import Regions

    return Regions.parse(cnr=cnr, mtf_edge=mtf_edge, mtf_wire=mtf_wire, tac=tac)


@with_option_group("regions", _regions)
def evaluate(
    *,
    tests: Annotated[list[Path], typer.Argument(metavar="TEST...", help="What to judge: one folder for each method.")],
    reference: Annotated[Path | None, typer.Option(metavar="FULL", help="The full-dose scan.")] = None,
    low: Annotated[
        Path | None, typer.Option("--input", metavar="LOW", help="The scan that TEST was made from.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a self-contained report.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the scores of every slice.")] = None,
    label: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Names a TEST; one for each.")] = None,
    metrics: Annotated[list[str] | None, typer.Option(metavar="NAMES", help=_METRICS_HELP)] = None,
    window: Annotated[
        tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="Score within these HU. [default: -160 240]")
    ] = None,
    preset: Annotated[str | None, typer.Option(metavar="NAME", help="A window: soft, lung, brain or full.")] = None,
    body: Annotated[bool, typer.Option("--body", help="Score the patient only, not the whole image.")] = False,
    regions: "Regions",
    probe: Annotated[
        list[str] | None, typer.Option(metavar="METHOD", help="Insert lesions into LOW, and run this method on it.")
    ] = None,
    strength: Annotated[float | None, typer.Option(help="The strength of the probed method. [default: 1]")] = None,
    weights: Annotated[Path | None, typer.Option(metavar="FILE", help="The weights of the probed method.")] = None,
    routine: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Routine-dose scans for FID and KID, in place of FULL.")
    ] = None,
    niqe_model: Annotated[Path | None, typer.Option(metavar="FILE", help="A model made by `ldctkit fit-niqe`.")] = None,
    inception_weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For FID and KID, in place of the model hub's.")
    ] = None,
    device: Device = "auto",
    seed: Seed = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing report or CSV file.")] = False,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Measure image quality, with a reference or without, and compare methods.

    An ROI is a circle, X,Y,RADIUS in pixels from the top left. Add @SLICE or @FIRST-LAST to keep it to some slices,
    which count from 1 at the lowest position.
    """
    from ldctkit.cli.evaluation_tables import show_evaluation
    from ldctkit.cli.progress import ProgressDisplay
    from ldctkit.evaluation import export, outputs, run
    from ldctkit.methods.denoising import Denoise

    if window and preset:
        raise UsageError("give --window or --preset, not both")
    if not probe and (weights or strength is not None):
        raise UsageError("--strength and --weights describe the method of --probe; name it")
    outputs.check_outputs(csv, report, overwrite=overwrite)
    probes = tuple(
        Denoise.create(name, strength=1.0 if strength is None else strength, weights=weights, device=device, seed=seed)
        for name in dict.fromkeys(probe or ())
    )
    with ProgressDisplay(quiet) as progress:
        evaluation = run.evaluate(
            *tests,
            reference=reference,
            input=low,
            labels=label or (),
            metrics=",".join(metrics or ()),
            window=window or preset or "soft",
            body=body,
            regions=regions,
            probes=probes,
            routine=routine,
            niqe_model=niqe_model,
            inception_weights=inception_weights,
            device=device,
            progress=progress,
        )
    if csv:
        export.write_csv(evaluation, csv)
    if report:
        from ldctkit.evaluation.report.page import write_report

        write_report(evaluation, report)
    if json:
        show_json(export.as_json(evaluation))
    else:
        show_evaluation(evaluation)

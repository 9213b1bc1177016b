"""ldctkit simulate"""

from typing import Annotated

import typer

from ldctkit.batch.simulation import DEFAULT_DOSE, DEFAULT_GAUSSIAN_SIGMA, DEFAULT_PHOTONS, MODELS, Simulate
from ldctkit.cli.batch import BatchRequest, run_operation, with_batch_options
from ldctkit.cli.common import Out, Seed, Source


@with_batch_options
def simulate(
    *,
    source: Source,
    out: Out,
    dose: Annotated[
        float | None, typer.Option(help=f"The fraction of the acquired dose. [default: {DEFAULT_DOSE}]")
    ] = None,
    noise_hu: Annotated[float | None, typer.Option(help="Add this much noise instead, as for a clean phantom.")] = None,
    photons: Annotated[
        int | None, typer.Option(help=f"Photons a ray, for lodopab. [default: {DEFAULT_PHOTONS}]")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"One of {', '.join(MODELS)}. [default: {MODELS[0]}]")
    ] = None,
    gaussian_sigma: Annotated[
        float | None,
        typer.Option(help=f"Electronic noise in counts, for poisson-gaussian. [default: {DEFAULT_GAUSSIAN_SIGMA:g}]"),
    ] = None,
    seed: Seed = 0,
    batch: BatchRequest,
) -> None:
    """Simulate the axial CT series in IN at a lower dose, into OUT."""
    operation = Simulate.create(
        model, dose=dose, noise_hu=noise_hu, photons=photons, gaussian_sigma=gaussian_sigma, seed=seed
    )
    run_operation(source, out, operation, batch)

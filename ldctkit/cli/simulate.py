"""ldctkit simulate"""

from typing import Any

from ldctkit.batch.options import BatchOptions
from ldctkit.cli.common import Json, Out, Quiet, Source
from ldctkit.cli.options import with_options
from ldctkit.simulation.simulate import Simulate


@with_options("options", Simulate, topic="Simulating")
@with_options("batch", BatchOptions, without=("again", "maps", "preview"))
def simulate(
    *,
    source: Source,
    out: Out,
    options: dict[str, Any],
    batch: dict[str, Any],
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Simulate the axial CT series in IN at a lower dose, into OUT."""
    from ldctkit.cli.batch import run_and_show

    run_and_show(source, out, Simulate.create(**options), batch, json, quiet)

"""ldctkit simulate"""

from typing import Any

from ldctkit.cli.batch import BatchRequest, run_operation, with_batch_options
from ldctkit.cli.common import Out, Source
from ldctkit.cli.options import with_options
from ldctkit.simulation.simulate import Simulate


@with_options("options", Simulate)
@with_batch_options
def simulate(*, source: Source, out: Out, options: dict[str, Any], batch: BatchRequest) -> None:
    """Simulate the axial CT series in IN at a lower dose, into OUT."""
    run_operation(source, out, Simulate.create(**options), batch)

"""Find the one series to tune, and make sure that it can be saved, before anybody spends time on it."""

from ldctkit.batch.options import BatchOptions
from ldctkit.batch.plan import plan
from ldctkit.batch.selection import select
from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.progress import Progress
from ldctkit.io.destination import Destination
from ldctkit.io.export import read_export
from ldctkit.io.series import Series
from ldctkit.methods.denoising import Denoise


def choose_series(source: str, out: str, operation: Denoise, options: BatchOptions, progress: Progress) -> Series:
    export = read_export(source, progress)
    destination = Destination.choose(export, out)
    chosen, skipped, failed = select(export, operation.kind, options)
    if len(chosen) > 1:
        raise UsageError(
            f"{source} holds {len(chosen)} series; choose one with `series` or `description` "
            "(`ldctkit inspect` lists them)"
        )
    if not chosen:
        known = {series.uid for series in export.series}
        reasons = [files.reason for files in failed + [files for files in skipped if files.series_uid in known]]
        raise LdctkitError(f"no CT to tune was found in {source}" + "".join(f": {reason}" for reason in reasons[:1]))
    (planned,) = plan(chosen, operation, export.root, destination, options, export.is_tree)
    if planned.occupants:
        planned.settle("edits that are yet to be made")
    return chosen[0]

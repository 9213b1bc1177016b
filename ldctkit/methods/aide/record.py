"""Say which expert took which slices, and why."""

from collections.abc import Sequence

import numpy as np

from ldctkit.core.geometry import SAME_POSITION_MM, Geometry
from ldctkit.core.transform import Record
from ldctkit.methods.aide.routing import Run
from ldctkit.methods.aide.structures import rounded

_STRUCTURES_IN_TEXT = 2


def routing_record(runs: Sequence[Run], geometry: Geometry, reason: str) -> Record:
    """Slices count from 1 by position along the normal; all time points at one position count as one."""
    ordered = sorted(geometry.slices, key=lambda info: info.position_mm)
    positions_mm = np.array([info.position_mm for info in ordered])
    distinct = np.flatnonzero(np.diff(positions_mm, prepend=-np.inf) > SAME_POSITION_MM)
    stops = np.searchsorted(positions_mm[distinct], [run.end_mm for run in runs]).tolist()
    entries, phrases = [], []
    for run, start, stop in zip(runs, [0, *stops], stops, strict=False):
        z_mm = [round(ordered[distinct[place]].origin_mm[2], 1) for place in (start, stop - 1)]
        anatomy = rounded(run.anatomy or {})
        entries.append({"expert": run.expert, "slices": [start + 1, stop], "z_mm": z_mm, "anatomy": anatomy})
        where = f"slices {start + 1}-{stop} (z {z_mm[0]:.0f} to {z_mm[1]:.0f} mm)" if len(runs) > 1 else "all slices"
        seen = ", ".join(f"{name} {share:.0%}" for name, share in list(anatomy.items())[:_STRUCTURES_IN_TEXT])
        phrases.append(f"{run.expert} took {where}, seen as {seen}" if seen else f"{run.expert} took {where}")
    return Record(
        text=f"{reason}: {'; '.join(phrases)}",
        details={"routing": {"reason": reason, "runs": entries}},
        digest=repr([(run.expert, run.end_mm) for run in runs]),
    )

"""How many cores this process may keep busy."""

import os


def usable_cores() -> int:
    """OMP_NUM_THREADS lowers it, as set by a user, a cluster or a batch that runs series side by side."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    given = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(given) or cores) if given.isdecimal() else cores

"""Denoise an export on a SLURM cluster, one series at a time on each of several jobs.

usage: python denoise_on_slurm.py IN OUT [OPTION...]

Needs `pip install dask-jobqueue`. The nodes must see this environment, IN and OUT under the same
paths. Dask does not authenticate by default: use it on the cluster's private network only.
"""

import subprocess
import sys

from dask_jobqueue import SLURMCluster

JOBS = 8
CORES = 4
THREADED_LIBRARIES = ("OMP", "MKL", "OPENBLAS", "NUMBA")  # unless told, Dask allows most of them one thread


def main(arguments):
    with SLURMCluster(
        cores=1,  # Dask's threads: one series at a time
        job_cpu=CORES,  # all of which that series uses
        memory="8GiB",
        walltime="12:00:00",
        job_extra_directives=[],  # such as "--partition=gpu" and "--gres=gpu:1"
        job_script_prologue=[f"export {library}_NUM_THREADS={CORES}" for library in THREADED_LIBRARIES],
        scheduler_options={"dashboard": False},
    ) as cluster:
        cluster.adapt(minimum_jobs=JOBS, maximum_jobs=JOBS)  # replaces jobs that end
        command = [sys.executable, "-m", "ldctkit", "denoise", *arguments, "--scheduler", cluster.scheduler_address]
        return subprocess.run(command).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

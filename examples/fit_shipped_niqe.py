"""The recipe of the shipped NIQE model.

    python examples/fit_shipped_niqe.py ROUTINE niqe-ct.safetensors

ROUTINE holds routine-dose scans of 18 patients, from the collections in training-data-credit.txt. For a model of your
own scans, `ldctkit fit-niqe` does the same.
"""

import sys
from pathlib import Path

from ldctkit.evaluation.measures.niqe import fit_niqe_model

CREDITS = tuple(Path(__file__).with_name("training-data-credit.txt").read_text(encoding="utf-8").splitlines())

if __name__ == "__main__":
    routine, out = map(Path, sys.argv[1:])
    print(f"fitted on {fit_niqe_model(routine, out, credits=CREDITS).patches} patches")

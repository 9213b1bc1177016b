#!/usr/bin/env bash
# The recipes of the shipped weights:  train_shipped_weights.sh ROUTINE OUT
# ROUTINE holds 816 routine-dose slices of 18 patients, from the collections in training-data-credit.txt. About half of
# them lie in runs of 12 to 14 consecutive slices, from which the networks learn what averaging along z leaves.
set -euo pipefail
routine=$1 out=$2
credit=$(paste -s -d ' ' "$(dirname "$0")/training-data-credit.txt")

recipe() {
    ldctkit train "$routine" --method "$1" --out "$out/$1.safetensors" --from-scratch --resume --credit "$credit" "${@:2}"
}
recipe dncnn-gat --steps 32000
recipe du-bm3d --steps 14000
recipe aide --steps 22000 --clusters regions --seed 8  # this seed holds out a chest, an abdomen and a pelvis

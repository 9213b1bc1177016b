#!/usr/bin/env bash
# The recipes of the shipped weights:  train_shipped_weights.sh ROUTINE OUT
# ROUTINE holds 450 routine-dose slices of 18 patients, from the collections in training-data-credit.txt.
set -euo pipefail
routine=$1 out=$2
credit=$(paste -s -d ' ' "$(dirname "$0")/training-data-credit.txt")

recipe() {
    ldctkit train "$routine" --method "$1" --out "$out/$1.safetensors" --from-scratch --resume --credit "$credit" "${@:2}"
}
recipe dncnn-gat --steps 30000
recipe du-bm3d --steps 11000
recipe aide --steps 13000 --clusters regions --seed 8  # this seed holds out a chest, an abdomen and a pelvis

#!/bin/sh
# Denoise each folder or zip in EXPORTS into OUT/NAME, with a JSON Lines log for each in LOGS.
# Run it again after any interruption: finished series are kept.
#
# usage: denoise_each_study.sh EXPORTS OUT LOGS [OPTION...]
set -u
exports=$1 out=$2 logs=$3
shift 3
mkdir -p "$logs" || exit

status=0
for study in "$exports"/*; do
    name=$(basename "$study")
    ldctkit denoise "$study" "$out/${name%.zip}/" --json "$@" >"$logs/$name.jsonl"
    case $? in
        0) echo "finished: $name" ;;
        130) exit 130 ;;
        *) echo "needs a look: $name" >&2; status=1 ;;
    esac
done
exit $status

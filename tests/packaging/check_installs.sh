#!/usr/bin/env bash
# Install the committed tree outside the checkout, from a wheel and then from a git URL. After each, run the demo and
# all four methods and the example plugin with no network and a read-only install folder. Needs Linux, for `unshare`.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH

"${PYTHON:-python3}" -m venv env
git clone --quiet "$checkout" source
env/bin/pip wheel --quiet --no-deps --wheel-dir dist ./source

use_it() {
    mount --bind env env
    mount -o remount,bind,ro env
    if touch env/writable 2>/dev/null; then exit 1; fi
    export HOME=$PWD/$1/home XDG_CACHE_HOME=$PWD/$1/home/cache PATH=$PWD/env/bin:$PATH
    mkdir -p "$HOME" && cd "$1"
    ldctkit demo demo >/dev/null
    test -s demo/report.html
    for method in f2n dncnn-gat du-bm3d aide median; do
        ldctkit denoise demo/low-dose "$method" --method "$method"
    done
    ldctkit evaluate f2n dncnn-gat du-bm3d aide --input demo/low-dose --metrics niqe >/dev/null
}
export -f use_it
as_root=$([ "$(id -u)" = 0 ] || echo --map-root-user)

env/bin/pip install --quiet dist/ldctkit-*.whl
env/bin/pip install --quiet ./source/examples/median_plugin
installed=$(echo env/lib/python*/site-packages)
(cd source && git ls-files ldctkit) | while read -r file; do cmp "source/$file" "$installed/$file"; done
unshare $as_root --mount --net bash -ec 'use_it from-wheel'

env/bin/pip uninstall --quiet --yes ldctkit
env/bin/pip install --quiet "git+file://$scratch/source"
unshare $as_root --mount --net bash -ec 'use_it from-git'
echo "both installs work offline and read-only"

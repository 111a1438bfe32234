#!/usr/bin/env bash
# Usage: scripts/venv.sh tools|export
# Prints the folder of a Python environment that holds tests/requirements/NAME.txt, and makes it in Winnow's cache
# folder if need be. WINNOW_VENV names an environment to use instead, as it is.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

requirements=$root/tests/requirements/${1:-}.txt
[[ $# == 1 && -f $requirements ]] || die "name one of the files in tests/requirements, such as \"tools\""

if [[ -n ${WINNOW_VENV:-} ]]; then
    [[ -x $WINNOW_VENV/bin/python ]] || die "$WINNOW_VENV is no Python environment: it has no bin/python"
    CDPATH='' cd -- "$WINNOW_VENV" && pwd
    exit
fi

# The copy of the requirements is made last, so an interrupted installation starts again.
venv=$cache/venv-$1
if [[ ! -x $venv/bin/python ]] || ! cmp -s "$requirements" "$venv/requirements.txt"; then
    install_packages python3-venv
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || die "python3 must be 3.11 or newer"
    step "Installing tests/requirements/$1.txt into $venv"
    python3 -m venv --clear "$venv" >&2
    quietly "$venv/bin/python" -m pip install --no-cache-dir --only-binary :all: --requirement "$requirements"
    cp "$requirements" "$venv/requirements.txt"
fi
printf '%s\n' "$venv"

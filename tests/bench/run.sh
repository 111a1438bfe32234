#!/usr/bin/env bash
# Installs the peers, builds Winnow and runs the benchmark against them; or, with `tuning` as the first word, those of
# the tuner itself. --help lists the options.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../../scripts/common.sh"

module=bench
if [[ ${1-} == tuning ]]; then
    module=bench.tuning
    shift
fi

# Two options decide what there is to prepare. Python reads the rest.
must_build=true
previous=
for word; do
    case $word in
    --build | --build=* | --help | -h) must_build=false ;;
    --venv=*) export WINNOW_VENV=${word#*=} ;;
    esac
    [[ $previous != --venv ]] || export WINNOW_VENV=$word
    previous=$word
done

if $must_build; then
    install_packages "${test_packages[@]}"
    configure release -DWINNOW_TESTS=ON
    step "Building"
    cmake --build "$root/build" --target winnow-cli winnow-bridge winnow-planted-work >&2
fi
venv=$("$root/scripts/venv.sh")

# NumPy gets no threads that could spin beside a contestant.
exec env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE OPENBLAS_NUM_THREADS=1 PYTHONPATH="$root/tests" \
    "$venv/bin/python" -P -m "$module" "$@"

#!/usr/bin/env bash
# Usage: scripts/lint.sh [format] [tidy] [python] [shell]
# Checks every file that git does not ignore, and changes none. With no argument it runs all four checks:
#   format   clang-format
#   tidy     clang-tidy, once for each way in which a file is compiled
#   python   ruff, and mypy on all but the tests themselves
#   shell    shellcheck
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

# Prints the files that match the patterns, each ended by a 0 byte.
files() {
    local file
    git ls-files -z --cached --others --exclude-standard -- "$@" | while IFS= read -r -d '' file; do
        [[ ! -f $file ]] || printf '%s\0' "$file"
    done
}

# A failed check must not hide the next, so these run without `set -e`, and chain their own steps.
check_format() {
    install_packages clang-format
    files '*.c' '*.h' '*.comp' '*.glsl' | xargs -0 clang-format --dry-run --Werror
}

check_tidy() {
    install_packages "${test_packages[@]}" libdnnl-dev clang-tidy
    # The build writes some of the headers that sources include.
    quietly build release -DWINNOW_TESTS=ON || return
    # clang refuses gcc's scheduling options.
    mkdir -p build/tidy && sed 's/ -fschedule-insns -fsched-pressure//' build/compile_commands.json >build/tidy/compile_commands.json || return
    files '*.c' | xargs -0 -n 1 -P "$(nproc)" clang-tidy -p build/tidy --quiet --extra-arg=-Wno-unknown-warning-option 2>&1 |
        sed -E '/^[0-9]+ warnings? generated\.$/d'
}

check_python() {
    local venv status=0
    venv=$(scripts/venv.sh) || return
    "$venv/bin/ruff" check || status=1
    "$venv/bin/ruff" format --check || status=1
    "$venv/bin/mypy" || status=1
    return "$status"
}

check_shell() {
    install_packages shellcheck
    files '*.sh' .ci/run | xargs -0 shellcheck --external-sources
}

(($#)) || set -- format python shell tidy
for check; do
    case $check in
    format | tidy | python | shell) ;;
    -h | --help) usage && exit ;;
    *) die "unknown check \"$check\"; see --help" ;;
    esac
done
cd "$root"
install_packages git

failed=()
for check; do
    step "Linting ($check)"
    "check_$check" || failed+=("$check")
done
if ((${#failed[@]})); then
    say "Failed: ${failed[*]}"
    exit 1
fi

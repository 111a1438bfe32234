#!/usr/bin/env bash
# Usage: scripts/vulkan_tools.sh
# Prints the folder of an environment with conda-forge's glslc, lavapipe and validation layers, and makes it in Winnow's
# cache folder if need be. Unlike Debian 12's, they know cooperative matrices.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

(($# == 0)) || die "it takes no arguments"
tools=$cache/vulkan-tools
packages=(mesa-lavapipe=26.2.3 shaderc=2026.3 vulkan-validation-layers=1.4.341.0)
if [[ ! -f $tools/installed || $(<"$tools/installed") != "${packages[*]}" ]]; then
    command -v micromamba >/dev/null || die "these tools come from conda-forge; install micromamba"
    step "Installing ${packages[*]} into $tools"
    quietly micromamba create --yes --prefix "$tools" --channel conda-forge "${packages[@]}"
    printf '%s\n' "${packages[*]}" >"$tools/installed"
fi
printf '%s\n' "$tools"

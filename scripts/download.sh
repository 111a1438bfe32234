#!/usr/bin/env bash
# Usage: scripts/download.sh OWNER/NAME
# Prints the path of a Hugging Face model's ONNX file, and downloads it into Winnow's cache folder if need be.
# HF_ENDPOINT names a mirror. Exit status: 1 if the hub cannot be reached, 2 if it has no such file.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

[[ $# == 1 && $1 =~ ^[[:alnum:]][[:alnum:]._-]*/[[:alnum:]][[:alnum:]._-]*$ ]] ||
    die "\"$*\" is no Hugging Face name, which looks like Xenova/all-MiniLM-L6-v2"
name=$1
hub=${HF_ENDPOINT:-https://huggingface.co}
model=$cache/hub/$name/model.onnx

# Fetches one of the repository's files into $partial. False if the hub says that it has none.
fetch() {
    local code progress=--no-progress-meter
    [[ ! -t 2 ]] || progress=--progress-bar
    if ! code=$(curl --location --globoff "$progress" --connect-timeout 15 --speed-limit 1 --speed-time 300 \
        --output "$partial" --write-out '%{http_code}' --url "${hub%/}/$name/resolve/main/$1"); then
        say "Cannot download $name from $hub."
        exit 1
    fi
    case $code in
    200) ;;
    401 | 403 | 404) return 1 ;;
    *)
        say "Cannot download $name: $hub answered with HTTP status $code."
        exit 1
        ;;
    esac
}

if [[ ! -f $model ]]; then
    install_packages curl ca-certificates
    step "Downloading $name"
    mkdir -p "$cache"
    partial=$(mktemp "$cache/download.XXXXXX")
    trap 'rm -f "$partial"' EXIT
    fetch onnx/model.onnx || fetch model.onnx ||
        die "$hub has no public onnx/model.onnx or model.onnx in $name; check the name, or pass a file"
    mkdir -p "${model%/*}"
    mv "$partial" "$model"
fi
printf '%s\n' "$model"

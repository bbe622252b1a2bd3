# Sourced by the scripts beside it: moves to the project's root and gives them a scratch folder.
# shellcheck shell=bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The tests that exercise the C++.
# shellcheck disable=SC2034
kernel_tests=(
  tests/features/test_{compensation,deltas,mfcc,pitch,quality,vad}.py tests/backend/test_{linear,quantization}.py
  tests/gmm tests/test_{fmllr,ivector,network,runtime}.py
)

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

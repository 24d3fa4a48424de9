#!/usr/bin/env bash
# Runs `autobus check` with the inputs of the GitHub Action, and exits as that does.
set -euo pipefail

arguments=()
while read -r file; do
  [[ -z $file ]] || arguments+=("--parameters=$file")
done <<<"$INPUT_PARAMETERS"
[[ -z $INPUT_IGNORE ]] || arguments+=("--ignore=$INPUT_IGNORE")
arguments+=(--)
while read -r path; do
  [[ -z $path ]] || arguments+=("$path")
done <<<"$INPUT_PATHS"

if [[ -n $INPUT_SARIF ]]; then
  # The run below gives the same status, and says why.
  autobus check --format sarif "${arguments[@]}" >"$INPUT_SARIF" 2>/dev/null || true
fi
exec autobus check --format github "${arguments[@]}"

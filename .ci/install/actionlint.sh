#!/usr/bin/env bash
# Installs the linter for GitHub's workflows from conda-forge.
set -euo pipefail

folder=${AUTOBUS_TOOLS:-$(dirname "$0")/../tools}/actionlint
package=actionlint=1.7.12

[[ -f $folder/installed && $(<"$folder/installed") == "$package" ]] && exit
rm -rf "$folder"
micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "$package"
echo "$package" >"$folder/installed"

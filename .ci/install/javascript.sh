#!/usr/bin/env bash
# Chromium and the packages of package.json, for the portal's tests and for linting JavaScript.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
folder=${AUTOBUS_TOOLS:-$root/.ci/tools}/javascript

if ! command -v chromium >/dev/null; then
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core
fi

mkdir -p "$folder"
cp "$root/package.json" "$root/package-lock.json" "$folder"
npm ci --prefix "$folder" --ignore-scripts --no-audit --no-fund --silent

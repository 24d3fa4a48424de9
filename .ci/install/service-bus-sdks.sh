#!/usr/bin/env bash
# The official Service Bus SDKs for Python and JavaScript, and strace, for the broker's tests.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
tools=${AUTOBUS_TOOLS:-$root/.ci/tools}
sdk=$root/crates/broker/tests/sdk

if ! command -v strace >/dev/null; then
    apt-get update -qq
    apt-get install -y -qq strace
fi

python3 -m venv "$tools/servicebus-python"
"$tools/servicebus-python/bin/pip" install --quiet --requirement "$sdk/requirements.txt"

mkdir -p "$tools/servicebus-js"
cp "$sdk/package.json" "$sdk/package-lock.json" "$tools/servicebus-js"
npm ci --prefix "$tools/servicebus-js" --ignore-scripts --no-audit --no-fund --silent

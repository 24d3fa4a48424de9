#!/usr/bin/env bash
# Lints all JavaScript, and checks the types of what ships. Needs install/javascript.sh.
set -euo pipefail

cd "$(dirname "$0")/.."
export NODE_PATH=${AUTOBUS_TOOLS:-$PWD/.ci/tools}/javascript/node_modules

"$NODE_PATH/.bin/eslint" --max-warnings 0 .
"$NODE_PATH/.bin/tsc" --project tsconfig.json

#!/usr/bin/env bash
# The Service Bus SDK for Go, at the version in go.mod. Go itself must be there.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
folder=${AUTOBUS_TOOLS:-$root/.ci/tools}/servicebus-go

cd "$root/tests/live/sdks/go"
# Building it now leaves the linter and the test little to do.
GOMODCACHE=$folder/modules GOCACHE=$folder/built CGO_ENABLED=0 go test -modcacherw -c -o /dev/null

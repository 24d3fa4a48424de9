#!/usr/bin/env bash
# Lints the tests in Go and Java. Needs install/service-bus-go.sh and install/service-bus-java.sh.
set -euo pipefail

cd "$(dirname "$0")/.."
tools=${AUTOBUS_TOOLS:-$PWD/.ci/tools}
classes=$(mktemp --directory)
trap 'rm -r "$classes"' EXIT

cd tests/live/sdks/go
gofmt -d . | diff /dev/null -
GOMODCACHE=$tools/servicebus-go/modules GOCACHE=$tools/servicebus-go/built CGO_ENABLED=0 go vet

cd ../java
javac -Xlint:all -Werror -encoding UTF-8 -d "$classes" -cp "$tools/servicebus-java/sdk/*" ./*.java
java -cp "$tools/servicebus-java/checkstyle/*" com.puppycrawl.tools.checkstyle.Main -c checkstyle.xml ./*.java

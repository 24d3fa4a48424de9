#!/usr/bin/env bash
# Installs the Azure CLI and the Python management SDKs, each in a virtual environment of its own
# because the CLI pins other versions of the same SDKs.
set -euo pipefail

tools=${AUTOBUS_TOOLS:-$(dirname "$0")/../tools}

install() {
    local folder=$tools/$1
    shift
    [[ -f $folder/installed && $(<"$folder/installed") == "$*" ]] && return
    python3 -m venv --clear "$folder"
    # Compiling the whole CLI takes longer than the tests spend on the few modules that they load.
    "$folder/bin/pip" install --quiet --disable-pip-version-check --no-compile "$@"
    echo "$*" >"$folder/installed"
}

install management azure-identity==1.27.1 azure-mgmt-monitor==7.0.0 azure-mgmt-servicebus==10.0.0 \
    jsonschema==4.26.0
install az azure-cli==2.91.0

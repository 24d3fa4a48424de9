#!/usr/bin/env bash
# Installs what builds the image and tries the chart, none of which needs a container runtime:
# Buildah and umoci from Debian, and Helm, the Kubernetes API server and etcd from conda-forge.
set -euo pipefail

folder=${AUTOBUS_TOOLS:-$(dirname "$0")/../tools}/kubernetes
packages=(etcd=3.4.16 kubernetes-client=1.34.3 kubernetes-helm=4.2.0 kubernetes-server=1.34.3)

if ! hash buildah ip umoci 2>/dev/null; then
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends buildah iproute2 umoci
fi

[[ -f $folder/installed && $(<"$folder/installed") == "${packages[*]}" ]] && exit
rm -rf "$folder"
micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "${packages[@]}"
echo "${packages[*]}" >"$folder/installed"

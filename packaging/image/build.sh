#!/usr/bin/env bash
# Builds the image around a binary for this Debian machine, with Buildah: no daemon, no registry.
# DESTINATION is in Buildah's form, such as oci-archive:autobus.tar or docker://REGISTRY/autobus:TAG.
# Usage: packaging/image/build.sh BINARY DESTINATION
set -euo pipefail

binary=${1:?usage: packaging/image/build.sh BINARY DESTINATION}
destination=${2:?usage: packaging/image/build.sh BINARY DESTINATION}
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
buildah=(buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs)

# These files stand in for the Dockerfile's first stage, which would compile the binary.
"$here/root.sh" "$binary" "$work/build/image"
"${buildah[@]}" build --quiet --pull-never --isolation chroot --build-context "build=$work/build" \
    --tag autobus "$here" >/dev/null
"${buildah[@]}" push --quiet autobus "$destination"

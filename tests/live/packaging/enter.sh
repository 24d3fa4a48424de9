#!/usr/bin/env bash
# Makes an unpacked image read-only, mounts its volumes, and runs a command. It must be started in
# new mount and process namespaces.
# Usage: enter.sh ROOT [SOURCE TARGET ro|rw]... -- COMMAND...
set -euo pipefail

root=$1
shift
mount --bind "$root" "$root"
mkdir -p "$root"/{dev,proc}
mount --types proc proc "$root/proc"
for device in null urandom; do
    touch "$root/dev/$device"
    mount --bind "/dev/$device" "$root/dev/$device"
done
while [[ $1 != -- ]]; do
    mkdir -p "$root$2"
    mount --bind --options "$3" "$1" "$root$2"
    shift 3
done
shift
mount --options remount,bind,ro "$root"
exec "$@"

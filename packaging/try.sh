#!/usr/bin/env bash
# Builds the Debian package, unpacks it outside the checkout, and runs what is in it: the first-run
# example, and the service's command with the packaged configuration. It installs nothing.
# Usage: packaging/try.sh BINARY
set -euo pipefail

binary=${1:?usage: packaging/try.sh BINARY}
root=$(mktemp -d)
trap 'jobs -p | xargs -r kill; wait; rm -rf "$root"' EXIT
package=$(DPKG_DEB_COMPRESSOR_TYPE=none "$(dirname "$0")/deb.sh" "$binary" "$root")
dpkg-deb --extract "$package" "$root"
cd "$root"

sed -n '/^ExecStart=/s|\([= ]\)/|\1'"$root"'/|g; p' lib/systemd/system/autobus.service >autobus.service
if command -v systemd-analyze >/dev/null; then
    # It only warns of a misspelled key.
    systemd-analyze verify ./autobus.service 2>&1 | { ! grep autobus.service; } || exit 1
fi

read -ra serve < <(sed -n 's/^ExecStart=//p' autobus.service)
env -i "${serve[@]}" --api 0 --portal 0 &
server=$!
timeout 60 sh -c 'until [ -f var/lib/autobus/connection.json ]; do sleep 0.1; done'
env -i usr/bin/autobus status --data var/lib/autobus
kill "$server"
wait "$server"

env -i usr/bin/autobus demo

#!/usr/bin/env bash
# Takes promtool out of Debian's Prometheus package. Installing that would start a service.
set -euo pipefail

folder=${AUTOBUS_TOOLS:-$(dirname "$0")/../tools}/prometheus
[[ -x $folder/usr/bin/promtool ]] && exit
rm -rf "$folder"
mkdir -p "$folder"
cd "$folder"
apt-get update --quiet
apt-get download --quiet 'prometheus=2.42.*'
dpkg-deb --fsys-tarfile prometheus_*.deb | tar --extract ./usr/bin/promtool
rm prometheus_*.deb

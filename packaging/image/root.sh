#!/usr/bin/env bash
# Gathers the image's files from this Debian machine: the binary, the libraries that it loads, and
# the public root certificates. FOLDER/root gets those, and FOLDER/data the empty data folder.
# Usage: packaging/image/root.sh BINARY FOLDER
set -euo pipefail
umask 022

binary=$(realpath "${1:?usage: packaging/image/root.sh BINARY FOLDER}")
folder=${2:?usage: packaging/image/root.sh BINARY FOLDER}
repository=$(realpath "$(dirname "$0")/../..")
install -d "$folder"/{root,data}
install -dm700 "$folder/data/autobus"
cd "$folder/root"

install -D --strip "$binary" usr/bin/autobus
install -Dm644 "$repository/LICENSE" usr/share/doc/autobus/copyright
for library in $(ldd "$binary" | grep -o '/[^ ]*'); do
    install -D "$library" ".$library"
done
install -Dm644 -t etc/ssl/certs /etc/ssl/certs/ca-certificates.crt
echo 'autobus:x:65532:65532::/var/lib/autobus:' >etc/passwd
echo 'autobus:x:65532:' >etc/group
echo 'hosts: files dns' >etc/nsswitch.conf

# The licences of what was taken from Debian, and its versions, for vulnerability scanners.
install -m644 /etc/os-release etc
install -d var/lib/dpkg/status.d
for package in ca-certificates libc6 libgcc-s1; do
    dpkg-query --status "$package" >"var/lib/dpkg/status.d/$package"
    install -Dm644 -t "usr/share/doc/$package" "/usr/share/doc/$package/copyright"
done

#!/usr/bin/env bash
# Builds the Debian package around a binary for this machine, and prints the package's path.
# Usage: packaging/deb.sh BINARY [FOLDER]
set -euo pipefail
umask 022

binary=$(realpath "${1:?usage: packaging/deb.sh BINARY [FOLDER]}")
out=$(realpath "${2:-.}")
repository=$(realpath "$(dirname "$0")/..")
debian=$repository/packaging/debian
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/root"
cd "$work/root"

install -D --strip "$binary" usr/bin/autobus
install -Dm644 -t lib/systemd/system "$debian/autobus.service"
install -Dm644 -t etc/autobus "$debian/autobus.toml"
install -Dm600 -t etc/autobus "$debian/environment"
install -Dm644 -t usr/share/doc/autobus "$repository"/docs/*.md
install -Dm644 -t usr/share/doc/autobus/examples "$repository/packaging/prometheus/alerts.yml"
install -Dm644 "$repository/LICENSE" usr/share/doc/autobus/copyright
completions() { "$binary" completions "$1" | install -Dm644 /dev/stdin "usr/share/$2"; }
completions bash bash-completion/completions/autobus
completions zsh zsh/vendor-completions/_autobus
completions fish fish/vendor_completions.d/autobus.fish

# dpkg-shlibdeps works only beside a debian/control, if an empty one.
install -D /dev/null "$work/debian/control"
mkdir DEBIAN
libraries=$(cd "$work" && dpkg-shlibdeps -O root/usr/bin/autobus)
version=$("$binary" --version | cut -d' ' -f2)
architecture=$(dpkg --print-architecture)
size=$(du -sk . | cut -f1)

install -t DEBIAN "$debian"/{postinst,prerm,postrm}
find etc -type f -printf '/%p\n' | sort >DEBIAN/conffiles
find lib usr -type f -exec md5sum {} + >DEBIAN/md5sums
cat >DEBIAN/control <<END
Package: autobus
Version: $version
Architecture: $architecture
Maintainer: The autobus contributors
Installed-Size: $size
Depends: adduser, ${libraries#shlibs:Depends=}
Recommends: ca-certificates
Section: admin
Priority: optional
Description: autoscaler for Azure Service Bus Premium
 autobus keeps a namespace at the right number of messaging units, from the
 autoscale settings and ARM templates that you already have. It also checks,
 backtests and tunes a setting, and hosts a local namespace to rehearse on.
END

package=$out/autobus_${version}_$architecture.deb
dpkg-deb --root-owner-group --build . "$package" >&2
echo "$package"

#!/usr/bin/env bash
# Installs Debian's PostgreSQL. Tests start servers of their own, so it gets no cluster to run.
set -euo pipefail

compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null && exit
export DEBIAN_FRONTEND=noninteractive
mkdir -p /etc/postgresql-common/createcluster.d
echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/no-cluster.conf
apt-get update --quiet
apt-get install --quiet --yes --no-install-recommends postgresql-15

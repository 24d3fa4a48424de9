#!/usr/bin/env bash
# Runs RabbitMQ on loopback with quorum queues q0 to q9, which the exchange fan feeds, until standard input closes.
# usage: rabbitmq.sh CONDA_PREFIX DIRECTORY AMQP_PORT EPMD_PORT DISTRIBUTION_PORT
set -euo pipefail

directory=$2
export PATH=$1/bin:$PATH HOME=$directory
export ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT=$4 RABBITMQ_DIST_PORT=$5
export RABBITMQ_NODENAME=peer@localhost
export RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='-kernel inet_dist_use_interface {127,0,0,1}'
export RABBITMQ_CONFIG_FILE=$directory/rabbitmq.conf RABBITMQ_ENABLED_PLUGINS_FILE=$directory/plugins
export RABBITMQ_MNESIA_BASE=$directory/data RABBITMQ_LOG_BASE=$directory/log
export RABBITMQ_PID_FILE=$directory/pid

echo '[].' >"$RABBITMQ_ENABLED_PLUGINS_FILE"
cat >"$RABBITMQ_CONFIG_FILE" <<END
listeners.tcp.1 = 127.0.0.1:$3
distribution.listener.interface = 127.0.0.1
definitions.import_backend = local_filesystem
definitions.local.path = $directory/definitions.json
END
queues=$(printf '{"name":"q%s","vhost":"/","durable":true,"arguments":{"x-queue-type":"quorum"}},' {0..9})
bindings=$(printf '{"source":"fan","vhost":"/","destination":"q%s","destination_type":"queue","routing_key":""},' {0..9})
cat >"$directory/definitions.json" <<END
{
  "vhosts": [{"name": "/"}],
  "users": [{"name": "guest", "password": "guest", "tags": []}],
  "permissions": [{"user": "guest", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}],
  "queues": [${queues%,}],
  "exchanges": [{"name": "fan", "vhost": "/", "type": "fanout", "durable": true}],
  "bindings": [${bindings%,}]
}
END

epmd -address 127.0.0.1 -port "$4" </dev/null &
epmd=$!
rabbitmq-server </dev/null >"$directory/output" 2>&1 &
server=$!
trap 'kill "$server"; wait "$server" || true; kill "$epmd"' EXIT
cat >/dev/null

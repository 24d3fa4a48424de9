"""Measures what `serve` writes to disk while 1,000 queues each hold one message.

Usage, on Linux and with the Service Bus SDK installed: python3 benches/idle_queues.py target/release/autobus
"""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from azure.servicebus import (  # type: ignore[import-not-found]
    ServiceBusClient,
    ServiceBusMessage,
)

QUEUES = 1_000
# A template holds at most 800 resources.
PER_DEPLOYMENT = 500
# The SDK takes most of a second to open each sender.
SENDERS = 25
SETTLING_SECS = 20
MEASURED_SECS = 60
NAMESPACES = "Microsoft.ServiceBus/namespaces"


def template(first: int) -> str:
    """The namespace, with the queues from number `first` on."""
    common = {"apiVersion": "2024-01-01", "location": "eastus"}
    sku = {"name": "Premium", "capacity": 2}
    namespace = {**common, "type": NAMESPACES, "name": "idle-bench", "sku": sku}
    queues = [
        {**common, "type": f"{NAMESPACES}/queues", "name": f"idle-bench/q{number}"}
        for number in range(first, first + PER_DEPLOYMENT)
    ]
    return json.dumps({"resources": [namespace, *queues]})


def written(pid: int) -> int:
    """The bytes that a process has sent to storage."""
    lines = Path(f"/proc/{pid}/io").read_text().splitlines()
    return int(dict(line.split(": ") for line in lines)["write_bytes"])


def send_one(keys: str, number: int) -> None:
    """Puts a message in one queue."""
    client = ServiceBusClient.from_connection_string(keys)
    with client, client.get_queue_sender(f"q{number}") as sender:
        sender.send_messages(ServiceBusMessage("waiting"))


def measure(binary: str, folder: Path, pid: int) -> float:
    """Fills the queues of a running server, and returns its bytes a second."""

    def run(*arguments: str) -> str:
        command = [binary, *arguments, "--data", str(folder / "data")]
        return subprocess.check_output(command, text=True)

    while not (folder / "data" / "connection.json").exists():
        time.sleep(0.1)
    for first in range(0, QUEUES, PER_DEPLOYMENT):
        (folder / "queues.json").write_text(template(first))
        run("deploy", str(folder / "queues.json"))
    keys = run("keys", "idle-bench").strip()
    with ThreadPoolExecutor(SENDERS) as senders:
        list(senders.map(send_one, [keys] * QUEUES, range(QUEUES)))

    time.sleep(SETTLING_SECS)
    before = written(pid)
    time.sleep(MEASURED_SECS)
    return (written(pid) - before) / MEASURED_SECS


def main(binary: str) -> None:
    """Starts a server of its own, and stops it."""
    with TemporaryDirectory() as folder:
        options = ["--api", "0", "--portal", "0", "--log-level", "error"]
        serve = subprocess.Popen([binary, "serve", "--data", f"{folder}/data", *options])
        try:
            print(f"{measure(binary, Path(folder), serve.pid) / 1000:.0f} KB/s")
        finally:
            serve.terminate()
            serve.wait()


if __name__ == "__main__":
    main(sys.argv[1])

"""Times the API with 10,000 settings stored, and with 30 days of metrics.

Usage: python3 benches/api.py target/release/autobus

The settings are disabled and aimed at another subscription, for which a second autobus on loopback
stands in as Azure. Times are taken at the client, over one TLS connection.
"""

import json
import random
import sqlite3
import ssl
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPSConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

SETTINGS = 10_000
DAYS = 30
NAMESPACES = "providers/Microsoft.ServiceBus/namespaces"


class Api:
    """A signed-in connection to a server."""

    def __init__(self, data: Path) -> None:
        self.details: dict[str, str] = json.loads(
            (data / "connection.json").read_text()
        )
        trust = ssl.create_default_context(cafile=self.details["caFile"])
        self.http = HTTPSConnection(
            self.details["apiUrl"].removeprefix("https://"), context=trust
        )
        self.group = (
            f"/subscriptions/{self.details['subscriptionId']}/resourceGroups/bench"
        )
        self.headers: dict[str, str] = {}
        form = {
            "grant_type": "client_credentials",
            "client_id": self.details["clientId"],
            "client_secret": self.details["clientSecret"],
        }
        token = json.loads(self.call("POST", "/tenant/oauth2/token", urlencode(form)))
        self.headers = {"Authorization": f"Bearer {token['access_token']}"}
        self.call("PUT", self.group, '{"location": "eastus"}')

    def call(self, method: str, path: str, body: str = "", query: str = "") -> bytes:
        self.http.request(
            method, f"{path}?api-version=1&{query}", body.encode(), self.headers
        )
        response = self.http.getresponse()
        reply = response.read()
        assert response.status < 300, reply
        return reply


@contextmanager
def serve(binary: str, data: Path, variables: dict[str, str]) -> Iterator[Api]:
    command = [
        binary,
        "serve",
        "--data",
        str(data),
        "--api=0",
        "--portal=0",
        "--log-level=off",
    ]
    with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL) as process:
        try:
            while not (data / "connection.json").exists():
                assert process.poll() is None, "serve ended"
                time.sleep(0.05)
            yield Api(data)
        finally:
            process.terminate()


def setting(index: int, threshold: int) -> str:
    target = (
        f"/subscriptions/far-{index % 20}/resourceGroups/shop/{NAMESPACES}/bus-{index}"
    )
    rules = [
        {
            "metricTrigger": {
                "metricName": "NamespaceCpuUsage",
                "metricResourceUri": target,
                "timeGrain": "PT1M",
                "statistic": "Average",
                "timeWindow": "PT10M",
                "timeAggregation": "Average",
                "operator": operator,
                "threshold": limit,
            },
            "scaleAction": {
                "direction": way,
                "type": "ServiceAllowedNextValue",
                "cooldown": "PT5M",
            },
        }
        for operator, limit, way in [
            ("GreaterThan", threshold, "Increase"),
            ("LessThan", 25, "Decrease"),
        ]
    ]
    capacity = {"minimum": "1", "maximum": "16", "default": "1"}
    profiles = [{"name": "default", "capacity": capacity, "rules": rules}]
    return json.dumps(
        {"properties": {"targetResourceUri": target, "profiles": profiles}}
    )


def backfill(database: Path) -> None:
    """Writes a month of random CPU, in the store's own layout, for the one local namespace."""
    with closing(sqlite3.connect(database, timeout=30)) as store, store:
        (target,) = store.execute(
            "SELECT uid FROM targets WHERE machine IS NOT NULL"
        ).fetchone()
        for age in range(1, DAYS * 24 + 1):
            loads = (random.uniform(0, 100) for _ in range(60))
            points = b"".join(
                struct.pack("<BIBddd", minute, 60, 1, load, load, load * 60)
                for minute, load in enumerate(loads)
            )
            start = (int(time.time()) // 3600 - age) * 3600
            row = (target, "NamespaceCpuUsage", 60, "", start, points)
            store.execute(
                "INSERT OR REPLACE INTO samples VALUES (?, ?, ?, ?, ?, ?)", row
            )


def report(name: str, count: int, request: Callable[[int], bytes]) -> None:
    times = []
    for index in range(count):
        started = time.perf_counter()
        request(index)
        times.append((time.perf_counter() - started) * 1000)
    times.sort()
    median, p99 = times[count // 2], times[count * 99 // 100]
    print(
        f"{name:<28} {count:>6} times   median {median:7.2f} ms   p99 {p99:7.2f} ms",
        flush=True,
    )


def measure(api: Api, data: Path) -> None:
    settings = f"{api.group}/providers/Microsoft.Insights/autoscaleSettings"
    some = random.Random(1).sample(range(SETTINGS), 2000)
    report(
        "PUT, new",
        SETTINGS,
        lambda i: api.call("PUT", f"{settings}/s{i}", setting(i, 75)),
    )
    report("GET", len(some), lambda i: api.call("GET", f"{settings}/s{some[i]}"))
    changed = [(f"{settings}/s{index}", setting(index, 80)) for index in some]
    report("PUT, changed", len(some), lambda i: api.call("PUT", *changed[i]))
    report("a page of 500", 20, lambda _: api.call("GET", settings))
    report("status of all", 5, lambda _: api.call("GET", "/autobus/v1/namespaces"))

    namespace = f"{api.group}/{NAMESPACES}/orders"
    api.call("PUT", namespace, '{"sku": {"name": "Premium"}}')
    backfill(data / "control.db")
    metrics = f"{namespace}/providers/Microsoft.Insights/metrics"
    query = f"metricnames=NamespaceCpuUsage&aggregation=average&interval=PT1M&timespan=P{DAYS}D"
    assert (
        api.call("GET", metrics, query=query).count(b"average") > (DAYS * 24 - 2) * 60
    )
    report(
        f"{DAYS} days of minutes", 20, lambda _: api.call("GET", metrics, query=query)
    )


def main(binary: str) -> None:
    with (
        TemporaryDirectory() as folder,
        serve(binary, Path(folder, "azure"), {}) as azure,
    ):
        there = azure.details
        variables = {
            "AUTOBUS_AZURE_ENDPOINT": there["apiUrl"],
            "AZURE_AUTHORITY_HOST": there["apiUrl"],
            "AZURE_TENANT_ID": there["tenantId"],
            "AZURE_CLIENT_ID": there["clientId"],
            "AZURE_CLIENT_SECRET": there["clientSecret"],
            "SSL_CERT_FILE": there["caFile"],
        }
        with serve(binary, Path(folder, "data"), variables) as api:
            measure(api, Path(folder, "data"))


if __name__ == "__main__":
    main(sys.argv[1])

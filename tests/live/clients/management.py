"""Manages a namespace with Azure's SDKs. Usage: management.py CONNECTION_JSON."""

import json
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from azure.core.exceptions import ResourceNotFoundError
from azure.identity import ClientSecretCredential
from azure.mgmt.monitor import MonitorManagementClient, models
from azure.mgmt.servicebus import ServiceBusManagementClient

connection = json.loads(Path(sys.argv[1]).read_text())
url, trust = connection["apiUrl"], connection["caFile"]
credential = ClientSecretCredential(
    connection["tenantId"],
    connection["clientId"],
    connection["clientSecret"],
    authority=url,
    disable_instance_discovery=True,
    connection_verify=trust,
)
options = {
    "base_url": url,
    "credential_scopes": [f"{url}/.default"],
    "connection_verify": trust,
}
bus = ServiceBusManagementClient(credential, connection["subscriptionId"], **options)
monitor = MonitorManagementClient(credential, connection["subscriptionId"], **options)


def eventually(probe):
    deadline = time.monotonic() + 60
    while not (found := probe()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


premium = {"location": "eastus", "sku": {"name": "Premium", "tier": "Premium"}}
namespace = bus.namespaces.begin_create_or_update("shop", "orders", premium).result()
assert namespace.sku.capacity == 1
assert bus.namespaces.update(
    "shop", "orders", {"sku": {"name": "Premium", "capacity": 2}}
)
assert [each.sku.capacity for each in bus.namespaces.list()] == [2]
keys = bus.namespaces.list_keys("shop", "orders", "RootManageSharedAccessKey")
assert keys.primary_key in keys.primary_connection_string

queue = bus.queues.create_or_update("shop", "orders", "new", {})
queue.max_delivery_count = 3
bus.queues.create_or_update("shop", "orders", "new", queue)
assert [
    each.max_delivery_count for each in bus.queues.list_by_namespace("shop", "orders")
] == [3]
bus.queues.delete("shop", "orders", "new")
try:
    bus.queues.get("shop", "orders", "new")
    raise AssertionError("the queue is still there")
except ResourceNotFoundError as error:
    assert error.error.code == "ResourceNotFound"

capacity = models.ScaleCapacity(minimum="8", maximum="8", default="8")
setting = models.AutoscaleSettingResource(
    location="eastus",
    target_resource_uri=namespace.id,
    profiles=[models.AutoscaleProfile(name="large", capacity=capacity, rules=[])],
)
setting = monitor.autoscale_settings.create_or_update("shop", "auto", setting)
assert not setting.enabled
monitor.autoscale_settings.update("shop", "auto", {"properties": {"enabled": True}})
eventually(lambda: bus.namespaces.get("shop", "orders").sku.capacity == 8)
assert [each.name for each in monitor.autoscale_settings.list_by_subscription()] == [
    "auto"
]


def peak(resource: str, metric: str) -> float:
    reply = monitor.metrics.list(resource, metricnames=metric, aggregation="Maximum")
    points = [point for series in reply.value[0].timeseries for point in series.data]
    return max((point.maximum or 0 for point in points), default=0)


eventually(lambda: peak(namespace.id, "NamespaceMemoryUsage") > 0)
eventually(lambda: peak(setting.id, "ObservedCapacity") == 8)
assert "Size" in [
    each.name.value for each in monitor.metric_definitions.list(namespace.id)
]
since = (datetime.now(UTC) - timedelta(hours=1)).isoformat()
events = monitor.activity_logs.list(
    f"eventTimestamp ge '{since}' and resourceUri eq '{setting.id}'"
)
assert "8" in [event.properties["NewInstancesCount"] for event in events]
monitor.autoscale_settings.delete("shop", "auto")

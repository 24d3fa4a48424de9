"""The Python SDK's administration client. administration.rs runs this against a server of its own."""

import base64
import os
import unittest
from datetime import UTC, datetime, timedelta

from azure.core.exceptions import (
    ClientAuthenticationError,
    HttpResponseError,
    ResourceExistsError,
    ResourceNotFoundError,
)
from azure.servicebus import ServiceBusClient, ServiceBusMessage
from azure.servicebus.management import (
    AccessRights,
    AuthorizationRule,
    CorrelationRuleFilter,
    FalseRuleFilter,
    ServiceBusAdministrationClient,
    SqlRuleAction,
    SqlRuleFilter,
    TrueRuleFilter,
)

CONNECTION_STRING = os.environ["CONNECTION_STRING"]


class Administration(unittest.TestCase):
    def setUp(self) -> None:
        self.admin = self.enterContext(ServiceBusAdministrationClient.from_connection_string(CONNECTION_STRING))
        self.client = self.enterContext(ServiceBusClient.from_connection_string(CONNECTION_STRING, retry_total=0))

    def test_the_namespace_tells_its_units(self) -> None:
        namespace = self.admin.get_namespace_properties()
        self.assertEqual((namespace.name, namespace.messaging_sku, namespace.messaging_units), ("orders", "Premium", 1))

    def test_a_queue_is_made_changed_listed_and_deleted(self) -> None:
        made = self.admin.create_queue(
            "eu/jobs", lock_duration=timedelta(seconds=13), forward_dead_lettered_messages_to="new", user_metadata="<é>"
        )
        self.assertEqual((made.lock_duration, made.max_delivery_count), (timedelta(seconds=13), 10))
        self.assertTrue(made.forward_dead_lettered_messages_to.endswith("/new"))
        with self.assertRaises(ResourceExistsError):
            self.admin.create_queue("eu/jobs")

        self.admin.update_queue(self.admin.get_queue("eu/jobs"), max_delivery_count=3)
        changed = self.admin.get_queue("eu/jobs")
        self.assertEqual((changed.max_delivery_count, changed.user_metadata), (3, "<é>"))
        self.assertLessEqual({"eu/jobs", "new"}, {queue.name for queue in self.admin.list_queues(max_page_size=1)})

        self.admin.delete_queue("eu/jobs")
        for operation in (self.admin.get_queue, self.admin.delete_queue):
            with self.assertRaises(ResourceNotFoundError):
                operation("eu/jobs")

    def test_counts_are_live(self) -> None:
        self.admin.create_queue("counted")
        with self.client.get_queue_sender("counted") as sender:
            sender.send_messages([ServiceBusMessage(body) for body in "abc"])
            sender.schedule_messages(ServiceBusMessage("d"), datetime.now(UTC) + timedelta(hours=1))
        with self.client.get_queue_receiver("counted") as receiver:
            receiver.dead_letter_message(receiver.receive_messages(max_wait_time=30)[0])
        now = self.admin.get_queue_runtime_properties("counted")
        counts = (now.active_message_count, now.scheduled_message_count, now.dead_letter_message_count)
        self.assertEqual((counts, now.total_message_count), ((2, 1, 1), 4))
        self.assertGreater(now.size_in_bytes, 0)

    def test_rules_keep_their_types_and_select_messages(self) -> None:
        self.admin.create_topic("news")
        self.admin.create_subscription("news", "picky")
        self.assertIsInstance(self.admin.get_rule("news", "picky", "$Default").filter, TrueRuleFilter)
        self.admin.delete_rule("news", "picky", "$Default")
        values = {"rank": 1, "big": 2**40, "share": 0.5, "urgent": True, "color": "red"}
        values |= {"since": datetime(2020, 7, 5, 11, 12, 13), "wait": timedelta(days=1)}
        self.admin.create_rule("news", "picky", "every", filter=CorrelationRuleFilter(properties=values))
        self.admin.create_rule("news", "picky", "first", filter=CorrelationRuleFilter(properties={"rank": 1}))
        self.admin.create_rule("news", "picky", "never", filter=FalseRuleFilter())
        large, mark = SqlRuleFilter("size > @least", {"@least": 10}), SqlRuleAction("SET marked = @mark", {"@mark": 7})
        self.admin.create_rule("news", "picky", "large", filter=large, action=mark)
        rules = {rule.name: rule for rule in self.admin.list_rules("news", "picky")}
        self.assertEqual(rules["every"].filter.properties, values)
        self.assertEqual(rules["large"].action.parameters, {"@mark": 7})
        self.assertIsInstance(rules["never"].filter, FalseRuleFilter)
        with self.assertRaisesRegex(HttpResponseError, "at character"):
            self.admin.update_rule("news", "picky", rules["never"], filter=SqlRuleFilter("size >"))

        with self.client.get_topic_sender("news") as sender:
            for body, properties in [("a", {"rank": 1}), ("b", {"rank": "1"}), ("c", {"size": 11}), ("d", {"size": 9})]:
                sender.send_messages(ServiceBusMessage(body, application_properties=properties))
        self.assertEqual(self.admin.get_subscription_runtime_properties("news", "picky").active_message_count, 2)
        self.assertEqual(self.admin.get_topic_runtime_properties("news").subscription_count, 1)
        with self.client.get_subscription_receiver("news", "picky") as receiver:
            first, second = receiver.peek_messages(10)
        self.assertEqual((str(first), str(second), second.application_properties[b"marked"]), ("a", "c", 7))

    def test_a_topics_own_key_sends_and_does_not_administer(self) -> None:
        key = base64.b64encode(os.urandom(32)).decode()
        rule = AuthorizationRule(
            type="SharedAccessAuthorizationRule", rights=[AccessRights.SEND], key_name="send", primary_key=key
        )
        self.admin.create_topic("keyed", authorization_rules=[rule])
        self.admin.update_topic(self.admin.get_topic("keyed"), max_size_in_megabytes=2048)
        endpoint = CONNECTION_STRING.split(";")[0]
        own = f"{endpoint};SharedAccessKeyName=send;SharedAccessKey={key};UseDevelopmentEmulator=true"
        with ServiceBusClient.from_connection_string(own) as client, client.get_topic_sender("keyed") as sender:
            sender.send_messages(ServiceBusMessage("hello"))
        with self.assertRaises(ClientAuthenticationError):
            ServiceBusAdministrationClient.from_connection_string(own).get_topic("keyed")


if __name__ == "__main__":
    unittest.main()

"""The scenarios that every SDK runs, with the Python SDK. entities.json has their entities."""

import os
import unittest
from datetime import UTC, datetime, timedelta
from typing import Any

from azure.servicebus import (
    NEXT_AVAILABLE_SESSION,
    ServiceBusClient,
    ServiceBusMessage,
    ServiceBusMessageState,
    ServiceBusReceivedMessage,
    ServiceBusReceiveMode,
    ServiceBusReceiver,
    ServiceBusSubQueue,
    exceptions,
)

CONNECTION_STRING = os.environ["CONNECTION_STRING"]
PATIENCE_SECONDS = 30


def take(
    receiver: ServiceBusReceiver, count: int = 1
) -> list[ServiceBusReceivedMessage]:
    messages: list[ServiceBusReceivedMessage] = []
    while len(messages) < count:
        more = receiver.receive_messages(count - len(messages), PATIENCE_SECONDS)
        assert more, f"only {len(messages)} of {count} messages came"
        messages += more
    return messages


def bodies(messages: list[ServiceBusReceivedMessage]) -> list[str]:
    return [str(message) for message in messages]


def held(receiver: ServiceBusReceiver) -> list[str]:
    return bodies(receiver.peek_messages(10, sequence_number=1))


class Scenarios(unittest.TestCase):
    def setUp(self) -> None:
        self.connect(CONNECTION_STRING)

    def connect(self, connection_string: str) -> None:
        # With no retries, a dropped connection fails the test.
        self.client = self.enterContext(
            ServiceBusClient.from_connection_string(connection_string, retry_total=0)
        )

    def send(self, entity: str, *messages: ServiceBusMessage) -> None:
        with self.client.get_queue_sender(entity) as sender:
            sender.send_messages(list(messages))

    def receiver(self, queue: str, **options: Any) -> ServiceBusReceiver:
        return self.enterContext(self.client.get_queue_receiver(queue, **options))

    def subscriber(self, name: str) -> ServiceBusReceiver:
        return self.enterContext(self.client.get_subscription_receiver("news", name))

    def test_a_message_arrives_as_sent(self) -> None:
        sent = ServiceBusMessage(
            "hello",
            message_id="m-1",
            subject="größe",
            time_to_live=timedelta(hours=1),
            application_properties={"count": -7},
        )
        self.send("plain", sent)
        receiver = self.receiver("plain")
        [message] = take(receiver)
        self.assertEqual(
            (str(message), message.message_id, message.subject, message.time_to_live),
            ("hello", "m-1", "größe", timedelta(hours=1)),
        )
        self.assertEqual(message.application_properties, {b"count": -7})
        receiver.complete_message(message)
        self.assertEqual(held(receiver), [])

    def test_a_batch_arrives_in_order(self) -> None:
        numbers = [str(number) for number in range(300)]
        self.send("batch", *map(ServiceBusMessage, numbers))
        mode = ServiceBusReceiveMode.RECEIVE_AND_DELETE
        receiver = self.receiver("batch", receive_mode=mode)
        self.assertEqual(bodies(take(receiver, len(numbers))), numbers)
        self.assertEqual(held(receiver), [])

    def test_a_lock_is_renewed_and_given_up(self) -> None:
        self.send("locks", ServiceBusMessage("again"))
        receiver = self.receiver("locks")
        [first] = take(receiver)
        self.assertGreater(receiver.renew_message_lock(first), datetime.now(UTC))
        receiver.abandon_message(first)
        self.assertEqual((first.delivery_count, take(receiver)[0].delivery_count), (0, 1))

    def test_a_deferred_message_comes_by_its_number(self) -> None:
        self.send("deferred", ServiceBusMessage("later"))
        receiver = self.receiver("deferred")
        receiver.defer_message(take(receiver)[0])
        [deferred] = receiver.receive_deferred_messages(1)
        self.assertEqual(deferred.state, ServiceBusMessageState.DEFERRED)
        receiver.complete_message(deferred)
        self.assertEqual(held(receiver), [])

    def test_a_scheduled_message_waits_or_is_cancelled(self) -> None:
        now = datetime.now(UTC).replace(microsecond=0)
        due, tomorrow = now + timedelta(seconds=2), now + timedelta(days=1)
        with self.client.get_queue_sender("scheduled") as sender:
            never = sender.schedule_messages(ServiceBusMessage("never"), tomorrow)
            sender.schedule_messages(ServiceBusMessage("soon"), due)
            sender.cancel_scheduled_messages(never)
        receiver = self.receiver("scheduled")
        self.assertEqual(bodies(take(receiver)), ["soon"])
        self.assertGreaterEqual(datetime.now(UTC), due)
        self.assertEqual(held(receiver), ["soon"])

    def test_a_session_has_one_receiver_its_order_and_its_state(self) -> None:
        for body in ["a1", "b1", "a2"]:
            self.send("sessions", ServiceBusMessage(body, session_id=body[0]))
        first = self.receiver("sessions", session_id=NEXT_AVAILABLE_SESSION)
        self.assertEqual(first.session.session_id, "a")
        self.assertEqual(bodies(take(first, 2)), ["a1", "a2"])
        first.session.set_state(b"half way")
        self.assertGreater(first.session.renew_lock(), datetime.now(UTC))
        with self.assertRaises(exceptions.SessionCannotBeLockedError):
            self.receiver("sessions", session_id="a")
        first.close()
        again = self.receiver("sessions", session_id="a")
        self.assertEqual(again.session.get_state(), b"half way")
        self.assertEqual(held(again), ["a1", "a2"])

    def test_each_subscription_gets_what_its_rules_select(self) -> None:
        self.send(
            "news",
            ServiceBusMessage("red", subject="red"),
            ServiceBusMessage("dear", application_properties={"price": 500}),
        )
        self.assertEqual(bodies(take(self.subscriber("all"), 2)), ["red", "dear"])
        self.assertEqual(held(self.subscriber("red")), ["red"])
        [halved] = take(self.subscriber("dear"))
        self.assertEqual(
            halved.application_properties, {b"price": 250, b"RuleName": b"halve"}
        )

    def test_a_message_is_forwarded_through_a_topic(self) -> None:
        self.send("inbox", ServiceBusMessage("onward"))
        self.assertEqual(bodies(take(self.receiver("archive"))), ["onward"])

    def test_too_many_deliveries_make_a_dead_letter(self) -> None:
        self.send("poison", ServiceBusMessage("poison"))
        receiver = self.receiver("poison")
        for _ in range(2):
            receiver.abandon_message(take(receiver)[0])
        [dead] = take(self.receiver("poison", sub_queue=ServiceBusSubQueue.DEAD_LETTER))
        self.assertEqual(dead.dead_letter_reason, "MaxDeliveryCountExceeded")

    def test_a_dead_letter_is_forwarded_with_its_reason(self) -> None:
        self.send("fragile", ServiceBusMessage("bad"))
        receiver = self.receiver("fragile")
        receiver.dead_letter_message(take(receiver)[0], "why", "how")
        [dead] = take(self.receiver("graveyard"))
        self.assertEqual(
            (dead.dead_letter_reason, dead.dead_letter_error_description),
            ("why", "how"),
        )
        self.assertEqual(dead.dead_letter_source, "fragile")

    def test_a_missing_queue_and_a_wrong_key_are_refused(self) -> None:
        # This SDK takes any refusal of its token for a failure to sign in, on Azure too.
        with self.assertRaises(exceptions.ServiceBusAuthenticationError):
            self.send("absent", ServiceBusMessage("x"))
        self.connect(CONNECTION_STRING.replace("AccessKey=", "AccessKey=x"))
        with self.assertRaises(exceptions.ServiceBusAuthenticationError):
            self.send("plain", ServiceBusMessage("x"))


if __name__ == "__main__":
    unittest.main()

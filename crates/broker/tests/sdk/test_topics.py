"""Topics and forwarding, through the official Python SDK. tests/namespace/sdks.rs runs this."""

import os
import unittest
from datetime import UTC, datetime, timedelta

from azure.servicebus import (
    NEXT_AVAILABLE_SESSION,
    ServiceBusClient,
    ServiceBusMessage,
    ServiceBusReceivedMessage,
    ServiceBusReceiver,
    ServiceBusSubQueue,
)


def take(receiver: ServiceBusReceiver, count: int) -> list[ServiceBusReceivedMessage]:
    """Completes exactly this many messages, which must be all that there are."""
    messages: list[ServiceBusReceivedMessage] = []
    with receiver:
        while len(messages) < count:
            more = receiver.receive_messages(count - len(messages), max_wait_time=20)
            assert more, f"only {len(messages)} of {count} messages came"
            for message in more:
                receiver.complete_message(message)
            messages += more
        assert not receiver.peek_messages(sequence_number=1)
    return messages


class Topics(unittest.TestCase):
    def test_each_subscription_gets_what_its_rules_select(self) -> None:
        client = ServiceBusClient.from_connection_string(
            os.environ["CONNECTION_STRING"], retry_total=0
        )
        self.addCleanup(client.close)
        red = ServiceBusMessage(
            "red", subject="red", session_id="s", application_properties={"price": 5}
        )
        dear = ServiceBusMessage("dear", application_properties={"price": 500})
        with client.get_topic_sender("news") as sender:
            sender.send_messages(red)
            now = datetime.now(UTC)
            never = sender.schedule_messages(red, now + timedelta(days=1))
            sender.cancel_scheduled_messages(never)
            sender.schedule_messages(dear, now + timedelta(seconds=1))

        def bodies(receiver: ServiceBusReceiver, count: int) -> list[str]:
            return [str(message) for message in take(receiver, count)]

        receiver = client.get_subscription_receiver
        self.assertEqual(bodies(receiver("news", "all"), 2), ["red", "dear"])
        self.assertEqual(bodies(receiver("news", "red"), 1), ["red"])
        self.assertEqual(bodies(client.get_queue_receiver("archive"), 2), ["red", "dear"])
        [halved] = take(receiver("news", "dear"), 1)
        self.assertEqual(
            halved.application_properties, {b"price": 250, b"RuleName": b"halve"}
        )

        in_session = receiver("news", "sessions", session_id=NEXT_AVAILABLE_SESSION)
        self.assertEqual(bodies(in_session, 1), ["red"])
        dead_letters = ServiceBusSubQueue.DEAD_LETTER
        [dead] = take(receiver("news", "sessions", sub_queue=dead_letters), 1)
        self.assertEqual(dead.dead_letter_reason, "Session id is null.")


if __name__ == "__main__":
    unittest.main()

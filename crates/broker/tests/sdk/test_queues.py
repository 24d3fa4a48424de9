"""Every queue feature, through the official Python SDK. tests/namespace/sdks.rs runs this."""

import base64
import hashlib
import hmac
import os
import re
import sys
import time
import unittest
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import chain
from urllib.parse import quote_plus

from azure.servicebus import (
    NEXT_AVAILABLE_SESSION,
    ServiceBusClient,
    ServiceBusMessage,
    ServiceBusMessageState,
    ServiceBusReceiveMode,
    ServiceBusSubQueue,
    exceptions,
)
from azure.servicebus.amqp import AmqpAnnotatedMessage

CONNECTION_STRING = os.environ["CONNECTION_STRING"]
DEAD_LETTERS = ServiceBusSubQueue.DEAD_LETTER
UNAUTHORIZED = (
    exceptions.ServiceBusAuthenticationError,
    exceptions.ServiceBusAuthorizationError,
)


def connect(connection_string=CONNECTION_STRING):
    # With no retries, a dropped connection fails the test.
    return ServiceBusClient.from_connection_string(connection_string, retry_total=0)


def with_key(name):
    return connect(CONNECTION_STRING.replace("KeyName=root", f"KeyName={name}"))


def with_signature(queue, expiry):
    endpoint, key = re.match(
        r"Endpoint=(.*?);.*SharedAccessKey=(.*?);", CONNECTION_STRING
    ).groups()
    resource = quote_plus(f"{endpoint}/{queue}")
    digest = hmac.digest(key.encode(), f"{resource}\n{expiry}".encode(), hashlib.sha256)
    signature = quote_plus(base64.b64encode(digest))
    token = f"SharedAccessSignature sr={resource}&sig={signature}&se={expiry}&skn=root"
    return connect(
        f"Endpoint={endpoint};SharedAccessSignature={token};UseDevelopmentEmulator=true"
    )


def texts(messages):
    return [str(message) for message in messages]


def take(receiver, count=1):
    messages = []
    while len(messages) < count:
        more = receiver.receive_messages(count - len(messages), max_wait_time=20)
        assert more, f"only {len(messages)} of {count} messages came"
        messages += more
    return messages


class Case(unittest.TestCase):
    def setUp(self):
        self.client = self.enterContext(connect())

    def send(self, queue, *bodies, client=None, **properties):
        with (client or self.client).get_queue_sender(queue) as sender:
            for body in bodies:
                sender.send_messages(ServiceBusMessage(body, **properties))

    def receiver(self, queue, **options):
        return self.enterContext(self.client.get_queue_receiver(queue, **options))


class Sending(Case):
    def test_properties_and_bodies_arrive_as_sent(self):
        fields = {
            "message_id": "m-1",
            "correlation_id": "c-1",
            "subject": "größe",
            "content_type": "application/octet-stream",
            "reply_to": "replies",
            "to": "someone",
            "session_id": "ignored-without-sessions",
        }
        properties = {
            b"text": b"x" * 300,
            b"n": -7,
            b"f": 1.5,
            b"yes": True,
            b"id": uuid.uuid4(),
        }
        body = bytes(range(256))
        self.send("round/trip", body, application_properties=dict(properties), **fields)
        with self.client.get_queue_sender("ROUND/TRIP") as sender:
            sender.send_messages(
                AmqpAnnotatedMessage(value_body={"a": [1]}, footer={"f": 2})
            )

        receiver = self.receiver("Round/Trip")
        first, second = take(receiver, 2)
        self.assertEqual(b"".join(first.body), body)
        self.assertEqual({name: getattr(first, name) for name in fields}, fields)
        self.assertEqual(first.application_properties, properties)
        self.assertEqual((first.sequence_number, first.delivery_count), (1, 0))
        self.assertLess(
            datetime.now(UTC) - first.enqueued_time_utc, timedelta(minutes=1)
        )
        self.assertEqual(
            (second.body, second.raw_amqp_message.footer), ({b"a": [1]}, {b"f": 2})
        )
        receiver.complete_message(first)
        receiver.complete_message(second)
        self.assertEqual(receiver.peek_messages(sequence_number=1), [])

    def test_a_batch_arrives_in_order(self):
        bodies = [f"{number:0500}" for number in range(500)]
        with self.client.get_queue_sender("batch") as sender:
            sender.send_messages([ServiceBusMessage(body) for body in bodies])
        self.assertEqual(
            texts(take(self.receiver("batch", prefetch_count=100), 500)), bodies
        )

    def test_a_batch_that_is_filled_to_the_last_byte_is_taken(self):
        with self.client.get_queue_sender("full-batch") as sender:
            batch = sender.create_message_batch()
            batch.add_message(ServiceBusMessage("x" * 1_000_000, session_id="s" * 128))
            with self.assertRaises(exceptions.MessageSizeExceededError):
                while True:
                    batch.add_message(ServiceBusMessage("x"))
            sender.send_messages(batch)

    def test_links_outlast_resizes(self):
        receiver = self.receiver("stream")
        with self.client.get_queue_sender("stream") as sender:
            for number in range(40):
                sender.send_messages(ServiceBusMessage(str(number)))
                [message] = take(receiver)
                time.sleep(0.025)
                receiver.complete_message(message)
                self.assertEqual(str(message), str(number))

    def test_a_large_message_spans_frames(self):
        body = os.urandom(5 << 20)
        self.send("large", body)
        self.assertEqual(b"".join(take(self.receiver("large"))[0].body), body)

    def test_a_message_over_the_limit_is_refused(self):
        with self.assertRaises(exceptions.MessageSizeExceededError):
            self.send("short", "x" * 100_000)

    def test_a_full_queue_takes_sends_again_once_it_has_room(self):
        self.send("tiny", "x" * 60_000)
        with self.assertRaises(exceptions.ServiceBusQuotaExceededError):
            self.send("tiny", "y" * 60_000)
        receiver = self.receiver("tiny")
        receiver.complete_message(take(receiver)[0])
        self.send("tiny", "z" * 60_000)

    def test_a_repeated_id_is_dropped_within_the_window(self):
        self.send("unique", "first", "repeat", message_id="id")
        time.sleep(3.1)
        self.send("unique", "later", message_id="id")
        self.assertEqual(
            texts(self.receiver("unique").peek_messages(9)), ["first", "later"]
        )

    def test_a_scheduled_message_waits_and_can_be_cancelled(self):
        receiver = self.receiver("schedule")
        with self.client.get_queue_sender("schedule") as sender:
            due = datetime.now(UTC) + timedelta(seconds=6)
            messages = [ServiceBusMessage("cancelled"), ServiceBusMessage("kept")]
            cancelled, kept = sender.schedule_messages(messages, due)
            sender.cancel_scheduled_messages(cancelled)
        [peeked] = receiver.peek_messages(9)
        self.assertEqual(peeked.state, ServiceBusMessageState.SCHEDULED)
        [message] = take(receiver)
        self.assertGreaterEqual(datetime.now(UTC), due - timedelta(milliseconds=1))
        self.assertEqual((str(message), message.sequence_number), ("kept", kept + 1))


class Receiving(Case):
    def test_receive_and_delete(self):
        self.send("delete", "gone")
        receiver = self.receiver(
            "delete", receive_mode=ServiceBusReceiveMode.RECEIVE_AND_DELETE
        )
        self.assertEqual(texts(take(receiver)), ["gone"])
        self.assertEqual(receiver.peek_messages(sequence_number=1), [])

    def test_an_abandoned_message_comes_again_first(self):
        self.send("abandon", "a", "b")
        receiver = self.receiver("abandon")
        receiver.abandon_message(take(receiver)[0])
        [again] = take(receiver)
        self.assertEqual((str(again), again.delivery_count), ("a", 1))

    def test_locks_go_with_their_connection(self):
        self.send("crash", "held")
        with self.client.get_queue_receiver("crash") as receiver:
            take(receiver)
        self.assertEqual(take(self.receiver("crash"))[0].delivery_count, 0)

    def test_a_lock_can_be_renewed_and_then_expires(self):
        self.send("locks", "slow")
        receiver = self.receiver("locks")
        [message] = take(receiver)
        first_end = message.locked_until_utc
        time.sleep(0.5)
        renewed_end = receiver.renew_message_lock(message)
        self.assertGreater(renewed_end, first_end)
        [again] = take(self.receiver("locks"))
        self.assertGreaterEqual(datetime.now(UTC), renewed_end)
        self.assertEqual(again.delivery_count, 1)
        with self.assertRaises(exceptions.MessageLockLostError):
            receiver.renew_message_lock(message)

    def test_dead_letters_carry_their_reason(self):
        self.send("dead-letter", "bad", application_properties={"kept": 1})
        receiver = self.receiver("dead-letter")
        receiver.dead_letter_message(
            take(receiver)[0], reason="why", error_description="how"
        )
        dead_letters = self.receiver("dead-letter", sub_queue=DEAD_LETTERS)
        [dead] = take(dead_letters)
        self.assertEqual(
            (dead.dead_letter_reason, dead.dead_letter_error_description),
            ("why", "how"),
        )
        self.assertEqual((str(dead), dead.application_properties[b"kept"]), ("bad", 1))
        dead_letters.complete_message(dead)
        self.assertEqual(dead_letters.peek_messages(sequence_number=1), [])

    def test_too_many_deliveries_dead_letter_a_message(self):
        self.send("poison", "poison")
        receiver = self.receiver("poison")
        for _ in range(2):
            receiver.abandon_message(take(receiver)[0])
        [dead] = take(self.receiver("poison", sub_queue=DEAD_LETTERS))
        self.assertEqual(dead.dead_letter_reason, "MaxDeliveryCountExceeded")

    def test_the_queues_time_to_live_is_a_ceiling(self):
        self.send("expiry", "stale", time_to_live=timedelta(hours=1))
        [dead] = take(self.receiver("expiry", sub_queue=DEAD_LETTERS))
        self.assertEqual(dead.dead_letter_reason, "TTLExpiredException")
        self.assertEqual(dead.time_to_live, timedelta(seconds=2))

    def test_an_expired_message_is_dropped_by_default(self):
        self.send("drop-expired", "stale", time_to_live=timedelta(milliseconds=100))
        self.send("drop-expired", "lasting", time_to_live=timedelta(days=10))
        time.sleep(0.2)
        self.assertEqual(texts(take(self.receiver("drop-expired"))), ["lasting"])
        self.assertEqual(
            self.receiver("drop-expired", sub_queue=DEAD_LETTERS).peek_messages(), []
        )

    def test_a_deferred_message_comes_only_by_its_number(self):
        self.send("defer", "later", "now")
        receiver = self.receiver("defer")
        receiver.defer_message(take(receiver)[0])
        self.assertEqual(texts(take(receiver)), ["now"])
        [deferred] = receiver.receive_deferred_messages(1)
        self.assertEqual(
            (str(deferred), deferred.state), ("later", ServiceBusMessageState.DEFERRED)
        )
        receiver.complete_message(deferred)
        with self.assertRaises(exceptions.MessageNotFoundError):
            receiver.receive_deferred_messages(1)

    def test_peeking_pages_and_takes_nothing(self):
        self.send("peek", "a", "b", "c")
        receiver = self.receiver("peek")
        pages = [texts(receiver.peek_messages(2)) for _ in range(3)]
        self.assertEqual(pages, [["a", "b"], ["c"], []])
        self.assertEqual(texts(take(receiver, 3)), ["a", "b", "c"])


class Sessions(Case):
    def test_a_session_has_one_receiver_its_order_and_its_state(self):
        for session, body in ["a1", "b1", "a2", "b2"]:
            self.send("sessions", body, session_id=session)
        self.assertEqual(list(self.client.list_queue_sessions("sessions")), ["a", "b"])
        with self.client.get_queue_receiver(
            "sessions", session_id=NEXT_AVAILABLE_SESSION
        ) as first:
            second = self.receiver("sessions", session_id=NEXT_AVAILABLE_SESSION)
            self.assertEqual(
                [first.session.session_id, second.session.session_id], ["a", "b"]
            )
            self.assertEqual(texts(take(first, 2)), ["1", "2"])
            self.assertIsNone(first.session.get_state())
            first.session.set_state(b"half way")
            with self.assertRaises(exceptions.SessionCannotBeLockedError):
                self.receiver("sessions", session_id="a")
            with self.assertRaises(exceptions.OperationTimeoutError):
                self.receiver(
                    "sessions", session_id=NEXT_AVAILABLE_SESSION, max_wait_time=1
                )
        again = self.receiver("sessions", session_id="a")
        self.assertEqual(again.session.get_state(), b"half way")
        self.assertEqual(texts(take(again, 2)), ["1", "2"])

    def test_a_session_lock_can_be_renewed_and_then_expires(self):
        self.send("session-locks", "slow", session_id="s")
        receiver = self.receiver("session-locks", session_id="s")
        take(receiver)
        first_end = receiver.session.locked_until_utc
        time.sleep(0.5)
        self.assertGreater(receiver.session.renew_lock(), first_end)
        successor = self.receiver("session-locks", session_id=NEXT_AVAILABLE_SESSION)
        self.assertEqual(take(successor)[0].delivery_count, 1)
        with self.assertRaises(exceptions.SessionLockLostError):
            receiver.session.renew_lock()

    def test_a_queue_with_sessions_needs_them(self):
        with self.assertRaisesRegex(exceptions.ServiceBusError, "session id"):
            self.send("sessions", "no session")
        with self.assertRaisesRegex(exceptions.ServiceBusError, "session"):
            self.receiver("sessions")


class Refusals(Case):
    def test_a_wrong_key(self):
        with connect(CONNECTION_STRING.replace("Key=", "Key=x")) as client:
            self.assertRaises(UNAUTHORIZED, self.send, "rights", "x", client=client)

    def test_rights_and_scopes(self):
        for name, queue in [("listener", "rights"), ("one-queue", "peek")]:
            with with_key(name) as client, self.assertRaises(UNAUTHORIZED):
                self.send(queue, "x", client=client)
        for name in ["sender", "one-queue"]:
            with with_key(name) as client:
                self.send("rights", "x", client=client)
        with with_key("sender") as client, self.assertRaises(UNAUTHORIZED):
            client.get_queue_receiver("rights").receive_messages(max_wait_time=20)

    def test_a_signature_holds_for_its_queue_until_it_expires(self):
        now = int(time.time())
        with with_signature("signed", now + 3600) as client:
            self.send("signed", "x", client=client)
            self.assertRaises(UNAUTHORIZED, self.send, "peek", "x", client=client)
        with with_signature("signed", now - 1) as client:
            self.assertRaises(
                exceptions.ServiceBusError, self.send, "signed", "x", client=client
            )

    def test_what_is_missing_or_disabled(self):
        # This SDK takes any refusal of its token for a failure to sign in, on Azure too.
        self.assertRaises(
            exceptions.ServiceBusAuthenticationError, self.send, "absent", "x"
        )
        self.assertRaises(
            exceptions.MessagingEntityDisabledError, self.send, "disabled", "x"
        )


def main():
    """Runs the tests side by side, because the SDK sleeps for most of each."""
    suites = unittest.defaultTestLoader.loadTestsFromModule(sys.modules[__name__])
    with ThreadPoolExecutor(6) as pool:
        results = list(
            pool.map(lambda test: test.run(unittest.TestResult()), chain(*suites))
        )
    problems = [
        problem for result in results for problem in result.errors + result.failures
    ]
    for test, trace in problems:
        print(test, trace, sep="\n")
    print(f"{len(results)} tests, {len(problems)} problems")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.azure.core.amqp.exception.AmqpErrorCondition;
import com.azure.core.amqp.exception.AmqpException;
import com.azure.messaging.servicebus.ServiceBusException;
import com.azure.messaging.servicebus.ServiceBusFailureReason;
import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.models.DeadLetterOptions;
import com.azure.messaging.servicebus.models.ServiceBusMessageState;
import com.azure.messaging.servicebus.models.ServiceBusReceiveMode;
import com.azure.messaging.servicebus.models.SubQueue;
import java.time.Duration;
import java.time.OffsetDateTime;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** The scenarios that every SDK runs. ../entities.json has their entities. */
class ScenariosTest extends Support {
    @Test
    void aMessageArrivesAsSent() {
        var sent = message("hello", "count", -7).setMessageId("m-1").setSubject("größe");
        sender("plain").sendMessage(sent.setTimeToLive(Duration.ofHours(1)));
        var receiver = receiver("plain");
        var message = take(receiver);
        assertEquals("hello", message.getBody().toString());
        assertEquals(
            List.of("m-1", "größe", Duration.ofHours(1)),
            List.of(message.getMessageId(), message.getSubject(), message.getTimeToLive()));
        assertEquals(Map.of("count", -7), message.getApplicationProperties());
        receiver.complete(message);
        assertEquals(List.of(), held(receiver));
    }

    @Test
    void aBatchArrivesInOrder() {
        var numbers = IntStream.range(0, 300).mapToObj(String::valueOf).toList();
        sender("batch").sendMessages(numbers.stream().map(ServiceBusMessage::new).toList());
        var mode = ServiceBusReceiveMode.RECEIVE_AND_DELETE;
        var receiver = closedLater(builder.receiver().queueName("batch").receiveMode(mode).buildClient());
        assertEquals(numbers, bodies(take(receiver, numbers.size())));
        assertEquals(List.of(), held(receiver));
    }

    @Test
    void aLockIsRenewedAndGivenUp() {
        send("locks", "again");
        var receiver = receiver("locks");
        var first = take(receiver);
        assertTrue(receiver.renewMessageLock(first).isAfter(OffsetDateTime.now()));
        receiver.abandon(first);
        assertEquals(List.of(0L, 1L), List.of(first.getDeliveryCount(), take(receiver).getDeliveryCount()));
    }

    @Test
    void aDeferredMessageComesByItsNumber() {
        send("deferred", "later");
        var receiver = receiver("deferred");
        var message = take(receiver);
        receiver.defer(message);
        var deferred = receiver.receiveDeferredMessage(message.getSequenceNumber());
        assertEquals(ServiceBusMessageState.DEFERRED, deferred.getState());
        receiver.complete(deferred);
        assertEquals(List.of(), held(receiver));
    }

    @Test
    void aScheduledMessageWaitsOrIsCancelled() {
        var sender = sender("scheduled");
        long never = sender.scheduleMessage(new ServiceBusMessage("never"), OffsetDateTime.now().plusDays(1));
        var due = OffsetDateTime.now().plusSeconds(2).withNano(0);
        sender.scheduleMessage(new ServiceBusMessage("soon"), due);
        sender.cancelScheduledMessage(never);
        var receiver = receiver("scheduled");
        assertEquals(List.of("soon"), bodies(take(receiver, 1)));
        assertFalse(OffsetDateTime.now().isBefore(due));
        assertEquals(List.of("soon"), held(receiver));
    }

    @Test
    void aSessionHasOneReceiverItsOrderAndItsState() {
        var sender = sender("sessions");
        for (String body : List.of("a1", "b1", "a2")) {
            sender.sendMessage(new ServiceBusMessage(body).setSessionId(body.substring(0, 1)));
        }
        var sessions = closedLater(builder.sessionReceiver().queueName("sessions").buildClient());
        try (var first = sessions.acceptNextSession()) {
            assertEquals("a", first.getSessionId());
            assertEquals(List.of("a1", "a2"), bodies(take(first, 2)));
            first.setSessionState("half way".getBytes());
            assertTrue(first.renewSessionLock().isAfter(OffsetDateTime.now()));
            var refusal = assertThrows(AmqpException.class, () -> sessions.acceptSession("a"));
            assertEquals(AmqpErrorCondition.SESSION_CANNOT_BE_LOCKED, refusal.getErrorCondition());
        }
        var again = closedLater(sessions.acceptSession("a"));
        assertEquals("half way", new String(again.getSessionState()));
        assertEquals(List.of("a1", "a2"), held(again));
    }

    @Test
    void eachSubscriptionGetsWhatItsRulesSelect() {
        var red = new ServiceBusMessage("red").setSubject("red");
        sender("news").sendMessages(List.of(red, message("dear", "price", 500L)));
        assertEquals(List.of("red", "dear"), bodies(take(subscriber("news", "all"), 2)));
        assertEquals(List.of("red"), held(subscriber("news", "red")));
        var halved = take(subscriber("news", "dear"));
        assertEquals(Map.of("price", 250L, "RuleName", "halve"), halved.getApplicationProperties());
    }

    /** It receives with a processor, as most Java applications do. */
    @Test
    void aMessageIsForwardedThroughATopic() throws Exception {
        var body = new CompletableFuture<String>();
        var processor = builder.processor().queueName("archive")
            .processMessage(context -> body.complete(context.getMessage().getBody().toString()))
            .processError(context -> body.completeExceptionally(context.getException()));
        closedLater(processor.buildProcessorClient()).start();
        send("inbox", "onward");
        assertEquals("onward", body.get(PATIENCE.toSeconds(), TimeUnit.SECONDS));
    }

    @Test
    void tooManyDeliveriesMakeADeadLetter() {
        send("poison", "poison");
        var receiver = receiver("poison");
        receiver.abandon(take(receiver));
        receiver.abandon(take(receiver));
        var deadLetters = builder.receiver().queueName("poison").subQueue(SubQueue.DEAD_LETTER_QUEUE);
        assertEquals("MaxDeliveryCountExceeded", take(closedLater(deadLetters.buildClient())).getDeadLetterReason());
    }

    @Test
    void aDeadLetterIsForwardedWithItsReason() {
        send("fragile", "bad");
        var receiver = receiver("fragile");
        var why = new DeadLetterOptions().setDeadLetterReason("why").setDeadLetterErrorDescription("how");
        receiver.deadLetter(take(receiver), why);
        var dead = take(receiver("graveyard"));
        assertEquals(
            List.of("why", "how", "fragile"),
            List.of(dead.getDeadLetterReason(), dead.getDeadLetterErrorDescription(), dead.getDeadLetterSource()));
    }

    @Test
    void aMissingQueueIsRefused() {
        var refusal = assertThrows(ServiceBusException.class, () -> send("absent", "x"));
        assertEquals(ServiceBusFailureReason.MESSAGING_ENTITY_NOT_FOUND, refusal.getReason());
    }

    @Test
    void aWrongKeyIsRefused() {
        builder.connectionString(CONNECTION_STRING.replace("AccessKey=", "AccessKey=x"));
        var refusal = assertThrows(ServiceBusException.class, () -> send("plain", "x"));
        assertEquals(ServiceBusFailureReason.UNAUTHORIZED, refusal.getReason());
    }
}

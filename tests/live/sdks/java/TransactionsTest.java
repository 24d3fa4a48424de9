import static org.junit.jupiter.api.Assertions.assertEquals;

import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.models.CompleteOptions;
import com.azure.messaging.servicebus.models.DeadLetterOptions;
import com.azure.messaging.servicebus.models.SubQueue;
import java.time.OffsetDateTime;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Transactions, which the Python, JavaScript and Go SDKs do not have. */
class TransactionsTest extends Support {
    @Test
    void aCommitCompletesAndSendsAcrossEntities() {
        builder.enableCrossEntityTransactions();
        send("orders", "order");
        var orders = receiver("orders");
        var order = take(orders);
        var transaction = orders.createTransaction();
        orders.complete(order, new CompleteOptions().setTransactionContext(transaction));
        var batch = List.of(new ServiceBusMessage("invoice"), new ServiceBusMessage("receipt"));
        sender("billing").sendMessages(batch, transaction);
        var ledger = subscriber("billing", "ledger");
        assertEquals(List.of(List.of("order"), List.of()), List.of(held(orders), held(ledger)));

        orders.commitTransaction(transaction);
        assertEquals(List.of(), held(orders));
        assertEquals(List.of("invoice", "receipt"), held(ledger));
    }

    @Test
    void aRollbackUndoesEverything() {
        var sender = sender("rolled-back");
        sender.sendMessage(new ServiceBusMessage("kept"));
        var receiver = receiver("rolled-back");
        var message = take(receiver);
        var transaction = sender.createTransaction();
        receiver.complete(message, new CompleteOptions().setTransactionContext(transaction));
        sender.sendMessage(new ServiceBusMessage("sent"), transaction);
        sender.scheduleMessage(new ServiceBusMessage("scheduled"), OffsetDateTime.now().plusDays(1), transaction);

        sender.rollbackTransaction(transaction);
        assertEquals(List.of("kept"), held(receiver));
    }

    /** These two go through the management node, not over the links that carry messages. */
    @Test
    void aCommitSchedulesAndSettlesADeferredMessage() {
        var sender = sender("committed");
        sender.sendMessage(new ServiceBusMessage("deferred"));
        var receiver = receiver("committed");
        receiver.defer(take(receiver));
        var transaction = receiver.createTransaction();
        var options = new DeadLetterOptions().setTransactionContext(transaction);
        receiver.deadLetter(receiver.receiveDeferredMessage(1), options);
        sender.scheduleMessage(new ServiceBusMessage("scheduled"), OffsetDateTime.now().plusDays(1), transaction);
        assertEquals(List.of("deferred"), held(receiver));

        receiver.commitTransaction(transaction);
        assertEquals(List.of("scheduled"), held(receiver));
        var deadLetters = builder.receiver().queueName("committed").subQueue(SubQueue.DEAD_LETTER_QUEUE);
        assertEquals(List.of("deferred"), held(closedLater(deadLetters.buildClient())));
    }
}

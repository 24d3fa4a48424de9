import static org.junit.jupiter.api.Assertions.assertNotEquals;

import com.azure.core.amqp.AmqpRetryOptions;
import com.azure.core.util.IterableStream;
import com.azure.messaging.servicebus.ServiceBusClientBuilder;
import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.ServiceBusReceivedMessage;
import com.azure.messaging.servicebus.ServiceBusReceiverClient;
import com.azure.messaging.servicebus.ServiceBusSenderClient;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.junit.jupiter.api.AfterEach;

/** What the tests of the Java SDK share. ../mod.rs runs them. */
abstract class Support {
    static final String CONNECTION_STRING = System.getenv("CONNECTION_STRING");
    static final Duration PATIENCE = Duration.ofSeconds(30);

    /** Its clients share one connection. With no retries, a dropped one fails the test. */
    final ServiceBusClientBuilder builder = new ServiceBusClientBuilder()
        .connectionString(CONNECTION_STRING)
        .retryOptions(new AmqpRetryOptions().setMaxRetries(0).setTryTimeout(PATIENCE));

    private final Deque<AutoCloseable> clients = new ArrayDeque<>();

    @AfterEach
    void closeClients() throws Exception {
        for (AutoCloseable client : clients) {
            client.close();
        }
    }

    <T extends AutoCloseable> T closedLater(T client) {
        clients.push(client);
        return client;
    }

    ServiceBusSenderClient sender(String entity) {
        return closedLater(builder.sender().queueName(entity).buildClient());
    }

    ServiceBusReceiverClient receiver(String queue) {
        return closedLater(builder.receiver().queueName(queue).buildClient());
    }

    ServiceBusReceiverClient subscriber(String topic, String name) {
        return closedLater(builder.receiver().topicName(topic).subscriptionName(name).buildClient());
    }

    void send(String entity, String body) {
        sender(entity).sendMessage(new ServiceBusMessage(body));
    }

    static ServiceBusMessage message(String body, String property, Object value) {
        ServiceBusMessage message = new ServiceBusMessage(body);
        message.getApplicationProperties().put(property, value);
        return message;
    }

    static ServiceBusReceivedMessage take(ServiceBusReceiverClient receiver) {
        return take(receiver, 1).get(0);
    }

    static List<ServiceBusReceivedMessage> take(ServiceBusReceiverClient receiver, int count) {
        List<ServiceBusReceivedMessage> messages = new ArrayList<>();
        while (messages.size() < count) {
            int before = messages.size();
            receiver.receiveMessages(count - before, PATIENCE).forEach(messages::add);
            assertNotEquals(before, messages.size(), "too few messages came");
        }
        return messages;
    }

    static List<String> bodies(Iterable<ServiceBusReceivedMessage> messages) {
        return IterableStream.of(messages).stream().map(message -> message.getBody().toString()).toList();
    }

    static List<String> held(ServiceBusReceiverClient receiver) {
        return bodies(receiver.peekMessages(10, 1));
    }
}

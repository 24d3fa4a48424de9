import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.azure.core.exception.ResourceExistsException;
import com.azure.core.util.UrlBuilder;
import com.azure.messaging.servicebus.administration.ServiceBusAdministrationClient;
import com.azure.messaging.servicebus.administration.ServiceBusAdministrationClientBuilder;
import com.azure.messaging.servicebus.administration.models.AccessRights;
import com.azure.messaging.servicebus.administration.models.CreateQueueOptions;
import com.azure.messaging.servicebus.administration.models.CreateRuleOptions;
import com.azure.messaging.servicebus.administration.models.SharedAccessAuthorizationRule;
import com.azure.messaging.servicebus.administration.models.SqlRuleFilter;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The administration client, set up as docs/sdks.md says. */
class AdministrationTest extends Support {
    private final int port = URI.create(CONNECTION_STRING.split("[=;]")[1]).getPort();

    /** The SDK drops the connection string's port, and would dial 443. */
    private final ServiceBusAdministrationClient manager = new ServiceBusAdministrationClientBuilder()
        .connectionString(CONNECTION_STRING)
        .addPolicy((context, next) -> {
            var request = context.getHttpRequest();
            request.setUrl(UrlBuilder.parse(request.getUrl()).setScheme("http").setPort(port).toString());
            return next.process();
        })
        .buildClient();

    @Test
    void aQueueIsMadeChangedCountedAndDeleted() {
        var options = new CreateQueueOptions().setLockDuration(Duration.ofSeconds(45));
        options.getAuthorizationRules().add(new SharedAccessAuthorizationRule("own", List.of(AccessRights.SEND)));
        var queue = manager.createQueue("made", options);
        assertThrows(ResourceExistsException.class, () -> manager.createQueue("made"));
        manager.updateQueue(queue.setMaxDeliveryCount(3));
        var changed = manager.getQueue("made");
        assertEquals(Duration.ofSeconds(45), changed.getLockDuration());
        assertEquals(3, changed.getMaxDeliveryCount());
        assertEquals("own", changed.getAuthorizationRules().get(0).getKeyName());
        assertTrue(manager.listQueues().stream().anyMatch(listed -> listed.getName().equals("made")));

        send("made", "one");
        assertEquals(1, manager.getQueueRuntimeProperties("made").getActiveMessageCount());

        manager.deleteQueue("made");
        assertFalse(manager.getQueueExists("made"));
    }

    @Test
    void aRuleThatIsMadeSelectsMessages() {
        manager.createTopic("sales");
        manager.createSubscription("sales", "large");
        manager.deleteRule("sales", "large", "$Default");
        manager.createRule("sales", "large", "large", new CreateRuleOptions(new SqlRuleFilter("amount > 10")));
        var filters = manager.listRules("sales", "large").stream().map(rule -> (SqlRuleFilter) rule.getFilter());
        assertEquals(List.of("amount > 10"), filters.map(SqlRuleFilter::getSqlExpression).toList());

        sender("sales").sendMessages(List.of(message("small", "amount", 5), message("large", "amount", 50)));
        assertEquals(List.of("large"), held(subscriber("sales", "large")));
        assertEquals(1, manager.getSubscriptionRuntimeProperties("sales", "large").getActiveMessageCount());

        manager.deleteTopic("sales");
        assertFalse(manager.getTopicExists("sales"));
    }
}

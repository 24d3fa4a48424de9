// The administration client, which needs nothing but SSL_CERT_FILE to name the local authority.

package sdks

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	bus "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus/admin"
)

func TestAQueueIsMadeChangedCountedAndDeleted(t *testing.T) {
	ctx, manager := t.Context(), must(admin.NewClientFromConnectionString(connectionString, nil))
	key := strings.Repeat("k", 44)
	rights := []admin.AccessRight{admin.AccessRightSend}
	options := admin.CreateQueueOptions{Properties: &admin.QueueProperties{
		LockDuration:       to.Ptr("PT45S"),
		AuthorizationRules: []admin.AuthorizationRule{{KeyName: to.Ptr("own"), PrimaryKey: &key, AccessRights: rights}},
	}}
	properties := must(manager.CreateQueue(ctx, "made", &options)).QueueProperties
	_, err := manager.CreateQueue(ctx, "made", nil)
	var refusal *azcore.ResponseError
	equal(t, errors.As(err, &refusal) && refusal.StatusCode == http.StatusConflict, true)

	properties.MaxDeliveryCount = to.Ptr[int32](3)
	must(manager.UpdateQueue(ctx, "made", properties, nil))
	changed := must(manager.GetQueue(ctx, "made", nil))
	equal(t, []any{*changed.LockDuration, *changed.MaxDeliveryCount}, []any{"PT45S", int32(3)})
	equal(t, *changed.AuthorizationRules[0].PrimaryKey, key)
	listed := must(manager.NewListQueuesPager(nil).NextPage(ctx)).Queues
	equal(t, slices.ContainsFunc(listed, func(queue admin.QueueItem) bool { return queue.QueueName == "made" }), true)

	equal(t, must(manager.GetQueueRuntimeProperties(ctx, "made", nil)).AccessedAt.IsZero(), true)
	send(t, connect(t, connectionString), "made", text("one"), text("two"))
	used := must(manager.GetQueueRuntimeProperties(ctx, "made", nil))
	equal(t, []any{used.ActiveMessageCount, used.AccessedAt.IsZero()}, []any{int32(2), false})

	must(manager.DeleteQueue(ctx, "made", nil))
	equal(t, must(manager.GetQueue(ctx, "made", nil)), nil)
}

func TestARuleThatIsMadeSelectsMessages(t *testing.T) {
	ctx, manager := t.Context(), must(admin.NewClientFromConnectionString(connectionString, nil))
	must(manager.CreateTopic(ctx, "sales", nil))
	must(manager.CreateSubscription(ctx, "sales", "large", nil))
	must(manager.DeleteRule(ctx, "sales", "large", "$Default", nil))
	filter := &admin.SQLFilter{Expression: "amount > @least", Parameters: map[string]any{"@least": int64(10)}}
	must(manager.CreateRule(ctx, "sales", "large", &admin.CreateRuleOptions{Name: to.Ptr("large"), Filter: filter}))
	rules := must(manager.NewListRulesPager("sales", "large", nil).NextPage(ctx)).Rules
	equal(t, rules, []admin.RuleProperties{{Name: "large", Filter: filter}})

	client := connect(t, connectionString)
	for body, amount := range map[string]int{"small": 5, "large": 50} {
		send(t, client, "sales", &bus.Message{Body: []byte(body), ApplicationProperties: map[string]any{"amount": amount}})
	}
	equal(t, held(t, must(client.NewReceiverForSubscription("sales", "large", nil))), []string{"large"})
	equal(t, must(manager.GetSubscriptionRuntimeProperties(ctx, "sales", "large", nil)).ActiveMessageCount, 1)

	must(manager.DeleteTopic(ctx, "sales", nil))
	equal(t, must(manager.GetTopic(ctx, "sales", nil)), nil)
}

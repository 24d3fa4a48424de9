// The scenarios that every SDK runs. ../entities.json has their entities.

package sdks

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	bus "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
)

func TestAMessageArrivesAsSent(t *testing.T) {
	client := connect(t, connectionString)
	sent := &bus.Message{
		Body:                  []byte("hello"),
		MessageID:             to.Ptr("m-1"),
		Subject:               to.Ptr("größe"),
		TimeToLive:            to.Ptr(time.Hour),
		ApplicationProperties: map[string]any{"count": int64(-7)},
	}
	check(must(client.NewSender("plain", nil)).SendMessage(t.Context(), sent, nil))
	receiver := must(client.NewReceiverForQueue("plain", nil))
	message := take(t, receiver, 1)[0]
	equal(t, message.Message(), sent)
	check(receiver.CompleteMessage(t.Context(), message, nil))
	equal(t, held(t, receiver), nil)
}

func TestABatchArrivesInOrder(t *testing.T) {
	client := connect(t, connectionString)
	var numbers []string
	var messages []*bus.Message
	for number := range 300 {
		numbers = append(numbers, strconv.Itoa(number))
		messages = append(messages, text(numbers[number]))
	}
	send(t, client, "batch", messages...)
	options := bus.ReceiverOptions{ReceiveMode: bus.ReceiveModeReceiveAndDelete}
	receiver := must(client.NewReceiverForQueue("batch", &options))
	equal(t, bodies(take(t, receiver, len(numbers))), numbers)
	equal(t, held(t, receiver), nil)
}

func TestALockIsRenewedAndGivenUp(t *testing.T) {
	client := connect(t, connectionString)
	send(t, client, "locks", text("again"))
	receiver := must(client.NewReceiverForQueue("locks", nil))
	first := take(t, receiver, 1)[0]
	check(receiver.RenewMessageLock(t.Context(), first, nil))
	equal(t, first.LockedUntil.After(time.Now()), true)
	check(receiver.AbandonMessage(t.Context(), first, nil))
	// This SDK counts the delivery in hand.
	equal(t, []uint32{first.DeliveryCount, take(t, receiver, 1)[0].DeliveryCount}, []uint32{1, 2})
}

func TestADeferredMessageComesByItsNumber(t *testing.T) {
	client := connect(t, connectionString)
	send(t, client, "deferred", text("later"))
	receiver := must(client.NewReceiverForQueue("deferred", nil))
	message := take(t, receiver, 1)[0]
	check(receiver.DeferMessage(t.Context(), message, nil))
	deferred := must(receiver.ReceiveDeferredMessages(t.Context(), []int64{*message.SequenceNumber}, nil))[0]
	equal(t, deferred.State, bus.MessageStateDeferred)
	check(receiver.CompleteMessage(t.Context(), deferred, nil))
	equal(t, held(t, receiver), nil)
}

func TestAScheduledMessageWaitsOrIsCancelled(t *testing.T) {
	client := connect(t, connectionString)
	sender := must(client.NewSender("scheduled", nil))
	due := time.Now().Add(2 * time.Second).Truncate(time.Second)
	never := must(sender.ScheduleMessages(t.Context(), []*bus.Message{text("never")}, due.Add(time.Hour), nil))
	must(sender.ScheduleMessages(t.Context(), []*bus.Message{text("soon")}, due, nil))
	check(sender.CancelScheduledMessages(t.Context(), never, nil))
	receiver := must(client.NewReceiverForQueue("scheduled", nil))
	equal(t, bodies(take(t, receiver, 1)), []string{"soon"})
	equal(t, time.Now().Before(due), false)
	equal(t, held(t, receiver), []string{"soon"})
}

func TestASessionHasOneReceiverItsOrderAndItsState(t *testing.T) {
	client := connect(t, connectionString)
	for _, body := range []string{"a1", "b1", "a2"} {
		send(t, client, "sessions", &bus.Message{Body: []byte(body), SessionID: to.Ptr(body[:1])})
	}
	first := must(client.AcceptNextSessionForQueue(t.Context(), "sessions", nil))
	equal(t, first.SessionID(), "a")
	equal(t, bodies(take(t, first, 2)), []string{"a1", "a2"})
	check(first.SetSessionState(t.Context(), []byte("half way"), nil))
	check(first.RenewSessionLock(t.Context(), nil))
	equal(t, first.LockedUntil().After(time.Now()), true)
	_, err := client.AcceptSessionForQueue(t.Context(), "sessions", "a", nil)
	equal(t, strings.Contains(err.Error(), "session-cannot-be-locked"), true)
	check(first.Close(t.Context()))
	again := must(client.AcceptSessionForQueue(t.Context(), "sessions", "a", nil))
	equal(t, string(must(again.GetSessionState(t.Context(), nil))), "half way")
	equal(t, held(t, again), []string{"a1", "a2"})
	check(again.SetSessionState(t.Context(), nil, nil))
	equal(t, must(again.GetSessionState(t.Context(), nil)), nil)
}

func TestEachSubscriptionGetsWhatItsRulesSelect(t *testing.T) {
	client := connect(t, connectionString)
	red := &bus.Message{Body: []byte("red"), Subject: to.Ptr("red")}
	dear := &bus.Message{Body: []byte("dear"), ApplicationProperties: map[string]any{"price": int64(500)}}
	send(t, client, "news", red, dear)
	subscriber := func(name string) receiver { return must(client.NewReceiverForSubscription("news", name, nil)) }
	equal(t, bodies(take(t, subscriber("all"), 2)), []string{"red", "dear"})
	equal(t, held(t, subscriber("red")), []string{"red"})
	halved := take(t, subscriber("dear"), 1)[0]
	equal(t, halved.ApplicationProperties, map[string]any{"price": int64(250), "RuleName": "halve"})
}

func TestAMessageIsForwardedThroughATopic(t *testing.T) {
	client := connect(t, connectionString)
	send(t, client, "inbox", text("onward"))
	equal(t, bodies(take(t, must(client.NewReceiverForQueue("archive", nil)), 1)), []string{"onward"})
}

func TestTooManyDeliveriesMakeADeadLetter(t *testing.T) {
	client := connect(t, connectionString)
	send(t, client, "poison", text("poison"))
	receiver := must(client.NewReceiverForQueue("poison", nil))
	for range 2 {
		check(receiver.AbandonMessage(t.Context(), take(t, receiver, 1)[0], nil))
	}
	options := bus.ReceiverOptions{SubQueue: bus.SubQueueDeadLetter}
	dead := take(t, must(client.NewReceiverForQueue("poison", &options)), 1)[0]
	equal(t, *dead.DeadLetterReason, "MaxDeliveryCountExceeded")
}

func TestADeadLetterIsForwardedWithItsReason(t *testing.T) {
	client := connect(t, connectionString)
	send(t, client, "fragile", text("bad"))
	receiver := must(client.NewReceiverForQueue("fragile", nil))
	options := bus.DeadLetterOptions{Reason: to.Ptr("why"), ErrorDescription: to.Ptr("how")}
	check(receiver.DeadLetterMessage(t.Context(), take(t, receiver, 1)[0], &options))
	dead := take(t, must(client.NewReceiverForQueue("graveyard", nil)), 1)[0]
	found := []string{*dead.DeadLetterReason, *dead.DeadLetterErrorDescription, *dead.DeadLetterSource}
	equal(t, found, []string{"why", "how", "fragile"})
}

func TestAMissingQueueAndAWrongKeyAreRefused(t *testing.T) {
	sender := must(connect(t, connectionString).NewSender("absent", nil))
	equal(t, code(sender.SendMessage(t.Context(), text("x"), nil)), bus.CodeNotFound)
	wrongKey := strings.Replace(connectionString, "AccessKey=", "AccessKey=x", 1)
	sender = must(connect(t, wrongKey).NewSender("plain", nil))
	equal(t, code(sender.SendMessage(t.Context(), text("x"), nil)), bus.CodeUnauthorizedAccess)
}

// Package sdks tries a local namespace with the Go SDK. ../mod.rs runs it.
package sdks

import (
	"context"
	"errors"
	"os"
	"reflect"
	"testing"
	"time"

	bus "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
)

const patience = 30 * time.Second

var connectionString = os.Getenv("CONNECTION_STRING")

// must stops the tests at an error, with a trace that names the line.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

func code(err error) bus.Code {
	var refusal *bus.Error
	if !errors.As(err, &refusal) {
		return ""
	}
	return refusal.Code
}

// connect makes a client with no retries, so that a dropped connection fails the test.
func connect(t *testing.T, connectionString string) *bus.Client {
	options := bus.ClientOptions{RetryOptions: bus.RetryOptions{MaxRetries: -1}}
	client := must(bus.NewClientFromConnectionString(connectionString, &options))
	t.Cleanup(func() { check(client.Close(context.Background())) })
	return client
}

func text(body string) *bus.Message {
	return &bus.Message{Body: []byte(body)}
}

func send(t *testing.T, client *bus.Client, entity string, messages ...*bus.Message) {
	sender := must(client.NewSender(entity, nil))
	batch := must(sender.NewMessageBatch(t.Context(), nil))
	for _, message := range messages {
		check(batch.AddMessage(message, nil))
	}
	check(sender.SendMessageBatch(t.Context(), batch, nil))
}

// receiver is what plain receivers and those of sessions have in common.
type receiver interface {
	ReceiveMessages(context.Context, int, *bus.ReceiveMessagesOptions) ([]*bus.ReceivedMessage, error)
	PeekMessages(context.Context, int, *bus.PeekMessagesOptions) ([]*bus.ReceivedMessage, error)
}

func take(t *testing.T, from receiver, count int) (messages []*bus.ReceivedMessage) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for len(messages) < count {
		messages = append(messages, must(from.ReceiveMessages(ctx, count-len(messages), nil))...)
	}
	return messages
}

func bodies(messages []*bus.ReceivedMessage) (texts []string) {
	for _, message := range messages {
		texts = append(texts, string(message.Body))
	}
	return texts
}

func held(t *testing.T, from receiver) []string {
	return bodies(must(from.PeekMessages(t.Context(), 10, nil)))
}

// AMQP over WebSockets, on the port of the connection string.

package sdks

import (
	"context"
	"net"
	"net/url"
	"strings"
	"testing"

	bus "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/coder/websocket"
)

func dialWebSocket(ctx context.Context, args bus.NewWebSocketConnArgs) (net.Conn, error) {
	address := must(url.Parse(args.Host))
	address.Scheme = "ws"
	options := websocket.DialOptions{Subprotocols: []string{"amqp"}}
	socket, _, err := websocket.Dial(ctx, address.String(), &options)
	if err != nil {
		return nil, err
	}
	return websocket.NetConn(context.Background(), socket, websocket.MessageBinary), nil
}

func TestALargeMessageGoesThroughAWebSocket(t *testing.T) {
	options := bus.ClientOptions{NewWebSocketConn: dialWebSocket, RetryOptions: bus.RetryOptions{MaxRetries: -1}}
	client := must(bus.NewClientFromConnectionString(connectionString, &options))
	body := strings.Repeat("large", 100_000)
	send(t, client, "websocket", text(body))
	receiver := must(client.NewReceiverForQueue("websocket", nil))
	message := take(t, receiver, 1)[0]
	equal(t, string(message.Body) == body, true)
	check(receiver.CompleteMessage(t.Context(), message, nil))
	equal(t, held(t, receiver), nil)
	check(client.Close(t.Context()))
}

//! AMQP over WebSockets, on the same port.

use std::net::TcpStream;

use tungstenite::{ClientRequestBuilder, Message, WebSocket};

use crate::amqp::{Descriptor, Item};
use crate::client::{Client, Receiving};
use crate::support::{Namespace, PATIENCE, SECRET, launcher};

const PATH: &str = "/$servicebus/websocket";

async fn start() -> Namespace {
    let queues = vec![autobus_broker::QueueConfig::new("q")];
    Namespace::start_with(launcher(), |config| config.queues = queues).await
}

fn open(namespace: &Namespace, path: &str, subprotocol: &str) -> Option<WebSocket<TcpStream>> {
    let address = format!("127.0.0.1:{}", namespace.host.port());
    let stream = TcpStream::connect(&address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let uri = format!("ws://{address}{path}").parse().unwrap();
    let request = ClientRequestBuilder::new(uri).with_sub_protocol(subprotocol);
    Some(tungstenite::client(request, stream).ok()?.0)
}

#[tokio::test]
async fn large_messages_go_through_whole_however_they_are_cut() {
    let namespace = start().await;
    let mut body = vec![0; 900_000];
    fastrand::Rng::with_seed(1).fill(&mut body);
    let message = Item::Described(Descriptor::Data, &Item::Binary(&body)).to_vec();
    for (subprotocol, piece) in [("amqp", 1001), ("AMQPWSB10", 400_000)] {
        let mut socket = open(&namespace, PATH, subprotocol).unwrap();
        let mut client = Client::open(Some(("root", SECRET)));
        client.attach(0, "q", None);
        client.attach(1, "q", Some(Receiving { session: None, and_delete: true }));
        // Ten are more than the sockets hold, so the namespace has to wait for the client to read.
        (0..10).for_each(|_| client.send(0, &message, true));
        client.grant(1, 0, 10, false);
        for bytes in std::mem::take(&mut client.output).chunks(piece) {
            socket.write(Message::Ping([].as_slice().into())).unwrap();
            socket.send(Message::binary(bytes.to_vec())).unwrap();
        }

        let (mut input, mut delivery, mut deliveries) = (Vec::new(), Vec::new(), 0);
        while deliveries < 10 {
            input.extend(socket.read().unwrap().into_data());
            let mut rest = &input[..];
            while let Some(frame) = client.read(&mut rest).unwrap() {
                let [.., more] = frame.performative.fields::<6>();
                delivery.extend(frame.payload);
                if frame.performative.descriptor() == Some(Descriptor::Transfer) && !more.is_true()
                {
                    assert!(std::mem::take(&mut delivery).ends_with(&message));
                    deliveries += 1;
                }
            }
            input = rest.to_vec();
        }
    }
    namespace.host.stop().await;
}

#[tokio::test]
async fn what_is_not_amqp_or_is_past_a_limit_is_turned_away() {
    let namespace = start().await;
    assert!(open(&namespace, "/q", "amqp").is_none());
    assert!(open(&namespace, PATH, "chat").is_none());
    for message in [Message::text("AMQP"), Message::binary(vec![0; 600_000])] {
        let mut socket = open(&namespace, PATH, "amqp").unwrap();
        assert!(socket.send(message).and_then(|()| socket.read()).is_err());
    }

    let held: Vec<_> = (0..130).map_while(|_| open(&namespace, PATH, "amqp")).collect();
    assert_eq!(held.len(), 128);
    namespace.host.stop().await;
}

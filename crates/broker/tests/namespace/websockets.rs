//! AMQP over WebSockets, on the same port.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

use autobus_broker::AccessKey;
use tungstenite::protocol::frame::Frame;
use tungstenite::protocol::frame::coding::{Data, OpCode};
use tungstenite::{ClientRequestBuilder, Message, WebSocket};

use crate::amqp::frame::HEARTBEAT;
use crate::amqp::{Descriptor, Item};
use crate::client::{Client, Receiving};
use crate::support::{Namespace, PATIENCE, SECRET, launcher};

const PATH: &str = "/$servicebus/websocket";

async fn start() -> Namespace {
    let queues = vec![autobus_broker::QueueConfig::new("q")];
    Namespace::start_with(launcher(), |config| config.queues = queues).await
}

fn connect(namespace: &Namespace) -> TcpStream {
    let stream = TcpStream::connect(("127.0.0.1", namespace.host.port())).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

fn open(namespace: &Namespace, path: &str, subprotocol: &str) -> Option<WebSocket<TcpStream>> {
    let uri = format!("ws://localhost{path}").parse().unwrap();
    let request = ClientRequestBuilder::new(uri).with_sub_protocol(subprotocol);
    Some(tungstenite::client(request, connect(namespace)).ok()?.0)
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
            socket.write(Message::Ping("there?".into())).unwrap();
            socket.send(Message::binary(bytes.to_vec())).unwrap();
        }

        let (mut input, mut delivery, mut deliveries) = (Vec::new(), Vec::new(), 0);
        while deliveries < 10 {
            let Message::Binary(bytes) = socket.read().unwrap() else { continue };
            input.extend(bytes);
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
    let mut socket = open(&namespace, PATH, "amqp").unwrap();
    socket.send(Message::text("AMQP")).unwrap();
    assert!(socket.read().unwrap().is_close());

    // A stranger's ration holds within a message that never ends, too.
    let mut socket = open(&namespace, PATH, "amqp").unwrap();
    let mut bytes = Client::open(None).output;
    bytes.extend(HEARTBEAT.repeat(5000));
    let unfinished = Frame::message(bytes, OpCode::Data(Data::Binary), false);
    socket.send(Message::Frame(unfinished)).unwrap();
    let heard: Vec<u8> =
        std::iter::from_fn(|| socket.read().ok()).flat_map(Message::into_data).collect();
    assert!(String::from_utf8_lossy(&heard).contains("too much was sent without a key"));
    namespace.host.stop().await;
}

/// The first line of the answer to a request that comes in two pieces.
fn answer_to_a_page(namespace: &Namespace, origin: &str) -> String {
    let mut stream = connect(namespace);
    write!(stream, "GET {PATH} HTTP/1.1\r\nHost: localhost\r\nOrigin: {origin}\r\n").unwrap();
    std::thread::sleep(Duration::from_millis(50));
    let rest = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
        Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Protocol: amqp\r\n\r\n";
    stream.write_all(rest.as_bytes()).unwrap();
    let line = BufReader::new(stream).split(b'\n').next().unwrap().unwrap();
    String::from_utf8_lossy(&line).into_owned()
}

#[tokio::test]
async fn the_emulators_public_key_is_not_for_pages_from_other_sites() {
    let private = start().await;
    let public = Namespace::start_with(launcher(), |config| {
        config.keys[0].primary = AccessKey::WELL_KNOWN.to_owned();
    })
    .await;
    for (namespace, origin, opens) in [
        (&private, "https://example.com", true),
        (&public, "https://example.com", false),
        (&public, "http://localhost.example.com", false),
        (&public, "null", false),
        (&public, "http://localhost:3000", true),
        (&public, "http://[::1]:3000", true),
    ] {
        assert_eq!(answer_to_a_page(namespace, origin).contains(" 101 "), opens, "{origin}");
    }
    private.host.stop().await;
    public.host.stop().await;
}

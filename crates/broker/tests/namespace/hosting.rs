//! The host, the load client and the metrics.

use std::sync::Arc;
use std::time::{Duration, Instant};

use autobus_broker::{Config, Host, HostError, Metric, QueueConfig, Tls, load};
use tokio::net::TcpStream;

use crate::peer::Peer;
use crate::support::{Namespace, kill, launcher, value};

const BRIEFLY: Duration = Duration::from_millis(500);

#[tokio::test]
async fn load_gets_back_all_that_it_sends_on_every_kind_of_queue_across_a_resize() {
    let queues = vec![
        QueueConfig::new("plain"),
        QueueConfig { requires_session: true, ..QueueConfig::new("sessions") },
        QueueConfig {
            duplicate_window: Some(Duration::from_secs(60)),
            ..QueueConfig::new("unique")
        },
    ];
    let namespace = Namespace::start(queues.clone()).await;
    for queue in queues {
        namespace.resize(2).await;
        let resize = async {
            tokio::time::sleep(BRIEFLY / 2).await;
            namespace.resize(8).await;
        };
        let (outcome, ()) =
            tokio::join!(load::run(namespace.plan(&queue.name, None, BRIEFLY)), resize);
        let outcome = outcome.unwrap();
        assert!(
            outcome.sent > 0 && outcome.sent == outcome.received,
            "{}: {outcome:?}",
            queue.name
        );
    }
}

#[tokio::test]
async fn reports_count_every_message_for_the_queue_and_the_namespace() {
    let mut namespace = Namespace::start(vec![QueueConfig::new("Orders")]).await;
    let plan = load::Plan { message_bytes: 200_000, ..namespace.plan("orders", Some(20), BRIEFLY) };
    let sent = load::run(plan).await.unwrap().sent as f64;
    assert!((1.0..=10.0).contains(&sent));

    let (mut incoming, mut completed) = (0.0, 0.0);
    let last = namespace
        .report_where(|report| {
            let now_incoming = value(report, Metric::IncomingMessages, None);
            assert_eq!(now_incoming > 0.0, value(report, Metric::ServerSendLatency, None) > 0.0);
            incoming += now_incoming;
            completed += value(report, Metric::CompleteMessage, Some("Orders"));
            completed == sent
        })
        .await;
    assert_eq!(incoming, sent);
    assert_eq!(value(&last, Metric::Size, None), 0.0);
    assert!(value(&last, Metric::NamespaceMemoryUsage, None) > 0.0);
    let overall = last.samples.iter().filter(|sample| sample.entity.is_none());
    assert!(overall.map(|sample| sample.metric).eq(Metric::ALL));
}

#[tokio::test]
async fn load_says_why_it_was_refused() {
    let small = QueueConfig { max_message_bytes: 100, ..QueueConfig::new("small") };
    let namespace = Namespace::start(vec![small]).await;
    let plan = |queue| namespace.plan(queue, None, BRIEFLY);
    let wrong_key = namespace.connection_string().replace("Key=", "Key=x");
    let cases = [
        (load::Plan { connection_string: wrong_key, ..plan("small") }, "the key is wrong"),
        (plan("absent"), "'absent' could not be found"),
        (plan("small"), "limit of 100 bytes"),
    ];
    for (plan, reason) in cases {
        let error = load::run(plan).await.unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[tokio::test]
async fn load_leaves_other_messages_as_they_were() {
    let namespace = Namespace::start(vec![QueueConfig::new("q")]).await;
    let mut peer = Peer::connect(namespace.host.port(), "q").await.unwrap();
    peer.send_now(b"an order").await.unwrap();
    let outcome = load::run(namespace.plan("q", None, BRIEFLY)).await;
    assert!(matches!(outcome, Err(load::Error::ForeignMessages)), "{outcome:?}");

    let mut left = Vec::new();
    while left.is_empty() {
        left = peer.empty_queue().await;
    }
    assert_eq!(left, [(b"an order".to_vec(), 0)]);
}

#[tokio::test]
async fn two_loads_on_one_queue_both_finish() {
    let namespace = Namespace::start(vec![QueueConfig::new("q")]).await;
    let run = |rate| load::run(namespace.plan("q", rate, BRIEFLY));
    let (fast, slow) = tokio::try_join!(run(None), run(Some(100))).unwrap();
    assert!(fast.sent > 0 && slow.sent > 0, "{fast:?} {slow:?}");
}

#[tokio::test]
async fn a_killed_process_comes_back_by_itself_with_the_latest_configuration() {
    let mut namespace = Namespace::start(Vec::new()).await;
    let config = Config { queues: vec![QueueConfig::new("q")], ..namespace.config.clone() };
    namespace.host.configure(config).await.unwrap();
    let port = namespace.host.port();
    Peer::connect(port, "q").await.unwrap().send_now(b"kept").await.unwrap();

    let first = namespace.host.process_id();
    kill(first.unwrap());
    while [None, first].contains(&namespace.host.process_id()) {
        namespace.report_where(|_| true).await;
    }
    assert_eq!(Peer::connect(port, "q").await.unwrap().empty_queue().await.len(), 1);
}

#[tokio::test]
async fn a_successor_waits_for_the_port_and_the_store() {
    let namespace = Namespace::start(vec![QueueConfig::new("q")]).await;
    let mut config = namespace.config.clone();
    config.listen.set_port(namespace.host.port());
    let hand_over = async {
        tokio::time::sleep(BRIEFLY).await;
        namespace.host.stop().await;
    };
    let (successor, ()) = tokio::join!(Host::start(launcher(), config.clone()), hand_over);
    assert_eq!(successor.unwrap().0.port(), config.listen.port());
}

#[tokio::test]
async fn a_port_that_another_program_has_is_reported_at_once() {
    let namespace = Namespace::start(Vec::new()).await;
    let mut config = namespace.config.clone();
    namespace.host.stop().await;
    let other = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    config.listen = other.local_addr().unwrap();
    let began = Instant::now();
    let error = Host::start(launcher(), config).await.unwrap_err().to_string();
    assert!(error.contains("cannot listen on"), "{error}");
    assert!(began.elapsed() < Duration::from_secs(4));
}

#[tokio::test]
async fn deleting_a_queue_that_has_nothing_stored_writes_nothing() {
    let namespace = Namespace::start(vec![QueueConfig::new("q")]).await;
    let mut peer = Peer::connect(namespace.host.port(), "q").await.unwrap();
    peer.send_now(b"kept").await.unwrap();
    let log = || std::fs::read(namespace.config.directory.join("0000000000.records")).unwrap();
    let before = log();
    namespace.host.delete((0..20).map(|number| format!("gone-{number}")).collect()).await.unwrap();
    assert!(log() == before);
    assert_eq!(peer.empty_queue().await.len(), 1);
}

#[tokio::test]
async fn a_folder_that_is_gone_takes_no_sends_and_is_made_again_only_when_told() {
    let namespace = Namespace::start(vec![QueueConfig::new("q")]).await;
    let mut peer = Peer::connect(namespace.host.port(), "q").await.unwrap();
    peer.send_now(b"first").await.unwrap();
    let folder = &namespace.config.directory;
    std::fs::rename(folder, folder.with_extension("elsewhere")).unwrap();
    peer.send(b"second");
    assert!(peer.next().await.is_err(), "it was acknowledged");

    // An empty one is what a volume that is not mounted leaves.
    std::fs::create_dir(folder).unwrap();
    let used = Config { expected: autobus_broker::Expected::Store, ..namespace.config.clone() };
    let outcome = namespace.host.configure(used).await;
    assert!(matches!(outcome, Err(HostError::StoreMissing(_))), "{outcome:?}");
    namespace.host.configure(namespace.config.clone()).await.unwrap();
    Peer::connect(namespace.host.port(), "q").await.unwrap().send_now(b"anew").await.unwrap();
}

#[tokio::test]
async fn a_refused_configuration_leaves_the_last_one_in_force() {
    let namespace = Namespace::start(vec![QueueConfig::new("q")]).await;
    let mut peer = Peer::connect(namespace.host.port(), "q").await.unwrap();
    let missing = Tls { certificate: "no-such.pem".into(), key: "no-such.key".into() };
    // The address is reserved for documentation, and is refused before anything is bound.
    let cases = [
        (Config { listen: ([192, 0, 2, 1], 0).into(), ..namespace.config.clone() }, "needs TLS"),
        (Config { tls: Some(missing), ..namespace.config.clone() }, "cannot read no-such.pem"),
    ];
    for (config, reason) in cases {
        let error = namespace.host.configure(config).await.unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
        peer.send_now(b"still connected").await.unwrap();
    }
}

#[tokio::test]
async fn it_speaks_tls() {
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let files = tempfile::TempDir::new().unwrap();
    let tls = Tls { certificate: files.path().join("cert.pem"), key: files.path().join("key.pem") };
    std::fs::write(&tls.certificate, identity.cert.pem()).unwrap();
    std::fs::write(&tls.key, identity.signing_key.serialize_pem()).unwrap();
    let namespace = Namespace::start_with(launcher(), |config| {
        (config.tls, config.queues) = (Some(tls), vec![QueueConfig::new("q")]);
    })
    .await;

    let mut roots = rustls::RootCertStore::empty();
    roots.add(identity.cert.der().clone()).unwrap();
    #[expect(deprecated, reason = "ring is the only provider")]
    let client =
        rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    let stream = TcpStream::connect(("127.0.0.1", namespace.host.port())).await.unwrap();
    let secured = tokio_rustls::TlsConnector::from(Arc::new(client))
        .connect("localhost".try_into().unwrap(), stream);
    let mut peer = Peer::over(secured.await.unwrap(), "q", "q");
    let body = vec![3; 900_000];
    peer.send_now(&body).await.unwrap();
    assert!(peer.empty_queue().await == [(body, 0)]);
    assert!(load::run(namespace.plan("q", None, BRIEFLY)).await.is_err(), "plain AMQP is refused");
}

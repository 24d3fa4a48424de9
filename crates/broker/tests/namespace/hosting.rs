//! The host, the load client and the metrics.

use std::time::Duration;

use autobus_broker::{Metric, QueueConfig, load};

use crate::support::{Namespace, value};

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
            incoming += value(report, Metric::IncomingMessages, None);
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

//! The process stays within its units. How close it gets to them is for the benchmark to say.

use std::time::Duration;

use autobus_broker::{Budget, Config, Metric, QueueConfig, load};

use crate::outside::{cpu_percent, mebibytes};
use crate::peer::Peer;
use crate::support::{Namespace, value};

#[tokio::test]
async fn a_flood_gets_no_more_cpu_than_one_unit_and_is_counted_as_throttled() {
    let mut namespace = Namespace::start(vec![QueueConfig::new("q")]).await;
    namespace.resize(1).await;
    let flood = load::run(namespace.plan("q", None, Duration::from_secs(4)));
    let (outcome, cpu) = tokio::join!(flood, cpu_percent(&namespace, 4));
    assert!(outcome.unwrap().received > 0);
    assert!(cpu < 120.0, "{cpu}% of the allowance");
    namespace
        .report_where(|report| value(report, Metric::ThrottledRequests, Some("q")) > 0.0)
        .await;
}

#[tokio::test]
async fn a_scale_in_sheds_cache_and_a_backlog_outgrows_memory() {
    const MEBIBYTES: u64 = 48;
    let namespace = Namespace::start(vec![QueueConfig::new("q")]).await;
    let mut peer = Peer::connect(namespace.host.port(), "q").await.unwrap();
    let mut send_64_mebibytes = async || {
        for _ in 0..128 {
            peer.send_now(&[7; 512 << 10]).await.unwrap();
        }
        mebibytes(&namespace, "VmRSS")
    };
    assert!(send_64_mebibytes().await > 64.0);

    let budget = Budget { cores: 1.0, memory_bytes: MEBIBYTES << 20 };
    namespace.host.configure(Config { budget, ..namespace.config.clone() }).await.unwrap();
    assert!(mebibytes(&namespace, "VmRSS") < MEBIBYTES as f64);
    assert!(send_64_mebibytes().await < MEBIBYTES as f64);
    assert_eq!(peer.empty_queue().await.len(), 256);
}

//! The official SDKs, against a namespace that is being resized all the while.

use std::path::{Path, PathBuf};
use std::time::Duration;

use autobus_broker::{
    AccessKey, CorrelationFilter, Filter, QueueConfig, RuleConfig, SubscriptionConfig, TopicConfig,
};
use tokio::process::Command;

use crate::support::{Namespace, key, launcher};

#[tokio::test]
#[ignore = "second tier: needs the Python SDK, from .ci/install/service-bus-sdks.sh"]
async fn python() {
    let mut command = Command::new(tools().join("servicebus-python/bin/python"));
    run(command.arg("-B").arg("test_queues.py")).await;
}

#[tokio::test]
#[ignore = "second tier: needs the Python SDK, from .ci/install/service-bus-sdks.sh"]
async fn python_topics() {
    let mut command = Command::new(tools().join("servicebus-python/bin/python"));
    run(command.arg("-B").arg("test_topics.py")).await;
}

#[tokio::test]
#[ignore = "second tier: needs the JavaScript SDK, from .ci/install/service-bus-sdks.sh"]
async fn javascript() {
    let mut command = Command::new("node");
    run(command
        .arg("queues.test.cjs")
        .env("NODE_PATH", tools().join("servicebus-js/node_modules")))
    .await;
}

fn tools() -> PathBuf {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.ci/tools");
    std::env::var_os("AUTOBUS_TOOLS").map_or_else(default, PathBuf::from)
}

/// Each test has a queue to itself.
fn queues() -> Vec<QueueConfig> {
    let seconds = Duration::from_secs;
    let queue = QueueConfig::new;
    let plain = [
        "Round/Trip",
        "batch",
        "full-batch",
        "delete",
        "abandon",
        "dead-letter",
        "defer",
        "peek",
        "schedule",
        "rights",
        "stream",
        "crash",
        "signed",
        "drop-expired",
        "archive",
    ];
    let special = [
        QueueConfig { lock_duration: seconds(3), ..queue("locks") },
        QueueConfig { max_delivery_count: 2, ..queue("poison") },
        QueueConfig {
            time_to_live: Some(seconds(2)),
            dead_letter_on_expiry: true,
            ..queue("expiry")
        },
        QueueConfig { duplicate_window: Some(seconds(3)), ..queue("unique") },
        QueueConfig { max_size_bytes: 100_000, ..queue("tiny") },
        QueueConfig { max_message_bytes: 8 << 20, ..queue("large") },
        QueueConfig { max_message_bytes: 4096, ..queue("short") },
        QueueConfig { requires_session: true, ..queue("sessions") },
        QueueConfig { requires_session: true, lock_duration: seconds(3), ..queue("session-locks") },
        QueueConfig { can_send: false, ..queue("disabled") },
    ];
    plain.map(queue).into_iter().chain(special).collect()
}

fn topic() -> TopicConfig {
    let all = |name| SubscriptionConfig::new(name, format!("news/{name}"));
    let red = CorrelationFilter { label: Some("red".into()), ..Default::default() };
    let red = RuleConfig { filter: Filter::Correlation(red.into()), ..RuleConfig::default() };
    let halve = RuleConfig {
        name: "halve".into(),
        filter: Filter::Sql("price > 100".into()),
        action: Some("SET price = price / 2".into()),
    };
    let subscriptions = vec![
        all("all"),
        SubscriptionConfig { rules: vec![red], ..all("red") },
        SubscriptionConfig { rules: vec![halve], ..all("dear") },
        SubscriptionConfig { requires_session: true, ..all("sessions") },
        SubscriptionConfig { forward_to: Some("archive".into()), ..all("forwarded") },
    ];
    TopicConfig { subscriptions, ..TopicConfig::new("news") }
}

async fn run(command: &mut Command) {
    let namespace = Namespace::start_with(launcher(), |config| {
        (config.queues, config.topics) = (queues(), vec![topic()]);
        config.keys.extend([
            key("sender", true, false),
            key("listener", false, true),
            AccessKey { queue: Some("rights".into()), ..key("one-queue", true, true) },
        ]);
    })
    .await;
    let resize = async {
        for count in [2, 4, 8, 16].into_iter().cycle() {
            namespace.resize(count).await;
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    command
        .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sdk"))
        .env("CONNECTION_STRING", namespace.connection_string())
        .kill_on_drop(true);
    tokio::select! {
        status = command.status() => assert!(status.expect("the SDK is installed").success()),
        () = resize => unreachable!("resizing goes on for ever"),
        () = tokio::time::sleep(Duration::from_secs(150)) => panic!("the SDK's tests hung"),
    }
}

//! Backup, restore and monitoring, as docs/operating.md describes them.

use std::fs::File;
use std::process::Command;

use crate::clients::{confined, tool};
use crate::documents::orders;
use crate::harness::{Run, Serve, eventually, repository};
use crate::postgres::Postgres;

/// Runs a line of Python with the Service Bus SDK's `client`, and returns what it prints.
fn with_client(serve: &Serve, line: &str) -> String {
    let script = format!(
        "import os\n\
         from azure.servicebus import ServiceBusClient, ServiceBusMessage\n\
         with ServiceBusClient.from_connection_string(os.environ['KEYS']) as client: {line}"
    );
    let mut python = confined(serve, tool("servicebus-python/bin/python"));
    python.env("KEYS", serve.run(&["keys", "orders"]).ok().trim());
    Run::of(python.args(["-c", &script])).ok()
}

#[test]
fn a_backup_of_a_running_server_restores_it() {
    let original = Serve::start();
    original.deploy(&orders([2, 2]));
    original.await_units("orders", 2);
    original.run(&["backup", "copy.db"]).ok();
    assert!(original.run(&["backup", "copy.db"]).failed(1).contains("cannot write"));
    let piped = original.command(&["backup", "-"]).output().unwrap().stdout;
    assert!(piped.starts_with(b"SQLite format 3"));

    let restored = Serve::new();
    std::fs::create_dir(restored.data()).unwrap();
    std::fs::copy(original.path("copy.db"), restored.data().join("control.db")).unwrap();
    std::fs::copy(original.data().join("machine"), restored.data().join("machine")).unwrap();
    let known = |serve: &Serve| (serve.json(&["identity"]), serve.changes("orders"));
    let before = known(&original);
    drop(original);
    assert_eq!(known(&restored.started()), before);
}

/// Fills `original`, and checks that `restored` is the same after `copy_database` and a copy of
/// the data folder.
fn survives(mut original: Serve, restored: Serve, copy_database: impl FnOnce()) {
    original.deploy(&orders([2, 2]));
    original.await_units("orders", 2);
    with_client(
        &original,
        "client.get_queue_sender('new').send_messages(ServiceBusMessage('kept'))",
    );
    let known = |serve: &Serve| {
        (serve.run(&["keys", "orders"]).ok(), serve.json(&["identity"]), serve.changes("orders"))
    };
    let before = known(&original);

    original.stop();
    let archive = restored.path("backup.tar");
    let tar = |mode, serve: &Serve| {
        let mut tar = Command::new("tar");
        Run::of(tar.arg(mode).arg(&archive).arg("-C").arg(serve.path("")).arg("data")).ok();
    };
    tar("-cSf", &original);
    copy_database();
    drop(original);
    tar("-xf", &restored);

    let restored = restored.started();
    assert_eq!(known(&restored), before);
    let receive = "print(*client.get_queue_receiver('new').receive_messages(1, 30))";
    assert_eq!(with_client(&restored, receive), "kept\n");
    restored.run(&["scale", "orders", "4"]).ok();
    restored.await_units("orders", 4);
}

#[test]
#[ignore = "second tier: needs the Python SDK"]
fn a_copy_of_the_data_folder_restores_everything() {
    survives(Serve::start(), Serve::new(), || {});
}

#[test]
#[ignore = "second tier: needs PostgreSQL and the Python SDK"]
fn a_dump_and_the_data_folder_restore_everything() {
    let postgres = Postgres::start();
    let [old, new] = ["postgres", "restored"].map(|name| postgres.url(name));
    let serve = |url: &str| Serve::new().env("AUTOBUS_DATABASE", url);
    survives(serve(&old).started(), serve(&new), || {
        postgres.run("pg_dump", &["--format=custom", "--file=dump", &old]);
        postgres.run("createdb", &["--maintenance-db", &old, "restored"]);
        postgres.run("pg_restore", &["--no-owner", "--dbname", &new, "dump"]);
    });
}

#[test]
#[ignore = "second tier: needs promtool"]
fn promtool_passes_the_metrics_and_the_alerts_that_read_them() {
    let serve = Serve::start();
    serve.deploy(&orders([2, 2]));
    let api = serve.api();
    let metrics = eventually("a namespace's figures", || {
        let text = api.get("/metrics").as_str()?.to_owned();
        (text.contains("cpu_ratio{") && text.contains("maximum_units{")).then_some(text)
    });
    serve.write("metrics", &metrics);
    let promtool = || confined(&serve, tool("prometheus/usr/bin/promtool"));
    let scraped = File::open(serve.path("metrics")).unwrap();
    Run::of(promtool().args(["check", "metrics"]).stdin(scraped)).ok();
    let alerts = repository("packaging/prometheus/alerts.yml");
    Run::of(promtool().args(["check", "rules"]).arg(&alerts)).ok();

    // An alert on a metric that does not exist would never fire.
    let alerts = std::fs::read_to_string(alerts).unwrap();
    let words = alerts.split(|c: char| !c.is_alphanumeric() && c != '_');
    for name in words.filter(|word| word.starts_with("autobus_")) {
        let is_served = metrics.lines().any(|line| line.split([' ', '{']).next() == Some(name));
        // Trouble has series only while there is some.
        assert!(is_served || name.ends_with("_trouble"), "{name}");
    }
}

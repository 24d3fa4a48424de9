//! When the controller itself is hurt, everything that shows its state says so.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::azure::stand_in::{Namespace, StandIn};
use crate::documents::{namespace, orders, template};
use crate::harness::{Run, Serve, eventually};

impl Serve {
    /// Waits until status, the readiness probe and the metrics all show a kind of trouble.
    #[track_caller]
    fn await_trouble(&self, name: &str, kind: &str) {
        eventually(kind, || self.troubles(name).contains(&kind.to_owned()).then_some(()));
        let status = self.status(name);
        assert_eq!((&status["reason"], &status["cpu"]), (&status["trouble"], &json!(null)));
        let probe = self.api().call("GET", "/readyz");
        assert_eq!((probe.status, &probe.body["troubles"]), (503, &json!([kind])));
        let metrics = self.api().get("/metrics").to_string();
        assert!(metrics.contains(&format!(r#"kind=\"{kind}\"}} 1"#)), "{metrics}");
    }

    fn await_ready(&self) {
        eventually("readiness", || (self.api().call("GET", "/readyz").status == 200).then_some(()));
    }

    /// What it says when it refuses to start.
    fn refusal(&self) -> String {
        self.run(&["serve", "--api", "127.0.0.1:0", "--portal", "127.0.0.1:0"]).failed(1)
    }
}

#[test]
fn an_unreadable_row_stops_one_target_until_it_is_attached_again() {
    let azure = StandIn::start();
    let (first, second) =
        (azure.add(Namespace::orders()), azure.add(Namespace::new(1, "billing").handed_over()));
    let mut serve = azure.serve().started();
    for (damage, units) in [
        ("UPDATE targets SET state = '{' WHERE name = 'orders'", "2"),
        ("UPDATE targets SET orders = '[]' WHERE name = 'orders'", "4"),
        ("UPDATE resources SET body = '{' WHERE id LIKE '%/autoscaleSettings/orders'", "8"),
    ] {
        serve.apply(&first);
        serve.apply(&second);
        serve.await_ready();
        serve.stop();
        serve.sql(damage);
        serve.restart();

        serve.await_trouble("orders", "unreadable");
        serve.run(&["pin", "billing", units]).ok();
        serve.await_units("billing", units.parse().unwrap());
        assert_eq!(serve.json(&["status"])["namespaces"].as_array().unwrap().len(), 2);
    }
    serve.apply(&first);
    assert_eq!(serve.troubles("orders"), [""; 0]);
}

#[test]
fn a_database_that_takes_no_writes_shows_as_a_lost_lease() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    let serve = azure.serve().started();
    serve.apply(&id);
    serve.refuse_the_lease();
    serve.await_trouble("orders", "noLeader");

    serve.allow_the_lease();
    serve.await_ready();
    serve.run(&["pin", "orders", "2"]).ok();
    serve.await_units("orders", 2);
}

#[cfg(target_os = "linux")]
#[test]
fn a_frozen_namespace_shows_as_down() {
    let serve = Serve::start();
    serve.deploy(&orders([1, 1]));
    let threads = fs::read_dir(format!("/proc/{}/task", serve.pid())).unwrap();
    let children =
        threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("children")).ok());
    let child = children.collect::<String>();
    let signal = |name: &str| {
        Run::of(Command::new("sh").args(["-c", &format!("kill -{name} {child}")])).ok()
    };

    signal("STOP");
    let shown = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        serve.await_trouble("orders", "down")
    }));
    signal("CONT");
    shown.unwrap();
    serve.await_ready();
}

#[test]
fn a_data_folder_that_has_lost_a_file_says_what_to_do() {
    let mut serve = Serve::start();
    serve.deploy(&template(&[namespace("orders")]));
    serve.stop();

    let (machine, database) = (serve.data().join("machine"), serve.data().join("control.db"));
    let name = fs::read_to_string(&machine).unwrap();
    fs::remove_file(&machine).unwrap();
    assert!(serve.refusal().contains(&format!("write `{name}` into it")));
    fs::write(&machine, format!("{name}\n")).unwrap();

    let backup = fs::read(&database).unwrap();
    fs::write(&database, "").unwrap();
    for _ in 0..2 {
        assert!(serve.refusal().contains("control.db is empty"));
    }
    for file in ["control.db-wal", "control.db-shm"] {
        _ = fs::remove_file(serve.data().join(file));
    }
    fs::write(&database, backup).unwrap();
    serve.restart();
    serve.await_units("orders", 1);
}

#[test]
fn history_that_is_missing_is_loaded_again() {
    let azure = StandIn::start();
    let id = azure.add(Namespace { age: 3 * 1_440, ..Namespace::orders() });
    let mut serve = azure.serve().started();
    serve.apply(&id);
    let has_forecast = |serve: &Serve| {
        eventually("a forecast", || {
            (serve.json(&["forecast", "orders"])["points"] != json!([])).then_some(())
        });
    };
    has_forecast(&serve);
    serve.stop();
    serve.sql("DELETE FROM samples");
    serve.restart();
    has_forecast(&serve);
}

/// A small disk of a test's own, which is taken away when dropped.
struct Disk(std::path::PathBuf);

impl Drop for Disk {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[test]
#[ignore = "second tier: needs root, to mount a small disk"]
fn it_starts_and_scales_on_a_full_disk() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    let mut serve = azure.serve();
    fs::create_dir(serve.data()).unwrap();
    Run::of(
        Command::new("mount").args(["-t", "tmpfs", "-o", "size=64m", "tmpfs"]).arg(serve.data()),
    )
    .ok();
    let _disk = Disk(serve.data());
    serve.restart();
    serve.apply(&id);
    serve.stop();

    assert!(fs::write(serve.data().join("filler"), vec![1; 64 << 20]).is_err());
    serve.restart();
    assert_eq!(serve.troubles("orders"), ["diskFull"]);
    serve.run(&["pin", "orders", "4"]).ok();
    serve.await_units("orders", 4);

    fs::remove_file(serve.data().join("filler")).unwrap();
    eventually("room", || serve.troubles("orders").is_empty().then_some(()));
    serve.stop();
}

//! What the first release stored opens whole. `fixtures/first-release/README.md` says what is in it.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::azure::stand_in::{Namespace, StandIn};
use crate::harness::{Serve, eventually, repository};
use crate::postgres::Postgres;

const FIXTURES: &str = "tests/live/fixtures/first-release";
/// The namespaces on Azure, with the units that they were left at.
const ON_AZURE: [(&str, u32); 5] =
    [("acting", 2), ("pinned", 8), ("manual", 4), ("watched", 1), ("yielded", 1)];

fn azure() -> StandIn {
    let azure = StandIn::start();
    for (name, units) in ON_AZURE {
        let mut namespace = Namespace { units, ..Namespace::new(1, name).handed_over() };
        namespace.enable(matches!(name, "watched" | "yielded"));
        azure.add(namespace);
    }
    azure
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

/// Compares the server with what the release printed before it stopped.
fn assert_whole(serve: &Serve, azure: &StandIn, printed: &str) {
    let printed: Value =
        serde_json::from_str(&fs::read_to_string(repository(FIXTURES).join(printed)).unwrap())
            .unwrap();
    assert_eq!(serve.json(&["identity"]), printed["identity"]);
    for before in printed["status"]["namespaces"].as_array().unwrap() {
        let name = before["name"].as_str().unwrap();
        let after = serve.status(name);
        for member in ["id", "units", "mode", "setting", "policy", "pause", "pin"] {
            assert_eq!(after[member], before[member], "{member} of {name}");
        }
        assert_eq!(serve.api().get(before["setting"].as_str().unwrap()), printed["settings"][name]);
        let history = serve.json(&["history", name, "--all"]);
        let kept = |old: &Value| {
            let same =
                |new: &Value| ["time", "kind", "from", "to"].iter().all(|it| new[it] == old[it]);
            history["events"].as_array().unwrap().iter().any(same)
        };
        assert!(
            printed["history"][name]["events"].as_array().unwrap().iter().all(kept),
            "{history:#}"
        );
    }
    let metrics = serve.api().get(printed["metricsQuery"].as_str().unwrap());
    assert_eq!(metrics["value"], printed["metrics"]["value"]);
    assert_eq!(serve.json(&["keys", "orders"])["primaryKey"], printed["key"]);

    // The orders still hold, and autobus still scales what it did.
    for (name, _) in ON_AZURE {
        serve.run(&["pause", name, "in"]).ok();
    }
    assert_eq!(azure.world().writes, []);
    azure.edit(&Namespace::new(1, "acting").id, |acting| acting.cpu = |_| Some(90.0));
    serve.switch_setting("acting", false);
    serve.switch_setting("acting", true);
    serve.await_units("acting", 4);
    eventually("the local namespace to report", || serve.status("orders")["cpu"].as_f64());
    assert_eq!(serve.status("orders")["troubles"], json!([]));
}

#[test]
fn a_data_folder_of_the_first_release_opens_whole() {
    let azure = azure();
    let mut serve = azure.serve();
    copy_folder(&repository(FIXTURES).join("sqlite"), &serve.data());
    // Its port may be taken on this machine.
    serve.sql("UPDATE targets SET port = 0");
    serve.restart();
    assert_whole(&serve, &azure, "sqlite.json");
}

#[test]
#[ignore = "second tier: needs PostgreSQL"]
fn a_postgresql_database_of_the_first_release_opens_whole() {
    let (azure, postgres) = (azure(), Postgres::start());
    let (url, dump) = (postgres.url("postgres"), postgres.folder().join("dump.sql"));
    fs::copy(repository(FIXTURES).join("postgresql.sql"), &dump).unwrap();
    let free_port = "UPDATE public.targets SET port = 0";
    postgres.run(
        "psql",
        &["-v", "ON_ERROR_STOP=1", "-f", dump.to_str().unwrap(), "-c", free_port, &url],
    );
    let mut serve = azure.serve().env("AUTOBUS_DATABASE", &url);
    copy_folder(&repository(FIXTURES).join("postgresql"), &serve.data());
    serve.restart();
    assert_whole(&serve, &azure, "postgresql.json");
}

//! `init`: a first setting, in each format.

use std::fs;

use super::autobus;

const ID: &str = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/shop\
                  /providers/Microsoft.ServiceBus/namespaces/orders";
const LOAD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/orders-synthetic.csv");

#[test]
fn what_it_writes_is_aimed_at_the_namespace_and_clean_under_check() {
    let folder = tempfile::tempdir().unwrap();
    for (name, options) in [
        ("starter.json", &[][..]),
        ("starter.tf", &["--units=4", "--location=westeurope"]),
        ("partitioned.json", &["--partitions=4"]),
        ("tuned.json", &["--metrics", LOAD]),
    ] {
        let out = folder.path().join(name).display().to_string();
        let run = autobus(&[&["init", ID, "--out", &out, "--format=json"], options].concat());
        assert_eq!(run.status, 0, "{}", run.stderr);
        assert_eq!(run.json()["improved"], name == "tuned.json");
        assert!(fs::read_to_string(&out).unwrap().contains("namespaces/orders"));
        let partitions = options.iter().copied().filter(|it| it.starts_with("--partitions"));
        let check = autobus(
            &["check", &out, "--format=json"].into_iter().chain(partitions).collect::<Vec<_>>(),
        );
        assert_eq!(check.json()["files"][0]["findings"], serde_json::json!([]), "{name}");
    }
}

#[test]
fn it_replaces_no_file_unasked_and_takes_only_a_namespace() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("main.bicep").display().to_string();
    fs::write(&out, "param mine string").unwrap();
    let refused = autobus(&["init", ID, "--out", &out]);
    assert!(refused.status == 2 && refused.stderr.contains("--force"), "{}", refused.stderr);
    assert_eq!(fs::read_to_string(&out).unwrap(), "param mine string");
    assert_eq!(autobus(&["init", ID, "--out", &out, "--force"]).status, 0);
    assert!(fs::read_to_string(&out).unwrap().contains("NamespaceCpuUsage"));

    let queue = autobus(&["init", &format!("{ID}/queues/new"), "--out", &out]);
    assert!(queue.status == 2 && queue.stderr.contains("not the id of a Service Bus namespace"));
}

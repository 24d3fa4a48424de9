//! `azure verify`, which meets each of Azure's reported habits without a server.

use std::fs;

use serde_json::{Value, json};

use super::stand_in::{Namespace, Patch, Sight, StandIn};
use super::{asked, assert_says};

/// What `verify` printed and saved.
struct Verified {
    code: Option<i32>,
    checks: Vec<Value>,
    transcript: String,
}

impl Verified {
    fn run(azure: &StandIn, id: &str, options: &[&str]) -> Self {
        let folder = azure.serve();
        let run = folder.run(&[&["azure", "verify", id, "--format=json"], options].concat());
        let mut document: Value = serde_json::from_str(&run.stdout).expect(&run.stderr);
        Self {
            code: run.code,
            checks: serde_json::from_value(document["checks"].take()).unwrap(),
            transcript: fs::read_to_string(folder.path("autobus-verify.json")).unwrap(),
        }
    }

    fn failing(&self) -> Vec<&str> {
        let failing = self.checks.iter().filter(|check| check["holds"] != true);
        failing.map(|check| check["name"].as_str().unwrap()).collect()
    }

    fn found(&self, name: &str) -> &str {
        let check = self.checks.iter().find(|check| check["name"] == name).unwrap();
        check["found"].as_str().unwrap()
    }

    #[track_caller]
    fn assert_anonymous(&self) {
        let transcript = self.transcript.to_lowercase();
        for private in
            ["orders", "shop", "0000-0000", "token-", "ann@", "team", "127.0.0.1", "sesame"]
        {
            assert!(!transcript.contains(private), "`{private}` is in: {transcript}");
        }
    }
}

#[test]
fn it_only_reads_and_its_transcript_names_nobody() {
    let azure = StandIn::start();
    let mut orders =
        Namespace { geo_role: Some("Primary"), queues: 2_350, units: 4, ..Namespace::orders() };
    orders.setting.as_mut().unwrap()["properties"]["notifications"] =
        json!([{"webhooks": [{"serviceUri": "https://hooks.example/?code=sesame"}]}]);
    orders.enable(true);
    let verified = Verified::run(&azure, &azure.add(orders), &[]);

    assert_eq!((verified.code, verified.failing()), (Some(0), vec![]));
    assert_eq!(azure.world().writes, []);
    assert_says(verified.found("rival-visible"), "is on");
    assert_says(verified.found("past-units"), "ObservedCapacity");
    assert_says(verified.found("geo-dr"), "orders-partner");
    // Following `nextLink` would have missed some.
    assert_says(verified.found("entities"), "2350");
    verified.assert_anonymous();
    assert_says(&verified.transcript, r#""provisioningState": "Succeeded""#);
}

#[test]
fn each_assumption_that_is_wrong_is_named() {
    let azure = StandIn::start();
    azure.world().sight = Sight::Nothing;
    let cpu = |ago| Some(if ago <= 7 { 0.0 } else { 30.0 });
    let id = azure.add(Namespace { cpu, geo_role: Some("Secondary"), ..Namespace::orders() });
    let verified = Verified::run(&azure, &id, &["--resize"]);
    assert_eq!(verified.code, Some(1));
    assert_eq!(verified.failing(), ["rival-visible", "metric-lag", "geo-dr", "scale-out"]);
    assert_says(verified.found("metric-lag"), "Give --azure-lag");
    assert_eq!(azure.world().writes, []);
    verified.assert_anonymous();

    azure.edit(&id, |orders| orders.forbidden = true);
    let verified = Verified::run(&azure, &id, &[]);
    assert_eq!(verified.failing(), ["namespace"]);
    verified.assert_anonymous();
    assert_says(&verified.transcript, "does not have authorization");
}

#[test]
fn with_rights_on_one_group_only_a_listed_setting_proves_that_there_is_no_rival() {
    let azure = StandIn::start();
    azure.world().sight = Sight::Group;
    let id = azure.add(Namespace::orders());
    assert_eq!(Verified::run(&azure, &id, &[]).code, Some(0));
    azure.edit(&id, |orders| orders.setting_group = "Monitoring");
    assert_eq!(Verified::run(&azure, &id, &[]).failing(), ["rival-visible"]);
}

#[test]
fn a_resize_goes_up_and_back_in_whichever_way_works() {
    for (patch, way, writes) in [
        (Patch::Works, "by PATCH", vec![4, 2]),
        (Patch::NotAllowed, "PATCH is not allowed", vec![4, 4, 2, 2]),
        (Patch::IgnoresTheCapacity, "PATCH changed nothing", vec![4, 4, 2, 2]),
    ] {
        let azure = StandIn::start();
        let id = azure.add(Namespace { units: 2, patch, ..Namespace::orders() });
        let verified = Verified::run(&azure, &id, &["--resize"]);
        assert_eq!(verified.failing(), [""; 0]);
        assert_says(verified.found("scale-out"), way);
        assert_says(verified.found("scale-in"), "From 4 to 2 units took");
        assert_eq!(asked(&azure, &id), writes);
        verified.assert_anonymous();
    }
}

#[test]
fn a_resize_reports_what_else_changed_and_what_was_refused() {
    let azure = StandIn::start();
    let put_drops = Some("disableLocalAuth");
    let id = azure.add(Namespace { patch: Patch::NotAllowed, put_drops, ..Namespace::orders() });
    let verified = Verified::run(&azure, &id, &["--resize"]);
    assert_eq!(verified.failing(), ["only-capacity-changes"]);
    assert_eq!(
        verified.found("only-capacity-changes"),
        "properties.disableLocalAuth went from true to nothing."
    );

    azure.edit(&id, |orders| orders.room = 1);
    let verified = Verified::run(&azure, &id, &["--resize"]);
    assert_eq!(verified.failing(), ["scale-out"]);
    assert_says(&verified.transcript, "No scale units available");
}

#[test]
fn a_size_that_someone_sets_meanwhile_is_left_so() {
    let azure = StandIn::start();
    let id =
        azure.add(Namespace { units: 2, patch: Patch::IsOvertaken(16), ..Namespace::orders() });
    let verified = Verified::run(&azure, &id, &["--resize"]);
    assert_says(verified.found("scale-out"), "someone else has set 16 units");
    assert_eq!(asked(&azure, &id), [4]);
}

//! Namespaces on Azure, against a stand-in for it.

mod attendance;
mod chat;
mod declared;
mod failures;
mod fetching;
mod habits;
mod handover;
mod notifications;
mod orders;
mod savings;
mod scaling_in;
mod scanning;
mod signing_in;
pub(crate) mod stand_in;
mod standby;
mod verifying;

use serde_json::{Value, json};

use self::stand_in::{Fault, Namespace, StandIn};
use crate::documents::{azure_rules, setting};
use crate::harness::{Serve, eventually, repository};

impl Namespace {
    /// With a setting of Azure's own, from 1 to 16 units, that is switched off.
    pub(crate) fn handed_over(mut self) -> Self {
        self.setting = Some(setting("autoscale", &self.id, [1, 16], &azure_rules(&self.id)));
        self.enable(false);
        self
    }

    /// `orders` at half load.
    pub(crate) fn orders() -> Self {
        Self::new(1, "orders").handed_over()
    }

    /// `orders` with far more units than it needs.
    fn idle(units: u32) -> Self {
        Self { cpu: |_| Some(5.0), units, ..Self::orders() }
    }

    /// `orders` in need of more units.
    fn busy() -> Self {
        Self { cpu: |_| Some(90.0), ..Self::orders() }
    }
}

impl Serve {
    #[track_caller]
    pub(crate) fn apply(&self, id: &str) {
        self.run(&["azure", "attach", id, "--apply"]).ok();
    }

    /// Any order makes for an evaluation at once, which spares a test the wait for the next minute.
    #[track_caller]
    fn evaluate(&self, name: &str) {
        self.run(&["pause", name, "off"]).ok();
    }

    /// Writes a namespace's setting with another `enabled`, as `az` or a template would.
    #[track_caller]
    pub(crate) fn switch_setting(&self, name: &str, is_enabled: bool) {
        let (api, status) = (self.api(), self.status(name));
        let id = status["setting"].as_str().unwrap();
        let mut setting = api.get(id);
        setting["properties"]["enabled"] = is_enabled.into();
        api.send("PUT", id, &setting).ok();
    }

    /// The kinds of trouble that a namespace has.
    #[track_caller]
    pub(crate) fn troubles(&self, name: &str) -> Vec<String> {
        let status = self.status(name);
        let troubles = status["troubles"].as_array().unwrap().iter();
        troubles.map(|trouble| trouble["kind"].as_str().unwrap().to_owned()).collect()
    }

    /// The entries of one kind in a namespace's history.
    #[track_caller]
    fn events(&self, name: &str, kind: &str) -> Vec<Value> {
        let history = self.json(&["history", name, "--all"]);
        let events = history["events"].as_array().unwrap().iter();
        events.filter(|event| event["kind"] == kind).cloned().collect()
    }

    /// The first entry of a kind, once there is one.
    #[track_caller]
    fn await_event(&self, name: &str, kind: &str) -> Value {
        eventually(&format!("`{name}` to have `{kind}`"), || {
            self.events(name, kind).into_iter().next()
        })
    }
}

/// The capacity that each write asked for.
fn asked(azure: &StandIn, id: &str) -> Vec<u64> {
    azure.writes(id).iter().map(|body| body["sku"]["capacity"].as_u64().unwrap()).collect()
}

const UNAVAILABLE: Fault = Fault(503, "ServiceUnavailable", "Try later.", None);

#[track_caller]
fn assert_says(text: impl ToString, words: &str) {
    let text = text.to_string();
    assert!(text.contains(words), "`{words}` is not in: {text}");
}

#[test]
#[ignore = "second tier: needs Python's jsonschema and ../shared"]
fn the_stand_in_follows_the_openapi_files() {
    let azure = StandIn::start();
    (azure.world().exchanges, azure.world().page) = (Some(Vec::new()), 2);
    let serve = azure.serve().started();
    for number in 0..6 {
        let namespace = Namespace::new(1, &format!("idle{number}")).handed_over();
        let cpu = |ago| (ago % 4 != 0).then_some(5.0);
        let mut idle = Namespace { cpu, units: 2, scaled: Some((60, 1)), ..namespace };
        (idle.observed, idle.queues) = (number % 2 == 0, 3);
        idle.faults.push_back(Fault(409, "Conflict", "Busy.", Some(1)));
        serve.apply(&azure.add(idle));
    }
    (0..6).for_each(|number| serve.await_units(&format!("idle{number}"), 1));

    let mut exchanges = azure.world().exchanges.take().unwrap();
    // The files at hand describe neither sign-in, nor rights, nor topics, whose list is empty here.
    let path = |exchange: &Value| exchange["path"].as_str().unwrap().to_owned();
    exchanges.retain(|each| {
        !["/token", "/permissions", "/topics"].iter().any(|end| path(each).ends_with(end))
    });
    for route in ["/idle0", "/namespaces", "/queues", "/metrics", "/autoscalesettings", "/values"] {
        assert!(exchanges.iter().any(|exchange| path(exchange).ends_with(route)), "{route}");
    }
    serve.write("exchanges.json", json!(exchanges));
    let files = [repository("../shared/specs"), serve.path("exchanges.json")];
    let checked = crate::clients::python::python(&serve, "openapi.py", &files);
    assert_eq!(checked.trim(), exchanges.len().to_string());
}

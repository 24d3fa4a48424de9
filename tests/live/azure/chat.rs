//! Messages for Slack and Teams.

use serde_json::{Value, json};

use super::assert_says;
use super::declared::configured;
use super::notifications::Receiver;
use super::stand_in::{Namespace, StandIn};
use crate::clients::python::python;
use crate::clients::tool;
use crate::harness::Serve;

/// The messages that Slack and Teams get for one scale-out, and then for a storm of eleven.
fn messages() -> (Serve, Vec<Value>, Vec<Value>) {
    let (azure, slack, teams) = (StandIn::start(), Receiver::start(&[]), Receiver::start(&[]));
    let configuration = format!(
        "[[notify]]\nslack = {{ file = \"slack\" }}\n[[notify]]\nteams = \"{}\"\n",
        teams.url
    );
    let serve = configured(&azure, &configuration);
    serve.write("slack", format!("{}\n", slack.url));
    let serve = serve.started();
    serve.apply(&azure.add(Namespace::busy()));
    slack.await_bodies(1);
    teams.await_bodies(1);

    for number in 0..10 {
        let namespace = Namespace::new(1, &format!("storm{number}")).handed_over();
        serve.apply(&azure.add(Namespace { cpu: |_| Some(90.0), ..namespace }));
    }
    serve.run(&["pause", "orders", "out"]).ok();
    (serve, slack.await_bodies(2), teams.await_bodies(2))
}

#[test]
fn the_first_message_goes_at_once_and_a_storm_is_gathered() {
    let (serve, slack, teams) = messages();
    assert_says(&slack[0]["text"], "orders is scaling out from 1 to 2 units");
    assert_says(&slack[0]["text"], "above 75%");
    assert_says(&slack[0]["blocks"], "orders/history|Open in autobus>");
    assert_says(&teams[0]["attachments"][0]["content"], "above 75%");
    for storm in [&slack[1], &teams[1]] {
        assert_says(storm, "11 updates, 1 of them trouble");
        assert_says(storm, "Nobody is scaling it out");
    }
    assert_eq!(serve.await_event("orders", "started")["deliveries"][1]["status"], "delivered");
    assert!(!serve.log().contains("s3cr3t"));
}

#[test]
#[ignore = "second tier: needs Python's jsonschema and the Adaptive Card schema"]
fn cards_follow_the_adaptive_card_schema() {
    let (serve, _, teams) = messages();
    serve.write("messages.json", json!(teams));
    let schema = tool("adaptive-cards/adaptive_cards/schemas/schema-1.4.json");
    assert_eq!(
        python(&serve, "adaptive_card.py", &[schema, serve.path("messages.json")]).trim(),
        "2"
    );
}

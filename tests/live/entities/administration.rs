//! The administration API, on a namespace's own port.

use serde_json::json;

use super::atom::{Admin, texts};
use crate::clients::{confined, tool};
use crate::documents::{namespace, queue, template};
use crate::harness::{Run, Serve, repository};
use crate::http::Reply;

fn start() -> (Serve, Admin) {
    let serve = Serve::start();
    serve.deploy(&template(&[namespace("orders"), queue("orders", "new"), namespace("other")]));
    let admin = Admin::of(&serve, &["orders"]);
    (serve, admin)
}

fn key(name: &str, rights: &[&str]) -> String {
    let rights: String =
        rights.iter().map(|it| format!("<AccessRights>{it}</AccessRights>")).collect();
    format!(
        "<AuthorizationRule><Rights>{rights}</Rights><KeyName>{name}</KeyName></AuthorizationRule>"
    )
}

#[test]
fn it_is_a_face_of_the_same_registry_over_http_and_https() {
    let (mut serve, admin) = start();
    let secure = Admin { origin: admin.origin.replace("http", "https"), ..admin.clone() };
    assert_eq!(
        admin.create("eu/news", "Topic", "<UserMetadata>a &amp; b</UserMetadata>").status,
        201
    );
    let forwarding = "<ForwardTo>sb://anywhere/new</ForwardTo><LockDuration>PT60S</LockDuration>";
    secure.create("eu/news/subscriptions/all", "Subscription", forwarding).ok();
    let rule = r#"<Filter i:type="SqlFilter"><SqlExpression>a &lt; 1</SqlExpression></Filter>"#;
    admin.create("eu/news/subscriptions/all/rules/small", "Rule", rule).ok();

    serve.restart();
    let api = serve.api();
    let topic = format!("{}/topics/eu~news", api.namespace("orders"));
    let properties = &api.get(&topic)["properties"];
    assert_eq!(
        (&properties["userMetadata"], &properties["subscriptionCount"]),
        (&json!("a & b"), &json!(1))
    );
    let subscription = secure.get("eu/news/Subscriptions/all");
    assert_eq!(texts(&subscription, "ForwardTo"), ["sb://anywhere/new"]);
    assert_eq!(texts(&subscription, "LockDuration"), ["PT1M"]);
    assert_eq!(texts(&admin.get("eu/news/subscriptions/all/rules"), "Name"), ["$Default", "small"]);
    let history = serve.json(&["history", "orders", "--all"]).to_string();
    assert!(history.contains("the key RootManageSharedAccessKey"), "{history}");

    assert_eq!(admin.call("DELETE", "eu/news").status, 200);
    assert_eq!(api.call("GET", &topic).status, 404);
}

#[test]
fn only_the_manage_right_over_the_entity_gets_in() {
    let (serve, admin) = start();
    let keys = key("boss", &["Manage", "Listen", "Send"]) + &key("user", &["Listen", "Send"]);
    admin.create("own", "Queue", &format!("<AuthorizationRules>{keys}</AuthorizationRules>")).ok();
    let [boss, user] = ["boss", "user"]
        .map(|rule| Admin::of(&serve, &["orders", "--queue", "own", "--rule", rule]));
    let stranger = Admin { origin: admin.origin.clone(), ..Admin::of(&serve, &["other"]) };
    let well_known = Admin { key: "SAS_KEY_VALUE".to_owned(), ..admin.clone() };
    let with =
        |token: String| Reply::to(admin.unsigned("GET", "new").header("authorization", token));

    assert_eq!(texts(&boss.get("own"), "KeyName"), ["boss", "user"]);
    for refused in [
        Reply::to(admin.unsigned("GET", "new")),
        Reply::to(admin.unsigned("GET", "health")),
        with(admin.token("new", 1)),
        with(admin.token("own", u32::MAX.into())),
        user.call("GET", "own"),
        boss.call("GET", "new"),
        boss.call("GET", "$Resources/Queues"),
        boss.update("own", "Queue", "<ForwardTo>new</ForwardTo>"),
        stranger.call("GET", "new"),
        well_known.call("DELETE", "new"),
    ] {
        assert_eq!(refused.status, 401, "{}", refused.body);
    }
    let denial = user.call("DELETE", "own").body.to_string();
    assert!(denial.contains("action: Manage,EntityDelete."), "{denial}");

    // An update that says nothing of keys keeps them, and one that lists none removes them.
    boss.update("own", "Queue", "<MaxDeliveryCount>3</MaxDeliveryCount>").ok();
    boss.update("own", "Queue", "<AuthorizationRules/>").ok();
    assert_eq!(boss.call("GET", "own").status, 401);
}

#[test]
fn a_wrong_request_is_refused_with_its_cause_and_changes_nothing() {
    let (_serve, admin) = start();
    admin.create("news", "Topic", "").ok();
    let bad_rule = r#"<DefaultRuleDescription><Filter i:type="SqlFilter">
        <SqlExpression>a = = 1</SqlExpression></Filter></DefaultRuleDescription>"#;
    let blank_rule = bad_rule.replace("a = = 1", " ");
    let put = |body: String| Reply::to(admin.request("PUT", "q").body(body));
    for (reply, status, cause) in [
        (admin.create("NEW", "Queue", ""), 409, "already exists"),
        (admin.create("new", "Topic", ""), 409, "a queue `new` already exists"),
        (admin.update("q", "Queue", ""), 404, "there is no queue `q`"),
        (admin.call("DELETE", "q"), 404, "there is no entity `q`"),
        (admin.create("q", "Rule", ""), 400, "does not belong"),
        (admin.create("q", "Queue", "<LockDuration>PT6M</LockDuration>"), 400, "at most 5 minutes"),
        (
            admin.create("q", "Queue", "<ForwardTo>gone</ForwardTo>"),
            400,
            "no queue or topic `gone`",
        ),
        (admin.create("news/subscriptions/s", "Subscription", bad_rule), 400, "at character 5"),
        (admin.create("news/subscriptions/s", "Subscription", &blank_rule), 400, "an expression"),
        (admin.create("new/subscriptions/s", "Subscription", ""), 404, "there is no topic `new`"),
        (admin.call("GET", "news/subscriptions/s"), 404, "there is no entity"),
        (admin.call("GET", "$Resources/Queues?$top=many"), 400, "whole numbers"),
        (put("{}".to_owned()), 400, "unreadable"),
        (put("<a>".repeat(1000)), 400, "nested more than 32 deep"),
        (put(" ".repeat(257 << 10)), 400, "256 KiB"),
    ] {
        assert!(reply.status == status && reply.body.to_string().contains(cause), "{reply:?}");
    }
    assert_eq!(texts(&admin.get("q"), "title"), ["Publicly Listed Services"]);
}

#[test]
fn lists_come_in_pages() {
    let (_serve, admin) = start();
    for name in ["a", "b"] {
        admin.create(name, "Queue", "").ok();
    }
    let first = admin.get("$Resources/Queues?$top=2");
    assert_eq!(texts(&first, "title")[1..], ["a", "b"]);
    assert!(first.contains("rel=\"next\"") && first.contains("%24skip=2&amp;%24top=2"), "{first}");
    let last = admin.get("$Resources/Queues?%24skip=2&%24top=2");
    assert_eq!(texts(&last, "title")[1..], ["new"]);
    assert!(!last.contains("rel=\"next\""));
}

#[test]
#[ignore = "second tier: needs the Service Bus SDK for Python"]
fn the_python_sdk_administers_and_sends_with_one_connection_string() {
    let (serve, _) = start();
    let mut python = confined(&serve, tool("servicebus-python/bin/python"));
    python.env("CONNECTION_STRING", serve.run(&["keys", "orders"]).ok().trim());
    python.env("REQUESTS_CA_BUNDLE", serve.connection().ca_file);
    Run::of(python.arg(repository("tests/live/entities/test_administration.py"))).ok();
}

#[test]
#[ignore = "second tier: needs the Service Bus SDK for JavaScript"]
fn the_javascript_sdk_administers_and_sends_with_one_connection_string() {
    let (serve, _) = start();
    let mut node = confined(&serve, "node");
    node.env("PATH", std::env::var_os("PATH").unwrap());
    node.env("NODE_PATH", tool("servicebus-js/node_modules"));
    node.env("CONNECTION_STRING", serve.run(&["keys", "orders"]).ok().trim());
    node.env("NODE_EXTRA_CA_CERTS", serve.connection().ca_file);
    Run::of(node.arg(repository("tests/live/entities/administration.test.cjs"))).ok();
}

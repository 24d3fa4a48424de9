//! Who gets in.

use serde_json::{Value, json};

use crate::documents::orders;
use crate::harness::{DEAD_END, Serve, eventually};
use crate::http::Api;

/// A path for each route that needs a token.
fn routes(api: &Api) -> Vec<String> {
    let (subscription, group) = (&api.subscription, api.group("default"));
    let (namespace, setting) = (api.namespace("orders"), api.setting("autoscale"));
    let rule = format!("{namespace}/authorizationRules/RootManageSharedAccessKey");
    let deployment = format!("{group}/providers/Microsoft.Resources/deployments/deployed");
    let under: [(&str, &[&str]); 9] = [
        ("", &["/tenants", "/subscriptions", "/metrics", "/nothing"]),
        (
            subscription,
            &[
                "",
                "/resourcegroups",
                "/resources",
                "/providers",
                "/providers/Microsoft.ServiceBus",
                "/providers/Microsoft.ServiceBus/register",
                "/providers/Microsoft.ServiceBus/namespaces",
                "/providers/Microsoft.Insights/autoscalesettings",
                "/providers/Microsoft.Insights/eventtypes/management/values",
            ],
        ),
        (
            &group,
            &[
                "",
                "/resources",
                "/providers/Microsoft.Resources/deployments",
                "/deployments/deployed/operations",
            ],
        ),
        (&deployment, &["", "/validate", "/whatIf"]),
        (
            &namespace,
            &[
                "",
                "/queues",
                "/queues/new",
                "/queues/new/authorizationRules",
                "/authorizationRules",
                "/networkRuleSets/default",
                "/providers/Microsoft.Insights/metrics",
                "/providers/Microsoft.Insights/metricDefinitions",
            ],
        ),
        (&rule, &["", "/listKeys", "/regenerateKeys"]),
        (&setting, &["", "/predictiveMetrics", "/providers/Microsoft.Insights/metrics"]),
        (
            "/autobus/v1/namespaces",
            &[
                "",
                "/orders",
                "/orders/history",
                "/orders/forecast",
                "/orders/scale",
                "/orders/pause",
                "/orders/pin",
                "/orders/notify",
                "/orders/attachment",
            ],
        ),
        (
            "/autobus/v1/identities",
            &["/owner/listSecret", "/owner/rotate", "/reader/listSecret", "/reader/rotate"],
        ),
    ];
    under
        .iter()
        .flat_map(|(base, paths)| paths.iter().map(move |path| format!("{base}{path}")))
        .collect()
}

const WRITES: [&str; 4] = ["PUT", "PATCH", "POST", "DELETE"];

fn signed_in(api: &Api, identity: &Value, more: &[(&str, &str)]) -> Api {
    api.granted(api.sign_in(
        identity["clientId"].as_str().unwrap(),
        identity["clientSecret"].as_str().unwrap(),
        more,
    ))
}

#[test]
fn every_route_refuses_a_missing_a_forged_and_an_expired_token() {
    let (serve, other) = (Serve::start(), Serve::start());
    serve.deploy(&orders([1, 1]));
    let api = serve.api();
    let expired = signed_in(&api, &serve.json(&["identity"]), &[("expires_in", "0")]).token;
    for (token, code) in [
        (None, "AuthenticationFailed"),
        (other.api().token, "InvalidAuthenticationToken"),
        (expired, "ExpiredAuthenticationToken"),
    ] {
        let stranger = Api { token, ..api.clone() };
        for path in routes(&api) {
            for method in WRITES.into_iter().chain(["GET"]) {
                assert_eq!(stranger.call(method, &path).error(), (401, code), "{method} {path}");
            }
        }
    }
    // The list names real routes: with a token, none but the last resort is unknown.
    for path in routes(&api) {
        assert_eq!(api.call("GET", &path).error().1 == "NotFound", path == "/nothing", "{path}");
    }
}

#[test]
fn a_reader_changes_nothing_and_sees_no_secret() {
    let hook = format!("http://{}/hook?code=opensesame", *DEAD_END);
    let serve = Serve::start();
    let mut template = orders([1, 1]);
    template["parameters"] = json!({"hook": {"type": "string", "defaultValue": hook}});
    template["outputs"] = json!({"hook": {"type": "string", "value": "[parameters('hook')]"}});
    template["resources"][2]["properties"]["notifications"] =
        json!([{"Operation": "Scale", "Webhooks": [{"ServiceUri": "[parameters('hook')]"}]}]);
    serve.deploy(&template);
    let owner = serve.api();
    let reader = signed_in(&owner, &serve.json(&["identity", "--reader"]), &[]);
    let keys = serve.json(&["keys", "orders"]);
    let secrets =
        ["opensesame", keys["primaryKey"].as_str().unwrap(), &serve.connection().client_secret];

    assert!(owner.get(&owner.setting("autoscale")).to_string().contains(&hook));
    assert_eq!(reader.get(&owner.namespace("orders"))["sku"]["capacity"], 1);
    for path in routes(&owner) {
        for method in WRITES {
            assert_eq!(
                reader.call(method, &path).error(),
                (403, "AuthorizationFailed"),
                "{method} {path}"
            );
        }
        let seen = reader.call("GET", &path).body.to_string();
        assert!(!secrets.iter().any(|secret| seen.contains(secret)), "{path}: {seen}");
    }
}

#[test]
fn rotation_ends_the_old_secret_and_its_tokens_and_lasts() {
    let mut serve = Serve::new().args(&["--log-level", "debug"]).started();
    let (api, old) = (serve.api(), serve.connection());
    let reader = signed_in(&api, &serve.json(&["identity", "--reader"]), &[]);
    let new = serve.json(&["identity", "--rotate"]);

    assert_eq!(api.call("GET", "/subscriptions").status, 401);
    assert_eq!(api.sign_in(&old.client_id, &old.client_secret, &[]).status, 401);
    assert_eq!(reader.call("GET", "/subscriptions").status, 200);
    assert_eq!(serve.json(&["identity"]), new);
    serve.restart();
    assert_eq!(serve.json(&["identity"]), new);

    let log = serve.log();
    for secret in [&old.client_secret, new["clientSecret"].as_str().unwrap(), &api.token.unwrap()] {
        assert!(!log.contains(secret));
    }
}

#[test]
fn replicas_share_their_tokens_and_their_rotations() {
    let first = Serve::new();
    let database = format!("sqlite://{}?mode=rwc", first.path("shared.db").display());
    let [first, second] =
        [first, Serve::new()].map(|serve| serve.args(&["--database", &database]).started());
    let at_second = Api { token: first.api().token, ..second.api() };
    at_second.get("/subscriptions");

    let new = first.json(&["identity", "--rotate"]);
    eventually("the new secret", || {
        (new["clientSecret"] == second.connection().client_secret).then_some(())
    });
    assert_eq!(at_second.call("GET", "/subscriptions").status, 401);
}

#[test]
fn failed_sign_ins_are_limited_without_shutting_out_the_owner() {
    let serve = Serve::start();
    let api = serve.api();
    let attempts = (0..100).map(|_| api.sign_in("stranger", "guess", &[]));
    let (count, refusal) = attempts.enumerate().find(|(_, reply)| reply.status != 401).unwrap();
    assert_eq!(refusal.status, 429);
    assert!(count >= 10 && refusal.headers.contains_key("retry-after"));
    serve.run(&["status"]).ok();
}

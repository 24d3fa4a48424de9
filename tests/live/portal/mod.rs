//! The portal: who gets in, and then what people do with it in a real browser.

use std::process::Command;

use reqwest::header::{COOKIE, HOST, ORIGIN};
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::azure::stand_in::{Namespace, StandIn};
use crate::clients::tool;
use crate::documents::orders;
use crate::entities::sender::send;
use crate::harness::{Run, Serve, repository};
use crate::http::Reply;

/// A server with the namespace `orders`, and a client that has followed its link.
struct Visit {
    serve: Serve,
    http: Client,
    origin: String,
    /// The whole of the `Set-Cookie` header.
    granted: String,
}

impl Visit {
    fn new() -> Self {
        let serve = Serve::start();
        serve.deploy(&orders([1, 2]));
        Self::to(serve)
    }

    fn to(serve: Serve) -> Self {
        // This also sets up TLS for the process, without which no client can be built.
        serve.api();
        let http = Client::builder()
            .tls_certs_only([])
            .no_proxy()
            .redirect(Policy::none())
            .build()
            .unwrap();
        let link = serve.connection().portal_url;
        let origin = link.split_once("/sign-in").unwrap().0.to_owned();
        let granted = Reply::to(http.get(link)).headers["set-cookie"].to_str().unwrap().to_owned();
        Self { serve, http, origin, granted }
    }

    fn new_link(&self) -> String {
        self.serve.run(&["portal"]).ok().trim().to_owned()
    }

    fn cookie(&self) -> &str {
        self.granted.split_once(';').unwrap().0
    }

    fn get(&self, path: &str) -> RequestBuilder {
        self.http.get(format!("{}{path}", self.origin))
    }
}

#[test]
fn an_owner_sees_messages_as_text_and_others_only_their_counts() {
    let mut visit = Visit::new();
    send(&visit.serve, "orders", "new", &["<script>secret</script>"; 21]);
    let (list, messages) =
        ("/namespaces/orders/entities", "/namespaces/orders/messages?entity=new");
    let page =
        |visit: &Visit, path: &str| Reply::to(visit.get(path).header(COOKIE, visit.cookie()));
    let text = |visit: &Visit, path: &str| page(visit, path).ok().as_str().unwrap().to_owned();

    assert!(text(&visit, list).contains(">21</a>"));
    let first = text(&visit, messages);
    assert_eq!(first.matches("&lt;script&gt;secret").count(), 20);
    assert!(first.contains("from=21"), "{first}");
    assert_eq!(text(&visit, &format!("{messages}&from=21")).matches("secret").count(), 1);
    assert!(!text(&visit, &format!("{messages}&dead=true")).contains("secret"));

    let api = visit.serve.api();
    let operator = visit.serve.json(&["identity", "--operator"]);
    let [id, secret] = ["clientId", "clientSecret"].map(|key| operator[key].as_str().unwrap());
    let link = api.granted(api.sign_in(id, secret, &[])).call("POST", "/autobus/v1/links").ok();
    let signed_in = Reply::to(visit.http.get(link["portalUrl"].as_str().unwrap()));
    visit.granted = signed_in.headers["set-cookie"].to_str().unwrap().to_owned();
    assert!(text(&visit, list).contains("<td>21</td>"));
    assert_eq!(page(&visit, messages).status, 403);
}

#[test]
fn nothing_shows_without_signing_in() {
    let visit = Visit::new();
    assert!(visit.granted.contains("HttpOnly; SameSite=Lax"), "{}", visit.granted);
    let tabs =
        ["", "/json", "/notify", "/history", "/history.csv", "/template.json", "/chart?minutes=10"];
    let paths = tabs.map(|tab| format!("/namespaces/orders{tab}"));
    let altered = visit.cookie().replacen('=', "=9", 1);
    for path in paths.iter().map(String::as_str).chain(["/", "/deploy"]) {
        for request in [visit.get(path), visit.get(path).header(COOKIE, &altered)] {
            let reply = Reply::to(request);
            assert_eq!(
                (reply.status, reply.body.to_string().contains("orders")),
                (401, false),
                "{path}"
            );
        }
        let reply = Reply::to(visit.get(path).header(COOKIE, visit.cookie()));
        assert_eq!(reply.status, 200, "{path}");
        assert!(
            reply.headers["content-security-policy"]
                .to_str()
                .unwrap()
                .contains("script-src 'self';")
        );
    }
    assert_eq!(Reply::to(visit.get("/sign-in?key=wrong")).status, 401);
}

#[test]
fn another_site_can_neither_post_nor_borrow_the_port() {
    let visit = Visit::new();
    let pin = json!({"state": r#"{"units":4,"minutes":60,"reason":""}"#, "edits": [["pin", ""]]});
    let post = || {
        visit
            .http
            .post(format!("{}/namespaces/orders/orders", visit.origin))
            .header(COOKIE, visit.cookie())
            .json(&pin)
    };
    assert_eq!(Reply::to(post()).status, 403);
    assert_eq!(Reply::to(post().header(ORIGIN, "http://127.0.0.1:1")).status, 403);
    let rebound = post().header(HOST, "other.example").header(ORIGIN, "http://other.example");
    assert_eq!(Reply::to(rebound).status, 421);
    assert_eq!(visit.serve.status("orders")["units"], 1);

    assert_eq!(Reply::to(post().header(ORIGIN, &visit.origin)).status, 200);
    visit.serve.await_units("orders", 4);
}

#[test]
fn a_link_works_once_and_signing_out_ends_the_session() {
    let visit = Visit::new();
    assert_eq!(Reply::to(visit.http.get(visit.serve.connection().portal_url)).status, 401);
    let link = visit.new_link();
    assert_eq!([(); 2].map(|()| Reply::to(visit.http.get(&link)).status), [303, 401]);

    let page = || Reply::to(visit.get("/namespaces/orders/notify").header(COOKIE, visit.cookie()));
    assert_eq!(page().status, 200);
    let out = visit.http.post(format!("{}/sign-out", visit.origin)).header(ORIGIN, &visit.origin);
    assert_eq!(Reply::to(out.header(COOKIE, visit.cookie())).status, 303);
    assert_eq!(page().status, 401);
}

#[test]
fn behind_a_proxy_links_and_cookies_are_for_its_address() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let public = "https://scale.example";
    let options = ["--behind-proxy", "--portal-url", public, "--portal", &port.to_string()];
    let serve = Serve::new().args(&options).started();
    assert!(serve.connection().api_url.starts_with("http://127.0.0.1:"));

    // The test is the proxy: it sends to the port what was asked of the public address.
    let link = serve.run(&["portal"]).ok();
    let path = link.trim().strip_prefix(public).unwrap();
    let http = autobus_azure::trust::http_client(Client::builder().no_proxy()).unwrap();
    let reply = Reply::to(http.get(format!("http://{port}{path}")).header(HOST, "scale.example"));
    let cookie = reply.headers["set-cookie"].to_str().unwrap();
    assert!(cookie.starts_with("__Host-") && cookie.contains("; Secure"), "{cookie}");
}

#[test]
fn rotating_the_owners_secret_ends_link_and_session() {
    let visit = Visit::new();
    let link = visit.new_link();
    visit.serve.api().call("POST", "/autobus/v1/identities/owner/rotate").ok();
    assert_eq!(Reply::to(visit.get("/").header(COOKIE, visit.cookie())).status, 401);
    assert_eq!(Reply::to(visit.http.get(link)).status, 401);
    assert_eq!(Reply::to(visit.http.get(visit.serve.connection().portal_url)).status, 303);
}

#[test]
fn a_rule_on_any_metric_of_an_azure_namespace_has_its_chart() {
    let azure = StandIn::start();
    let id = azure.add(Namespace { throttled: Some(30), ..Namespace::orders() });
    let visit = Visit::to(azure.serve().started());
    visit.serve.run(&["azure", "attach", &id]).ok();

    let mut setting = Namespace::orders().setting.unwrap();
    setting["properties"]["profiles"][0]["rules"][0]["metricTrigger"]["metricName"] =
        json!("ThrottledRequests");
    let setting = autobus_arm::autoscale::parse(&setting).unwrap().setting;
    let trigger = serde_json::to_string(&setting.profiles[0].rules[0].trigger).unwrap();
    let chart = || {
        let asked = visit.get("/namespaces/orders/rule-chart").query(&[("trigger", &trigger)]);
        let mut chart = Reply::to(asked.header(COOKIE, visit.cookie())).ok();
        let values = chart["data"][0]["y"].take();
        values.as_array().unwrap().iter().filter_map(Value::as_f64).collect::<Vec<_>>()
    };
    let values = chart();
    assert!(values.len() > 100, "an idle counter reads as zero: {values:?}");
    assert_eq!(values.iter().sum::<f64>(), 1.0);

    // Azure is not asked again at each keystroke.
    azure.edit(&id, |orders| orders.throttled = None);
    assert_eq!(chart(), values);
}

fn in_chromium(script: &str) {
    let mut node = Command::new("node");
    node.arg(repository("tests/live/portal").join(script));
    node.env("AUTOBUS", env!("CARGO_BIN_EXE_autobus"))
        .env("NODE_PATH", tool("javascript/node_modules"));
    Run::of(&mut node).ok();
}

#[test]
#[ignore = "second tier: needs Chromium and ../shared"]
fn a_user_configures_scaling_by_clicking() {
    in_chromium("scaling.test.cjs");
}

#[test]
#[ignore = "second tier: needs Chromium"]
fn forms_save_what_they_show() {
    in_chromium("forms.test.cjs");
}

#[test]
#[ignore = "second tier: needs Chromium and oidc-provider"]
fn people_sign_in_and_get_only_their_roles() {
    in_chromium("people.test.cjs");
}

#[test]
#[ignore = "second tier: needs Chromium"]
fn trouble_comes_first_and_a_deployment_says_what_it_takes_away() {
    in_chromium("estate.test.cjs");
}

#[test]
#[ignore = "second tier: needs Chromium"]
fn mistakes_are_shown_at_their_fields_and_never_saved() {
    in_chromium("mistakes.test.cjs");
}

#[test]
#[ignore = "second tier: needs Chromium"]
fn pages_tell_the_truth_when_requests_fail_or_are_slow() {
    in_chromium("requests.test.cjs");
}

#[test]
#[ignore = "second tier: needs Chromium"]
fn figures_keep_their_signs_and_reports_explain_themselves() {
    in_chromium("figures.test.cjs");
}

#[test]
#[ignore = "second tier: needs Chromium and ../shared"]
fn pages_advise_draw_and_are_accessible() {
    in_chromium("pages.test.cjs");
}

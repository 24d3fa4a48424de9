//! Webhooks and e-mail.

use std::collections::VecDeque;
use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::header::LOCATION;
use axum::http::{StatusCode, Uri};
use serde_json::{Value, json};

use super::assert_says;
use super::stand_in::{Fault, Namespace, StandIn};
use crate::clients::tool;
use crate::harness::{RUNTIME, Running, eventually};

const SECRET: &str = "code=s3cr3t";

struct Post {
    at: Instant,
    uri: String,
    body: String,
}

/// A webhook's receiver on loopback.
pub(super) struct Receiver {
    pub(super) url: String,
    posts: Arc<Mutex<Vec<Post>>>,
}

impl Receiver {
    /// It answers with `statuses` in turn, and then with 200.
    pub(super) fn start(statuses: &[u16]) -> Self {
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/hook?{SECRET}", listener.local_addr().unwrap());
        let statuses = Arc::new(Mutex::new(VecDeque::from(statuses.to_vec())));
        let posts = Arc::<Mutex<Vec<Post>>>::default();
        let received = Arc::clone(&posts);
        let routes = Router::new().fallback(async move |uri: Uri, body: String| {
            received.lock().unwrap().push(Post { at: Instant::now(), uri: uri.to_string(), body });
            let status = statuses.lock().unwrap().pop_front().unwrap_or(200);
            (StatusCode::from_u16(status).unwrap(), [(LOCATION, "/elsewhere")])
        });
        RUNTIME.spawn(axum::serve(listener, routes).into_future());
        Self { url, posts }
    }

    /// The bodies so far, once there are `count`.
    #[track_caller]
    pub(super) fn await_bodies(&self, count: usize) -> Vec<Value> {
        eventually("a webhook's calls", || {
            let posts = self.posts.lock().unwrap();
            let bodies = posts.iter().map(|post| serde_json::from_str(&post.body).unwrap());
            (posts.len() >= count).then(|| bodies.collect())
        })
    }
}

/// A busy namespace whose setting has one notification.
pub(super) fn notifying(mut notification: Value) -> Namespace {
    let mut orders = Namespace::busy();
    notification["operation"] = json!("Scale");
    orders.setting.as_mut().unwrap()["properties"]["notifications"] = json!([notification]);
    orders
}

#[test]
fn a_webhook_gets_azures_payload_and_after_a_503_the_same_again() {
    let (azure, hook) = (StandIn::start(), Receiver::start(&[503]));
    let webhook = json!({"serviceUri": hook.url, "properties": {"team": "shop"}});
    let orders = notifying(json!({"webhooks": [webhook]}));
    let (setting, id) = (orders.setting_id(), azure.add(orders));
    let serve = azure.serve().args(&["--log-level", "debug"]).started();
    serve.apply(&id);

    let body = hook.await_bodies(2).remove(0);
    let timestamp = body["context"]["timestamp"].as_str().unwrap();
    assert_eq!(timestamp.len(), "2030-01-31T09:00:00.1234567Z".len(), "{timestamp}");
    let expected = json!({
        "version": "1.0",
        "status": "Activated",
        "operation": "Scale Out",
        "context": {
            "timestamp": timestamp,
            "id": setting,
            "name": "orders",
            "details": "Autoscale successfully started scale operation for resource 'orders' \
                        from capacity '1' to capacity '2'",
            "subscriptionId": "00000000-0000-0000-0000-000000000001",
            "resourceGroupName": "Shop",
            "resourceName": "orders",
            "resourceType": "microsoft.servicebus/namespaces",
            "resourceId": id,
            "portalLink": format!("https://portal.azure.com/#resource{id}"),
            "resourceRegion": "East US",
            "oldCapacity": "1",
            "newCapacity": "2",
        },
        "properties": {"team": "shop"},
    });
    assert_eq!(body, expected);
    let [first, second] = &hook.posts.lock().unwrap()[..] else { panic!("not two calls") };
    assert_eq!((&first.body, &first.uri), (&second.body, &format!("/hook?{SECRET}")));
    assert!(second.at - first.at < Duration::from_secs(10));

    let history = eventually("the outcome in history", || {
        Some(serve.run(&["history", "orders", "--all"]).ok()).filter(|text| text.contains("Told"))
    });
    assert_says(serve.log(), "503");
    assert!(!(history + &serve.log()).contains("s3cr3t"));
}

#[test]
fn a_webhook_is_tried_again_after_a_crash() {
    let (azure, hook) = (StandIn::start(), Receiver::start(&[503]));
    let id = azure.add(notifying(json!({"webhooks": [{"serviceUri": hook.url}]})));
    let mut serve = azure.serve().started();
    serve.apply(&id);
    hook.await_bodies(1);
    serve.kill();
    serve.restart();
    let bodies = hook.await_bodies(2);
    assert_eq!(bodies[0], bodies[1]);
}

#[test]
fn a_failure_and_its_end_are_told_once_to_webhooks_that_ask() {
    // The alert is refused once, and must still come before its end.
    let (azure, plain, asking) = (StandIn::start(), Receiver::start(&[]), Receiver::start(&[503]));
    let mut orders = notifying(json!({"webhooks": [
        {"serviceUri": plain.url},
        {"serviceUri": asking.url, "properties": {"autobus.alerts": "true"}},
    ]}));
    orders.faults = [Fault(409, "ScopeLocked", "The scope is locked.", None); 2].into();
    let id = azure.add(orders);
    let serve = azure.serve().started();
    for writes in 1..=3 {
        serve.apply(&id);
        eventually("a write", || (azure.writes(&id).len() == writes).then_some(()));
    }

    let operations = |bodies: Vec<Value>| {
        bodies.iter().map(|body| body["operation"].to_string()).collect::<String>()
    };
    let told = r#""Scale Failed""Scale Failed""Scale Out""Scale Recovered""#;
    assert_eq!(operations(asking.await_bodies(4)), told);
    assert_eq!(operations(plain.await_bodies(1)), r#""Scale Out""#);
}

#[test]
fn a_test_notification_follows_no_redirect_and_a_watcher_tells_nobody() {
    let (azure, hook) = (StandIn::start(), Receiver::start(&[307]));
    let id = azure.add(notifying(json!({"webhooks": [{"serviceUri": hook.url}]})));
    let serve = azure.serve().started();
    serve.run(&["azure", "attach", &id]).ok();
    serve.await_event("orders", "watched");

    let redirected = serve.run(&["notify", "orders"]);
    assert_says(&redirected.stdout, "redirects are not followed");
    redirected.failed(1);
    serve.run(&["notify", "orders"]).ok();
    let bodies = hook.await_bodies(2);
    assert_eq!(bodies.iter().map(|body| &body["operation"]).collect::<Vec<_>>(), ["Test"; 2]);
}

#[test]
#[ignore = "second tier: needs aiosmtpd"]
fn mail_arrives_over_tls() {
    // With a certificate for STARTTLS, aiosmtpd takes no mail without it.
    for (scheme, option) in [("smtp", "--tls"), ("smtps", "--smtps")] {
        let azure = StandIn::start();
        let email =
            json!({"customEmails": ["shop@example.com"], "sendToSubscriptionAdministrator": true});
        let id = azure.add(notifying(json!({"email": email})));
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let serve = azure
            .serve()
            .env("AUTOBUS_SMTP", format!("{scheme}://{address}"))
            .args(&["--administrators", "oncall@example.com"])
            .args(&["--co-administrators", "unasked@example.com"]);
        let mut smtp = Command::new(tool("smtp/bin/python"));
        smtp.args(["-m", "aiosmtpd", "--nosetuid", "--listen", &address.to_string()]);
        for part in ["cert", "key"] {
            smtp.arg(format!("{option}{part}")).arg(&azure.certificate);
        }
        smtp.args(["--class", "aiosmtpd.handlers.Mailbox"]).arg(serve.path("mail"));
        let _smtp = Running(smtp.stderr(Stdio::null()).spawn().unwrap());
        eventually("the SMTP server", || TcpStream::connect(address).ok());

        let serve = serve.started();
        serve.apply(&id);
        let mails = eventually("two mails", || {
            let files = fs::read_dir(serve.path("mail/new")).ok()?;
            let mails: Vec<_> = files.flat_map(|file| fs::read_to_string(file?.path())).collect();
            (mails.len() == 2).then_some(mails)
        });
        for to in ["shop", "oncall"] {
            let mail = mails.iter().find(|mail| mail.contains(&format!("To: {to}@example.com")));
            assert_says(mail.unwrap(), "Subject: autobus: orders is scaling out from 1 to 2 units");
        }
        assert_eq!(
            serve.await_event("orders", "started")["deliveries"].as_array().unwrap().len(),
            2
        );
    }
}

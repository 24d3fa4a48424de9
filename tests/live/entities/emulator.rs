//! In place of Microsoft's emulator. Its ports are overridden, so that tests can run side by side.

use std::net::TcpListener;

use super::atom::{Admin, texts};
use crate::harness::Serve;
use crate::http::Reply;

const CONFIG: &str = include_str!("Config.json");

fn free_ports() -> [String; 2] {
    let sockets = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    sockets.map(|socket| socket.local_addr().unwrap().port().to_string())
}

#[test]
fn its_config_deploys_and_a_mistake_is_pointed_at() {
    let serve = Serve::start();
    serve.write("Config.json", CONFIG);
    let report = serve.run(&["deploy", "Config.json"]).ok();
    assert!(report.contains("created    rule sbemulatorns/news/large/size"), "{report}");
    assert!(!serve.run(&["deploy", "Config.json"]).ok().contains("created"));

    let admin = Admin::of(&serve, &["sbemulatorns"]);
    assert_eq!(texts(&admin.get("news/subscriptions/all/rules"), "Name"), ["$Default"]);
    let rules = admin.get("news/subscriptions/large/rules");
    assert_eq!(texts(&rules, "Name"), ["rank", "size"]);
    assert!(rules.contains("d6p1:long"), "{rules}");

    for (right, wrong, cause) in [
        ("size > 10", "size >> 10", "at character 7"),
        ("PT1M", "PT9M", "at most 5 minutes"),
        (r#""ForwardTo": "news""#, r#""ForwardTo": "olds""#, "no queue or topic `olds`"),
        (r#""Name": "all""#, r#""Title": "all""#, "needs a `Name`"),
    ] {
        let line = 1 + CONFIG.lines().position(|line| line.contains(right)).unwrap();
        serve.write("Config.json", CONFIG.replace(right, wrong));
        let error = serve.run(&["deploy", "Config.json"]).failed(1);
        assert!(
            error.contains(&format!("Config.json:{line}:")) && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn its_key_opens_one_namespace_and_only_while_it_is_asked_for() {
    let [amqp, http] = free_ports();
    let ports = ["--emulator-amqp-port", &amqp, "--emulator-http-port", &http];
    let serve = Serve::new().args(&ports).args(&["--deploy", "Config.json"]);
    serve.write("Config.json", CONFIG.replace("sbemulatorns", "renamed"));
    let serve = serve.env("AUTOBUS_EMULATOR", "true").started();
    serve.write(
        "other.json",
        r#"{"resources": [{"type": "Microsoft.ServiceBus/namespaces",
        "apiVersion": "2024-01-01", "name": "other", "sku": {"name": "Premium"}}]}"#,
    );
    serve.run(&["deploy", "other.json"]).ok();

    let well_known = |name| Admin { key: "SAS_KEY_VALUE".to_owned(), ..Admin::of(&serve, &[name]) };
    let shared_port = well_known("sbemulatorns");
    let own_port = Admin { origin: format!("http://127.0.0.1:{http}"), ..shared_port.clone() };
    assert_eq!(shared_port.origin, format!("http://127.0.0.1:{amqp}"));
    assert_eq!(Reply::to(own_port.unsigned("GET", "health")).ok()["status"], "healthy");
    for admin in [&shared_port, &own_port] {
        assert_eq!(texts(&admin.get("orders/new"), "MaxDeliveryCount"), ["3"]);
        let from_a_page = admin.request("DELETE", "news").header("origin", "http://example.com");
        assert_eq!(Reply::to(from_a_page).status, 403);
    }
    assert_eq!(well_known("other").call("GET", "$namespaceinfo").status, 401);

    let serve = serve.env("AUTOBUS_EMULATOR", "false").started();
    let admin = Admin::of(&serve, &["sbemulatorns"]);
    admin.get("orders/new");
    assert_eq!(
        Admin { key: "SAS_KEY_VALUE".to_owned(), ..admin }.call("GET", "orders/new").status,
        401
    );
}

#[test]
fn it_makes_its_namespace_and_refuses_a_port_that_is_taken() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let serve = Serve::new().env("AUTOBUS_EMULATOR_HTTP_PORT", "0");
    let line =
        ["serve", "--api", "0", "--portal", "0", "--emulator", "--emulator-amqp-port", &port];
    assert!(serve.run(&line).failed(2).contains("the emulator cannot listen on 127.0.0.1:"));

    let serve = serve.args(&["--emulator", "--emulator-amqp-port", "0"]).started();
    assert_eq!(serve.status("sbemulatorns")["units"], 1);
}

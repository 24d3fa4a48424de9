//! `serve` itself: starting, stopping and being configured.

use std::os::unix::fs::PermissionsExt;

use autobus_server::Connection;
use serde_json::Value;

use crate::documents::orders;
use crate::harness::Serve;
use crate::http::Api;

const ANY_PORT: [&str; 5] = ["serve", "--api", "127.0.0.1:0", "--portal", "127.0.0.1:0"];

#[test]
fn it_is_ready_only_once_deployed_and_stops_cleanly() {
    let serve = Serve::new().args(&["--deploy", "orders.json"]);
    serve.write("orders.json", orders([1, 1]));
    let mut serve = serve.started();
    assert_eq!(serve.status("orders")["units"], 1);
    let mode = Connection::path(&serve.data()).metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    let anyone = Api { token: None, ..serve.api() };
    assert_eq!(
        [anyone.get("/healthz")["status"].take(), anyone.get("/readyz")["status"].take()],
        ["ok", "ready"]
    );

    assert!(serve.stop().unwrap().success());
    assert!(serve.run(&["status"]).failed(1).contains("no server is running"));
}

#[test]
fn a_killed_server_comes_back_as_it_was() {
    let mut serve = Serve::start();
    serve.deploy(&orders([2, 2]));
    serve.await_units("orders", 2);
    let known = |serve: &Serve| {
        let trust = std::fs::read(serve.connection().ca_file).unwrap();
        (
            serve.run(&["keys", "orders"]).ok(),
            serve.json(&["identity"]),
            serve.changes("orders"),
            trust,
        )
    };
    let before = known(&serve);
    serve.kill();
    assert!(serve.run(&["status"]).failed(1).contains("no server is running"));
    serve.restart();
    assert_eq!(known(&serve), before);
}

#[test]
fn a_second_server_on_the_same_folder_is_refused_and_harms_nothing() {
    let serve = Serve::start();
    assert!(serve.run(&ANY_PORT).failed(1).contains("another"));
    serve.run(&["status"]).ok();
}

#[test]
fn a_failed_start_says_why_and_never_reports_ready() {
    let (first, second) = (Serve::start(), Serve::new());
    let taken = first.connection().api_url.replace("https://", "");
    let error = second.run(&["serve", "--api", &taken, "--portal", "0"]).failed(2);
    assert!(error.contains(&format!("the API cannot listen on {taken}")), "{error}");

    second.write("bad.json", orders([5, 7]));
    assert!(
        second
            .run(&[&ANY_PORT[..], &["--deploy", "bad.json"]].concat())
            .failed(1)
            .contains("bad.json:1:")
    );
    assert!(!Connection::path(&second.data()).exists());
}

#[test]
fn a_file_sets_what_no_flag_or_variable_does() {
    let serve =
        Serve::new().args(&["--config", "etc/autobus.toml"]).env("AUTOBUS_LOG_LEVEL", "info");
    std::fs::create_dir(serve.path("etc")).unwrap();
    serve.write("etc/orders.json", orders([1, 1]));
    serve.write(
        "etc/autobus.toml",
        "api = 'outranked'\nlog-level = 'off'\nlog_format = 'json'\ndeploy = 'orders.json'\n",
    );
    let serve = serve.started();
    assert_eq!(serve.status("orders")["units"], 1);
    let mut entries = serve
        .log()
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect::<Vec<Value>>()
        .into_iter();
    assert!(entries.any(|entry| entry["level"] == "INFO"
        && entry["message"] == "ready"
        && entry["api"].is_string()));
}

#[test]
fn a_wrong_file_is_explained_without_its_secrets() {
    let serve = Serve::new();
    for (text, cause) in [
        ("polcy = 'rules'", "`polcy` is no option"),
        ("price = -1", "a number above 0"),
        ("\ndatabase = postgres://me:hunter2@localhost", "line 2"),
    ] {
        serve.write("autobus.toml", text);
        let error = serve.run(&[&ANY_PORT[..], &["--config", "autobus.toml"]].concat()).failed(2);
        assert!(
            error.contains("autobus.toml") && error.contains(cause) && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn the_users_own_certificate_is_served() {
    let serve = Serve::new().args(&["--tls-cert", "own.pem"]);
    let own =
        autobus_server::Certificate::self_signed(&serve.path(""), &["bus.example".to_owned()])
            .unwrap();
    std::fs::rename(own.chain, serve.path("own.pem")).unwrap();
    let serve = serve.started();
    serve.run(&["status"]).ok();
    serve.api().get("/subscriptions");

    let read = |path| std::fs::read_to_string(path).unwrap().replace('\r', "");
    let trusted = read(serve.connection().ca_file);
    assert!(read(serve.path("own.pem")).starts_with(&trusted) && !trusted.contains("PRIVATE"));
}

#[test]
fn completions_know_the_commands() {
    let script = Serve::new().run(&["completions", "bash"]).ok();
    assert!(script.contains("--skip-unsupported"));
}

//! The servers that `serve` gives a password to, over TLS: for mail, and the control database.

use std::fs::{self, Permissions};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use autobus_server::Certificate;
use serde_json::json;

use crate::clients::{confined, tool};
use crate::documents::{id_of, namespace, quick_rules, setting, template};
use crate::harness::{Running, Serve, eventually, repository};
use crate::postgres::Postgres;

/// It holds what a URL must escape.
const PASSWORD: &str = "s3cr3t/@ é";
const ESCAPED_PASSWORD: &str = "s3cr3t%2F%40%20%C3%A9";

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A new certificate and its key, in the test's folder.
fn certificate(folder: &Serve) -> PathBuf {
    Certificate::self_signed(&folder.path(""), &[]).unwrap().chain
}

impl Postgres {
    /// Starts it again on a port that takes only TLS and a password. Gives the URL for that.
    pub(crate) fn listen_with_tls(&self, certificate: &Path) -> String {
        let set_password = format!("ALTER ROLE autobus PASSWORD '{PASSWORD}'");
        self.run("psql", &["--command", &set_password, &self.url("postgres")]);
        let (data, owner) = (self.folder().join("data"), self.folder().metadata().unwrap());
        fs::write(data.join("pg_hba.conf"), "hostssl all all 127.0.0.1/32 scram-sha-256").unwrap();
        for file in ["server.crt", "server.key"].map(|name| data.join(name)) {
            fs::copy(certificate, &file).unwrap();
            fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
            chown(&file, Some(owner.uid()), Some(owner.gid())).unwrap();
        }
        let port = free_port();
        let options = format!("-F -h 127.0.0.1 -p {port} -k '' -c ssl=on");
        self.run("pg_ctl", &["restart", "-D", "data", "-l", "log", "-o", &options]);
        format!("postgres://autobus:{ESCAPED_PASSWORD}@127.0.0.1:{port}/postgres")
    }
}

#[test]
#[ignore = "second tier: needs PostgreSQL"]
fn postgresql_is_reached_over_tls_and_its_certificate_is_checked() {
    let (postgres, folder, stranger) = (Postgres::start(), Serve::new(), Serve::new());
    let url = postgres.listen_with_tls(&certificate(&folder));
    let trusting =
        |folder| format!("{url}?sslmode=verify-full&sslrootcert={}", certificate(folder).display());

    let serve = Serve::new().env("AUTOBUS_DATABASE", trusting(&folder)).started();
    serve.deploy(&template(&[namespace("orders")]));
    assert_eq!(serve.status("orders")["units"], 1);
    assert!(!serve.data().join("control.db").exists() && !serve.log().contains("s3cr3t"));

    for (url, cause) in [
        (trusting(&stranger), "certificate"),
        (trusting(&folder).replace("%2F", ""), "password authentication failed"),
        (format!("{url}?sslmode=disable"), "no encryption"),
    ] {
        let serve = Serve::new().env("AUTOBUS_DATABASE", url);
        let refusal = serve.run(&["serve", "--api=0", "--portal=0"]).failed(1);
        assert!(refusal.contains(cause) && !refusal.contains("s3cr3t"), "{refusal}");
    }
}

#[test]
#[ignore = "second tier: needs aiosmtpd"]
fn mail_is_sent_with_a_password_and_only_to_a_server_that_is_trusted() {
    let (folder, stranger, port) = (Serve::new(), Serve::new(), free_port());
    let mut smtp = confined(&folder, tool("smtp/bin/python"));
    smtp.arg(repository("tests/live/smtp.py")).arg(port.to_string()).arg(certificate(&folder));
    smtp.args(["autobus@example.com", PASSWORD, "mail"]);
    let _smtp = Running(smtp.stderr(Stdio::null()).spawn().unwrap());
    eventually("the SMTP server", || TcpStream::connect(("127.0.0.1", port)).ok());

    let target = id_of("orders");
    let mut autoscale = setting("autoscale", &target, [1, 1], &quick_rules(&target));
    autoscale["properties"]["notifications"] =
        json!([{"operation": "Scale", "email": {"customEmails": ["shop@example.com"]}}]);
    let notify = |password: &str, trusted: &Serve| {
        let url = format!("smtp://autobus%40example.com:{password}@127.0.0.1:{port}");
        let serve =
            Serve::new().env("AUTOBUS_SMTP", url).env("SSL_CERT_FILE", certificate(trusted));
        let serve = serve.started();
        serve.deploy(&template(&[namespace("orders"), autoscale.clone()]));
        let run = serve.run(&["notify", "orders"]);
        assert!(!format!("{run:?}{}", serve.log()).contains("s3cr3t"), "{run:?}");
        run
    };
    let mails = || fs::read_dir(folder.path("mail/new")).unwrap().count();

    for (password, trusted, cause) in
        [("s3cr3t", &folder, "535"), (ESCAPED_PASSWORD, &stranger, "certificate")]
    {
        let refused = notify(password, trusted);
        assert!(refused.stdout.contains(cause), "{refused:?}");
        refused.failed(1);
    }
    assert_eq!(mails(), 0);
    notify(ESCAPED_PASSWORD, &folder).ok();
    assert_eq!(mails(), 1);
}

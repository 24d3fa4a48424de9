//! The official Service Bus SDKs, each taking the same scenarios through a namespace of its own.

use std::path::PathBuf;
use std::process::Command;

use crate::clients::{confined, tool};
use crate::harness::{Run, Serve, eventually, repository};

#[test]
#[ignore = "second tier: needs the Python SDK, from .ci/install/service-bus-sdks.sh"]
fn python() {
    let serve = namespace();
    let mut python = connected(&serve, tool("servicebus-python/bin/python"));
    Run::of(python.arg("-B").arg(source("scenarios.py"))).ok();
}

#[test]
#[ignore = "second tier: needs the JavaScript SDK, from .ci/install/service-bus-sdks.sh"]
fn javascript() {
    let serve = namespace();
    let mut node = connected(&serve, "node");
    node.env("NODE_PATH", tool("servicebus-js/node_modules"));
    Run::of(node.arg(source("scenarios.test.cjs"))).ok();
}

#[test]
#[ignore = "second tier: needs the Go SDK, from .ci/install/service-bus-go.sh"]
fn go() {
    let serve = namespace();
    let mut go = connected(&serve, "go");
    go.current_dir(source("go")).env("SSL_CERT_FILE", serve.data().join("ca.pem"));
    go.env("GOMODCACHE", tool("servicebus-go/modules")).env("GOCACHE", tool("servicebus-go/built"));
    Run::of(go.env("CGO_ENABLED", "0").args(["test", "-count=1", "-timeout=3m"])).ok();
}

#[test]
#[ignore = "second tier: needs the Java SDK, from .ci/install/service-bus-java.sh"]
fn java() {
    let serve = namespace();
    let class_path = std::env::join_paths([tool("servicebus-java/sdk/*"), "built".into()]).unwrap();
    let files = source("java").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut javac = connected(&serve, "javac");
    javac.args(["-encoding", "UTF-8", "-d", "built", "-cp"]).arg(&class_path);
    Run::of(javac.args(files.filter(|file| file.extension() == Some("java".as_ref())))).ok();

    let mut java = connected(&serve, "java");
    // The run is too short for the optimising compiler to pay.
    java.arg("-XX:TieredStopAtLevel=1");
    java.arg("-cp")
        .arg(&class_path)
        .args(["org.junit.platform.console.ConsoleLauncher", "execute"]);
    Run::of(java.args(["--scan-class-path=built", "--fail-if-no-tests", "--disable-ansi-colors"]))
        .ok();
}

fn source(name: &str) -> PathBuf {
    repository("tests/live/sdks").join(name)
}

fn namespace() -> Serve {
    let serve = Serve::start();
    serve.run(&["deploy", source("entities.json").to_str().unwrap()]).ok();
    serve
}

/// A program that is given the one connection string that users get.
fn connected(serve: &Serve, program: impl Into<PathBuf>) -> Command {
    let mut command = confined(serve, program);
    command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
    let keys = eventually("the namespace to start", || {
        Some(serve.run(&["keys", "scenarios"])).filter(|run| run.code == Some(0))
    });
    command.env("CONNECTION_STRING", keys.stdout.trim());
    command
}

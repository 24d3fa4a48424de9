//! A real Kubernetes API server, with etcd and no nodes. Its ports are fixed, so it needs a network
//! of its own.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::thread;

use autobus_server::Certificate;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::clients::tool;
use crate::harness::{Run, eventually, repository};

/// Where everything is installed. It enforces the `restricted` Pod Security Standard.
pub(super) const NAMESPACE: &str = "scaling";

pub(super) struct Cluster {
    folder: TempDir,
    servers: Vec<Child>,
}

impl Cluster {
    pub(super) fn start() -> Self {
        let mut cluster = Self { folder: TempDir::new().unwrap(), servers: Vec::new() };
        let certificate = Certificate::self_signed(cluster.folder.path(), &[]).unwrap().chain;
        fs::rename(certificate, cluster.path("tls.pem")).unwrap();
        let token = "only-for-this-test";
        fs::write(cluster.path("tokens.csv"), format!("{token},admin,1,system:masters")).unwrap();
        let server =
            json!({"server": "https://127.0.0.1:6443", "certificate-authority": "tls.pem"});
        let context = json!({"cluster": "test", "user": "admin", "namespace": NAMESPACE});
        let config = json!({
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
            "current-context": "test",
        });
        fs::write(cluster.path("kubeconfig"), config.to_string()).unwrap();

        cluster.spawn(
            "etcd",
            &[
                "--listen-client-urls=http://127.0.0.1:2379",
                "--advertise-client-urls=http://127.0.0.1:2379",
                "--listen-peer-urls=http://127.0.0.1:2380",
            ],
        );
        cluster.spawn(
            "kube-apiserver",
            &[
                "--etcd-servers=http://127.0.0.1:2379",
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                "--service-cluster-ip-range=127.1.0.0/24",
                "--tls-cert-file=tls.pem",
                "--tls-private-key-file=tls.pem",
                "--token-auth-file=tokens.csv",
                "--service-account-issuer=https://127.0.0.1:6443",
                "--service-account-key-file=tls.pem",
                "--service-account-signing-key-file=tls.pem",
            ],
        );
        eventually("the API server", || {
            (cluster.kubectl(&["get", "--raw", "/readyz"]).code == Some(0)).then_some(())
        });

        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        let metadata = json!({"name": NAMESPACE, "labels": labels});
        cluster.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        ["PodMonitor", "PrometheusRule"].iter().for_each(|kind| cluster.apply(&definition(kind)));
        cluster.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).ok();
        cluster
    }

    /// A file in its folder, where its programs run.
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(super) fn kubectl(&self, arguments: &[&str]) -> Run {
        Run::of(self.command("kubectl").args(arguments))
    }

    #[track_caller]
    pub(super) fn get(&self, kind: &str, name: &str) -> Value {
        serde_json::from_str(&self.kubectl(&["get", kind, name, "--output=json"]).ok()).unwrap()
    }

    #[track_caller]
    pub(super) fn apply(&self, object: &Value) {
        fs::write(self.path("object.json"), object.to_string()).unwrap();
        self.kubectl(&["apply", "--filename=object.json"]).ok();
    }

    /// Installs the chart as the release `autobus`, or upgrades that.
    pub(super) fn install(&self, values: &Value) -> Run {
        fs::write(self.path("values.json"), values.to_string()).unwrap();
        let mut helm = self.command("helm");
        helm.args(["upgrade", "--install", "--values=values.json", "autobus"]);
        Run::of(helm.arg(repository("packaging/chart")))
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(tool("kubernetes/bin").join(program));
        command.env_clear().current_dir(&self.folder);
        command.env("HOME", self.folder.path()).env("KUBECONFIG", self.path("kubeconfig"));
        command
    }

    fn spawn(&mut self, program: &str, arguments: &[&str]) {
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        self.servers.push(self.command(program).args(arguments).stderr(log).spawn().unwrap());
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for server in &mut self.servers {
            if thread::panicking() && matches!(server.try_wait(), Ok(Some(_))) {
                eprintln!("{}", fs::read_to_string(self.folder.path().join("log")).unwrap());
            }
            _ = server.kill();
            _ = server.wait();
        }
    }
}

/// Stands in for one of the Prometheus operator's definitions. It takes any content.
fn definition(kind: &str) -> Value {
    let (group, plural) = ("monitoring.coreos.com", format!("{}s", kind.to_lowercase()));
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [
                {"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}},
            ],
        },
    })
}

//! What a node would do with the chart's Deployment: make its volumes, start it, and probe it.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Child, Command};
use std::thread;

use reqwest::Client;
use reqwest::redirect::Policy;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::cluster::Cluster;
use super::container::{Container, Image, Mount, strings};
use crate::harness::{RUNTIME, Run, eventually};

/// A running pod. Its log is shown if the test failed.
pub(super) struct Pod {
    pub(super) container: Container,
    spec: Value,
    folder: TempDir,
    /// The parent of the container's process.
    parent: Child,
}

impl Pod {
    /// Has the cluster admit a pod of the Deployment, runs it, and waits for its startup probe.
    pub(super) fn start(cluster: &Cluster, image: &Image) -> Self {
        let mut pod = cluster.get("deployment", "autobus")["spec"]["template"].take();
        (pod["apiVersion"], pod["kind"]) = (json!("v1"), json!("Pod"));
        let folder = tempfile::Builder::new().prefix("pod").tempdir().unwrap();
        let name = folder.path().file_name().unwrap().to_str().unwrap().to_lowercase();
        pod["metadata"]["name"] = json!(name);
        cluster.apply(&pod);
        let mut pod = cluster.get("pod", &name);

        let mut container = container_of(&pod["spec"], cluster, image, folder.path());
        if pod["metadata"]["labels"]["azure.workload.identity/use"] == "true" {
            add_workload_identity(&mut container, &pod["spec"], cluster, folder.path());
        }
        let log = File::create(folder.path().join("log")).unwrap();
        let parent = container.command().stdout(log.try_clone().unwrap()).stderr(log).spawn();
        let mut pod = Self { container, spec: pod["spec"].take(), folder, parent: parent.unwrap() };
        eventually("the startup probe", || {
            assert_eq!(pod.parent.try_wait().unwrap(), None, "the container ended");
            pod.passes("startupProbe").then_some(())
        });
        pod
    }

    pub(super) fn passes(&self, probe: &str) -> bool {
        let get = &self.spec["containers"][0][probe]["httpGet"];
        matches!(self.get(text(&get["scheme"]), &get["port"], text(&get["path"])), Some((200, _)))
    }

    /// The status and the body that a named port answers with. Like a kubelet, it checks no
    /// certificate.
    pub(super) fn get(&self, scheme: &str, port: &Value, path: &str) -> Option<(u16, String)> {
        let port = &named(&self.spec["containers"][0]["ports"], port)["containerPort"];
        crate::http::install_crypto();
        let client = Client::builder().tls_danger_accept_invalid_certs(true).no_proxy();
        let client = client.redirect(Policy::none()).build().unwrap();
        RUNTIME.block_on(async {
            // Not 127.0.0.1, which a server that listens only for its own machine would answer too.
            let reply =
                client.get(format!("{scheme}://127.0.0.2:{port}{path}")).send().await.ok()?;
            Some((reply.status().as_u16(), reply.text().await.ok()?))
        })
    }

    /// Brings the files of its ConfigMaps up to date.
    pub(super) fn sync(&self, cluster: &Cluster) {
        for volume in list(&self.spec["volumes"]).filter(|volume| volume["configMap"].is_object()) {
            project(volume, cluster, &self.folder.path().join(text(&volume["name"])));
        }
    }

    /// Sends SIGTERM, and gives the exit status.
    pub(super) fn stop(mut self) -> Option<i32> {
        self.signal("TERM");
        eventually("the container to end", || self.parent.try_wait().unwrap()).code()
    }

    fn signal(&self, name: &str) {
        let children = format!("/proc/{0}/task/{0}/children", self.parent.id());
        let process = fs::read_to_string(children).unwrap();
        Run::of(Command::new("sh").args(["-c", &format!("kill -{name} {process}")]));
    }
}

impl Drop for Pod {
    fn drop(&mut self) {
        if matches!(self.parent.try_wait(), Ok(None)) {
            self.signal("KILL");
            _ = self.parent.wait();
        }
        if thread::panicking() {
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            eprintln!("--- the pod's log ---\n{log}");
        }
    }
}

fn container_of(pod: &Value, cluster: &Cluster, image: &Image, folder: &Path) -> Container {
    let (spec, mut container) = (&pod["containers"][0], image.container());
    assert_eq!(spec["securityContext"]["readOnlyRootFilesystem"], true);
    let id = |name| pod["securityContext"][name].as_u64().unwrap() as u32;
    container.owner = ["runAsUser", "runAsGroup"].map(id);
    container.arguments = strings(&spec["args"]);

    let secret = |name: &Value| {
        let lines =
            r#"{{range $key, $value := .data}}{{$key}}={{base64decode $value}}{{"\n"}}{{end}}"#;
        let lines = cluster.kubectl(&["get", "secret", text(name), "--template", lines]).ok();
        let pairs = lines.lines().map(|line| line.split_once('=').unwrap());
        pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect::<Vec<_>>()
    };
    for source in list(&spec["envFrom"]) {
        container.variables.extend(secret(&source["secretRef"]["name"]));
    }
    for variable in list(&spec["env"]) {
        let value = match &variable["valueFrom"]["secretKeyRef"] {
            Value::Null => text(&variable["value"]).to_owned(),
            from => {
                secret(&from["name"]).into_iter().find(|(key, _)| from["key"] == *key).unwrap().1
            }
        };
        container.variables.insert(text(&variable["name"]).to_owned(), value);
    }

    for mount in list(&spec["volumeMounts"]) {
        let volume = named(&pod["volumes"], &mount["name"]);
        let (source, target) = (folder.join(text(&mount["name"])), text(&mount["mountPath"]));
        if volume["configMap"].is_object() {
            project(volume, cluster, &source);
            container.mounts.push(Mount { source, target: target.to_owned(), is_read_only: true });
        } else {
            container.mount_empty(source, target);
        }
    }
    container
}

/// Writes a ConfigMap's files as a kubelet does: behind one link, which it swaps to change them.
fn project(volume: &Value, cluster: &Cluster, folder: &Path) {
    let map = cluster.get("configmap", text(&volume["configMap"]["name"]));
    let version = format!("..{}", text(&map["metadata"]["resourceVersion"]));
    if folder.join(&version).exists() {
        return;
    }
    fs::create_dir_all(folder.join(&version)).unwrap();
    for (name, content) in map["data"].as_object().unwrap() {
        fs::write(folder.join(&version).join(name), text(content)).unwrap();
        if !folder.join(name).is_symlink() {
            symlink(Path::new("..data").join(name), folder.join(name)).unwrap();
        }
    }
    symlink(version, folder.join("..next")).unwrap();
    fs::rename(folder.join("..next"), folder.join("..data")).unwrap();
}

/// What Azure's admission webhook adds to a pod that asks: a token of the cluster's, and its variables.
fn add_workload_identity(container: &mut Container, pod: &Value, cluster: &Cluster, folder: &Path) {
    let account = text(&pod["serviceAccountName"]);
    let token = ["create", "token", account, "--audience=api://AzureADTokenExchange"];
    let (source, target) = (folder.join("tokens"), "/var/run/secrets/azure/tokens");
    container.mount_empty(source.clone(), target);
    fs::write(source.join("token"), cluster.kubectl(&token).ok()).unwrap();

    let annotations = &cluster.get("serviceaccount", account)["metadata"]["annotations"];
    let annotation =
        |name| text(&annotations[format!("azure.workload.identity/{name}")]).to_owned();
    container.variables.extend([
        ("AZURE_CLIENT_ID".to_owned(), annotation("client-id")),
        ("AZURE_TENANT_ID".to_owned(), annotation("tenant-id")),
        ("AZURE_FEDERATED_TOKEN_FILE".to_owned(), format!("{target}/token")),
    ]);
}

#[track_caller]
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The items of a list that may be left out.
pub(super) fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

#[track_caller]
pub(super) fn named<'a>(items: &'a Value, name: &Value) -> &'a Value {
    list(items).find(|item| item["name"] == *name).unwrap()
}

//! The chart, installed into a real API server. The pods that it describes are run from the image.

use std::fs;

use serde_json::{Value, json};

use super::cluster::{Cluster, NAMESPACE};
use super::container::Image;
use super::kubelet::{Pod, list, named, text};
use super::network::in_own_network;
use crate::azure::stand_in::{Namespace, StandIn};
use crate::documents::{azure_rules, setting};
use crate::harness::eventually;
use crate::postgres::Postgres;

/// One test, since the image and the cluster take most of its time.
#[test]
#[ignore = "second tier: needs Helm, kube-apiserver, etcd, Buildah, umoci, PostgreSQL and root"]
fn the_chart_installs_and_its_pods_serve() {
    in_own_network(|| {
        let (cluster, image) = (Cluster::start(), Image::build());
        mistakes_are_refused(&cluster);
        the_defaults_give_one_pod_with_a_volume(&cluster, &image);
        a_production_release_scales_what_it_declares(&cluster, &image);
    });
}

fn mistakes_are_refused(cluster: &Cluster) {
    let image = json!({"repository": "autobus"});
    for (values, cause) in [
        (json!({}), "image.repository"),
        (json!({"image": image, "replicas": 2}), "needs postgresql.secret"),
        (json!({"image": image, "replicaCount": 2}), "replicaCount"),
        (json!({"image": image, "ingress": {"apiHost": "a.example.com"}}), "portalHost"),
    ] {
        let refusal = cluster.install(&values).failed(1);
        assert!(refusal.contains(cause), "{refusal}");
    }
}

fn the_defaults_give_one_pod_with_a_volume(cluster: &Cluster, image: &Image) {
    cluster.install(&json!({"image": {"repository": "autobus"}})).ok();
    let deployment = &cluster.get("deployment", "autobus")["spec"];
    assert_eq!(deployment["strategy"]["type"], "Recreate");
    let data = named(&deployment["template"]["spec"]["volumes"], &json!("data"));
    cluster.get("pvc", text(&data["persistentVolumeClaim"]["claimName"]));
    let release = &cluster.get("service", "autobus")["metadata"]["labels"];
    assert_eq!(release["app.kubernetes.io/version"], env!("CARGO_PKG_VERSION"));

    let pod = Pod::start(cluster, image);
    assert!(pod.passes("livenessProbe") && pod.passes("readinessProbe"));
    let link = eventually("a link", || {
        let portal = pod.container.run(&["portal"]);
        (portal.code == Some(0)).then_some(portal.stdout)
    });
    // That is where `kubectl port-forward` puts it.
    assert!(link.contains("https://127.0.0.1:7080/"), "{link}");
    let backup = pod.container.exec(&["backup", "-"]).output().unwrap();
    assert!(backup.stdout.starts_with(b"SQLite format 3"));
    assert_eq!(pod.stop(), Some(0));
}

fn a_production_release_scales_what_it_declares(cluster: &Cluster, image: &Image) {
    let (azure, postgres) = (StandIn::start(), Postgres::start());
    let add_busy = |name| {
        azure.add(Namespace { cpu: |_| Some(90.0), ..Namespace::new(1, name).handed_over() })
    };
    let [orders, billing] = ["orders", "billing"].map(add_busy);
    let database = postgres.listen_with_tls(&azure.certificate);
    let database =
        format!("--from-literal=url={database}?sslmode=verify-full&sslrootcert=/etc/trust/ca.pem");
    cluster.kubectl(&["create", "secret", "generic", "database", &database]).ok();
    let authority = format!("--from-literal=AZURE_AUTHORITY_HOST={}", azure.origin);
    cluster.kubectl(&["create", "secret", "generic", "variables", &authority]).ok();
    let trust = format!("--from-file=ca.pem={}", azure.certificate.display());
    cluster.kubectl(&["create", "configmap", "trust", &trust]).ok();

    let options = format!("azure-endpoint = '{}'\n", azure.origin);
    let declare = |id: &str| format!("\n[[namespace]]\nid = '{id}'\nmode = 'apply'\n");
    let config = format!("{options}{}setting = 'orders.json'\n", declare(&orders));
    let at_least_four = setting("autoscale", &orders, [4, 16], &azure_rules(&orders));
    let mut values = json!({
        "image": {"repository": "autobus"},
        "config": config,
        "files": {"orders.json": format!("{at_least_four:#}")},
        "secret": "variables",
        "workloadIdentity": {"clientId": "the-client", "tenantId": "the-tenant"},
        "replicas": 2,
        "postgresql": {"secret": "database"},
        "ingress": {"portalHost": "autobus.example.com", "apiHost": "api.example.com"},
        "monitoring": {"enabled": true, "labels": {"release": "prometheus"}},
        "env": [{"name": "SSL_CERT_FILE", "value": "/etc/trust/ca.pem"}],
        "volumes": [{"name": "trust", "configMap": {"name": "trust"}}],
        "volumeMounts": [{"name": "trust", "mountPath": "/etc/trust"}],
        "nodeSelector": {"kubernetes.io/os": "linux"},
    });
    cluster.install(&values).ok();
    cluster.get("poddisruptionbudget", "autobus");
    let pod = Pod::start(cluster, image);
    let first_write = |id| eventually("a write", || azure.writes(id).into_iter().next());
    assert_eq!(first_write(&orders)["sku"]["capacity"], 4);
    let sign_in = azure.world().sign_ins[0].clone();
    assert!(sign_in.contains("client_assertion=ey") && sign_in.contains("the-client"), "{sign_in}");
    assert!(pod.container.run(&["status"]).ok().contains("orders"));
    the_ingress_reaches(cluster, &pod);
    prometheus_reaches(cluster, &pod);

    // A new table reaches the running pod, and a new option replaces it.
    let template = || cluster.get("deployment", "autobus")["spec"]["template"].take();
    let before = template();
    values["config"] = json!(format!("{config}{}", declare(&billing)));
    cluster.install(&values).ok();
    assert_eq!(template(), before);
    pod.sync(cluster);
    first_write(&billing);
    values["config"] = json!(format!("policy = 'predictive'\n{config}"));
    cluster.install(&values).ok();
    assert_ne!(template(), before);

    // In trouble, it is neither restarted nor taken out of the Service.
    drop(postgres);
    assert_eq!(pod.get("http", &json!("api"), "/readyz").unwrap().0, 503);
    assert!(pod.passes("livenessProbe") && pod.passes("readinessProbe"));
}

/// Follows each host to the Service, and that to the pod.
fn the_ingress_reaches(cluster: &Cluster, pod: &Pod) {
    let ingress = cluster.get("ingress", "autobus");
    for (host, path, words) in
        [("autobus.example.com", "/", "<html"), ("api.example.com", "/healthz", r#""ok""#)]
    {
        assert!(list(&ingress["spec"]["tls"][0]["hosts"]).any(|secured| secured == host));
        let rule = list(&ingress["spec"]["rules"]).find(|rule| rule["host"] == host).unwrap();
        let backend = &rule["http"]["paths"][0]["backend"]["service"];
        let service = &cluster.get("service", text(&backend["name"]))["spec"];
        assert_selects_pods(cluster, &service["selector"]);
        let port = named(&service["ports"], &backend["port"]["name"]);
        let (_, body) = pod.get(text(&port["appProtocol"]), &port["targetPort"], path).unwrap();
        assert!(body.contains(words), "{host}: {body}");
    }
}

/// Scrapes as the PodMonitor says, and checks that every alert reads the job that it names.
fn prometheus_reaches(cluster: &Cluster, pod: &Pod) {
    let monitor = cluster.get("podmonitor", "autobus");
    assert_eq!(monitor["metadata"]["labels"]["release"], "prometheus");
    assert_selects_pods(cluster, &monitor["spec"]["selector"]["matchLabels"]);
    let endpoint = &monitor["spec"]["podMetricsEndpoints"][0];
    let (_, metrics) = pod.get("http", &endpoint["port"], text(&endpoint["path"])).unwrap();
    assert!(metrics.contains("\nautobus_leader 1\n"), "{metrics}");

    assert_eq!(pod.get("http", &endpoint["port"], "/autobus/v1/namespaces").unwrap().0, 404);

    let job = &endpoint["relabelings"][0]["replacement"];
    assert_eq!(*job, format!("{NAMESPACE}/autobus"));
    let rules = &cluster.get("prometheusrule", "autobus")["spec"]["groups"][0]["rules"];
    let file = fs::read_to_string(super::alerts::file()).unwrap();
    assert_eq!(list(rules).count(), file.matches("- alert:").count());
    for expression in list(rules).map(|rule| text(&rule["expr"])) {
        let selectors = expression.matches(&format!("job={job}")).count();
        assert_eq!(selectors, expression.matches("autobus_").count().max(1), "{expression}");
    }
}

#[track_caller]
fn assert_selects_pods(cluster: &Cluster, selector: &Value) {
    assert_eq!(*selector, cluster.get("deployment", "autobus")["spec"]["selector"]["matchLabels"]);
}

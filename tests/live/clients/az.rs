//! The Azure CLI, and Bicep through it.

use std::process::Command;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use super::{confined, tool, variables};
use crate::documents::{namespace, orders, template};
use crate::harness::{Run, Serve, eventually, repository};

/// A server, and an `az` that is signed in to it by the lines of `autobus env az`.
struct Az {
    serve: Serve,
    variables: Vec<(String, String)>,
}

impl Az {
    fn start() -> Self {
        let serve = Serve::start();
        // Without this file `az` looks online for updates, whatever its settings say.
        let folder = serve.data().join("az-owner");
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(
            folder.join("versionCheck.json"),
            r#"{"versions":{"core":{"local":"2.91.0"}}}"#,
        )
        .unwrap();
        let az = Self { variables: variables(&serve, "az"), serve };
        az.sign_in();
        az
    }

    fn sign_in(&self) {
        let lines = self.serve.run(&["env", "az"]).ok();
        Run::of(self.command("sh").env("LINES_OF_ENV", lines).args(["-ec", "eval $LINES_OF_ENV"]))
            .ok();
    }

    fn command(&self, program: &str) -> Command {
        let mut command = confined(&self.serve, program);
        command.env("CONDA_PREFIX", tool("iac")).env("DOTNET_ROOT", tool("iac/lib/dotnet")).envs([
            ("AZURE_CORE_COLLECT_TELEMETRY", "no"),
            ("AZURE_CORE_SURVEY_MESSAGE", "no"),
            ("AZURE_CORE_ERROR_RECOMMENDATION", "off"),
            ("AZURE_EXTENSION_USE_DYNAMIC_INSTALL", "no"),
            ("AZURE_BICEP_CHECK_VERSION", "false"),
            ("AZURE_BICEP_USE_BINARY_FROM_PATH", "true"),
            ("DOTNET_CLI_TELEMETRY_OPTOUT", "1"),
            ("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1"),
        ]);
        command
    }

    /// Runs `az` with the rest of a line as a user would type it.
    fn run(&self, line: &str) -> Run {
        Run::of(
            self.command("sh")
                .envs(self.variables.iter().cloned())
                .args(["-c", &format!("az {line}")]),
        )
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(line).ok()).unwrap()
    }

    fn copy(&self, from: &str, to: &str) {
        std::fs::copy(repository(from), self.serve.path(to)).unwrap();
    }
}

#[test]
#[ignore = "second tier: needs az, Bicep and ../shared"]
fn templates_and_bicep_files_deploy() {
    let az = Az::start();
    az.copy("../shared/corpus/arm-servicebus-autoscale-docs.json", "guide.json");
    az.copy("examples/bicep/main.bicep", "main.bicep");
    az.json("group create -n shop -l eastus");
    let guide = "-g shop -f guide.json -p serviceBusNamespaceName=orders serviceBusQueueName=new autoScaleSettingName=auto";

    az.json(&format!("deployment group validate {guide}"));
    assert!(az.run(&format!("deployment group what-if {guide}")).ok().contains("3 to create"));
    assert_eq!(az.json("resource list -g shop"), json!([]));
    assert_eq!(
        az.json(&format!("deployment group create {guide} --query properties.provisioningState")),
        "Succeeded"
    );
    assert!(az.run(&format!("deployment group what-if {guide}")).ok().contains("3 no change"));
    let show = "resource show -g shop -n orders --resource-type Microsoft.ServiceBus/namespaces";
    assert_eq!(az.json(show)["sku"]["name"], "Premium");

    let deployed = az.json("deployment group create -g shop -f main.bicep");
    assert_eq!(deployed["properties"]["outputs"]["units"]["value"], 1);
    assert_eq!(az.json("deployment group list -g shop --query [].name"), json!(["guide", "main"]));
    assert_eq!(
        az.json("deployment operation group list -g shop -n main").as_array().unwrap().len(),
        4
    );

    az.serve.write("bad.json", format!("{:#}", template(&[namespace("a_b")])));
    for verb in ["create", "what-if"] {
        let error = az.run(&format!("deployment group {verb} -g shop -f bad.json")).failed(1);
        assert!(error.contains("line 8, column 15") && !error.contains("Traceback"), "{error}");
    }
    az.run("group delete -n shop --yes").ok();
    assert_eq!(az.json("group exists -n shop"), false);
}

#[test]
#[ignore = "second tier: needs az"]
fn topics_subscriptions_and_rules_are_managed() {
    let az = Az::start();
    az.serve.deploy(&orders([1, 1]));
    let of_orders = "-g default --namespace-name orders";
    let (topic, of_news) = ("servicebus topic", format!("{of_orders} --topic-name news"));
    az.json(&format!("{topic} create {of_orders} -n news"));
    az.json(&format!("{topic} subscription create {of_news} -n red"));
    let changed =
        az.json(&format!("{topic} subscription update {of_news} -n red --forward-to new"));
    assert_eq!(changed["forwardTo"], "new");
    let (rule, of_red) =
        (format!("{topic} subscription rule"), format!("{of_news} --subscription-name red"));
    az.json(&format!("{rule} create {of_red} -n color --filter-sql-expression \"color = 'red'\""));
    az.json(&format!(
        "{rule} create {of_red} -n label --filter-type CorrelationFilter --label red"
    ));
    assert_eq!(
        az.json(&format!("{rule} list {of_red} --query [].name")),
        json!(["color", "label"])
    );
    assert_eq!(az.json(&format!("{topic} show {of_orders} -n news"))["subscriptionCount"], 1);
}

#[test]
#[ignore = "second tier: needs az"]
fn namespaces_and_queues_are_managed() {
    let az = Az::start();
    az.json("group create -n shop -l eastus");
    assert_eq!(
        az.json("servicebus namespace create -g shop -n orders --sku Premium --query sku.capacity"),
        1
    );
    az.json("servicebus namespace update -g shop -n orders --capacity 4");
    az.serve.await_units("orders", 4);
    assert_eq!(az.json("servicebus namespace show -g shop -n orders --query sku.capacity"), 4);
    assert_eq!(az.json("servicebus namespace list --query [].name"), json!(["orders"]));
    let keys = az.json("servicebus namespace authorization-rule keys list -g shop --namespace-name orders -n RootManageSharedAccessKey");
    assert_eq!(keys["primaryConnectionString"], az.serve.run(&["keys", "orders"]).ok().trim());

    let of_orders = "-g shop --namespace-name orders";
    az.json(&format!("servicebus queue create {of_orders} -n new --lock-duration PT30S"));
    assert_eq!(
        az.json(&format!("servicebus queue show {of_orders} -n new --query lockDuration")),
        "PT30S"
    );
    az.run(&format!("servicebus queue delete {of_orders} -n new")).ok();
    assert_eq!(az.json(&format!("servicebus queue list {of_orders}")), json!([]));

    // Signing in again is all that it takes after a rotation.
    az.serve.run(&["identity", "--rotate"]).ok();
    az.sign_in();
    az.run("servicebus namespace delete -g shop -n orders").ok();
    assert_eq!(az.serve.json(&["status"])["namespaces"], json!([]));
}

#[test]
#[ignore = "second tier: needs az"]
fn the_login_of_az_is_all_that_autobus_needs() {
    let az = Az::start();
    az.serve.deploy(&orders([1, 2]));
    let (cloud, id) = (az.serve.connection(), az.serve.api().namespace("orders"));
    let mut fetch = az.command(env!("CARGO_BIN_EXE_autobus"));
    fetch.envs(az.variables.iter().cloned()).env("SSL_CERT_FILE", &cloud.ca_file);
    fetch.args(["azure", "fetch", &id, "--out", "past", "--days", "1", "--azure-lag", "0s"]);
    fetch.args(["--azure-endpoint", &cloud.api_url]);
    // Until its first minute has ended, the namespace has no metrics to fetch.
    let run = Run::of(&mut fetch);
    assert!(run.code == Some(0) || run.stderr.contains("no CPU metrics of `orders`"), "{run:?}");

    az.run("logout").ok();
    assert!(Run::of(&mut fetch).failed(1).contains("az login"));
}

#[test]
#[ignore = "second tier: needs az"]
fn a_setting_made_with_az_drives_the_namespace() {
    let az = Az::start();
    az.serve.deploy(&template(&[namespace("orders")]));
    let id = az.serve.api().namespace("orders");
    let of_auto = "-g default --autoscale-name auto";

    az.json(&format!("monitor autoscale create -g default -n auto --resource {id} --min-count 2 --max-count 4 --count 2"));
    az.serve.await_units("orders", 2);
    az.json(&format!("monitor autoscale rule create {of_auto} --condition 'NamespaceMemoryUsage > 0 avg 5m' --scale out 2"));
    az.serve.await_units("orders", 4);
    az.json(&format!("monitor autoscale profile create {of_auto} -n weekend --count 4 --timezone 'Eastern Standard Time' --recurrence week sat sun --start 06:00 --end 18:00"));
    let today = TimeZone::UTC.to_datetime(Timestamp::now()).date();
    let (start, end) = (today - 1.day(), today + 3.days());
    az.json(&format!("monitor autoscale profile create {of_auto} -n sale --count 16 --timezone 'Tokyo Standard Time' --start {start} --end {end}"));
    az.serve.await_units("orders", 16);
    assert_eq!(az.serve.status("orders")["profile"], "sale");
    assert_eq!(az.serve.changes("orders"), [(1, 2), (2, 4), (4, 16)]);

    let log = az.json("monitor activity-log list -g default --query [].operationName.value");
    assert!(
        log.to_string().contains("Microsoft.Insights/AutoscaleSettings/Scaleup/Action"),
        "{log}"
    );
    let definitions =
        az.json(&format!("monitor metrics list-definitions --resource {id} --query [].name.value"));
    assert!(definitions.as_array().unwrap().contains(&json!("NamespaceCpuUsage")));
    let memory = format!(
        "monitor metrics list --resource {id} --metrics NamespaceMemoryUsage --aggregation Average"
    );
    eventually("a measurement", || {
        az.json(&format!("{memory} --query 'max(value[0].timeseries[0].data[].average)'")).as_f64()
    });

    az.json("monitor autoscale update -g default -n auto --enabled false");
    assert_eq!(az.json("monitor autoscale list -g default --query [].enabled"), json!([false]));
    az.run("monitor autoscale delete -g default -n auto").ok();
    az.run("monitor autoscale show -g default -n auto").failed(3);
}

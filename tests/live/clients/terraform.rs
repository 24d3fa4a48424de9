//! OpenTofu with the azurerm provider.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{confined, tool, variables};
use crate::harness::{Run, Serve, repository};

/// Initialises the module in the server's folder, and gives a way to run OpenTofu there.
fn tofu(serve: &Serve) -> impl Fn(&[&str]) -> String {
    let variables = variables(serve, "terraform");
    let tofu = move |arguments: &[&str]| {
        let mut command = confined(serve, tool("iac/bin/tofu"));
        command.envs(variables.iter().cloned()).env("CHECKPOINT_DISABLE", "1");
        Run::of(command.arg(arguments[0]).arg("-no-color").args(&arguments[1..])).ok()
    };
    tofu(&["init", "-plugin-dir", tool("iac/plugins").to_str().unwrap()]);
    tofu
}

#[test]
#[ignore = "second tier: needs OpenTofu"]
fn the_example_applies_plans_nothing_more_and_is_destroyed() {
    let serve = Serve::start();
    std::fs::copy(repository("examples/terraform/main.tf"), serve.path("main.tf")).unwrap();
    let tofu = tofu(&serve);
    tofu(&["apply", "-auto-approve"]);
    assert_eq!(
        tofu(&["output", "-raw", "connection_string"]),
        serve.run(&["keys", "orders-terraform"]).ok().trim()
    );
    assert_eq!(serve.status("orders-terraform")["profile"], "default");
    assert!(!serve.path("terraform.tfstate").exists(), "the default workspace's state was written");

    assert!(tofu(&["plan", "-detailed-exitcode"]).contains("No changes."));
    tofu(&["destroy", "-auto-approve"]);
    let api = serve.api();
    assert_eq!(api.get(&format!("{}/resourceGroups", api.subscription))["value"], json!([]));
}

/// What `check` finds, as the numbers of settings, profiles and rules, and each finding's code and severity.
fn verdict(serve: &Serve, arguments: &[&str]) -> Value {
    let mut command = confined(serve, env!("CARGO_BIN_EXE_autobus"));
    let run = Run::of(command.args(["check", "--format=json"]).args(arguments));
    let file = &serde_json::from_str::<Value>(&run.stdout).unwrap()["files"][0];
    let finding = |it: &Value| {
        format!("{} {}", it["code"].as_str().unwrap(), it["severity"].as_str().unwrap())
    };
    let findings = BTreeSet::from_iter(file["findings"].as_array().unwrap().iter().map(finding));
    json!([file["settings"], file["profiles"], file["rules"], findings])
}

#[test]
#[ignore = "second tier: needs OpenTofu"]
fn a_module_its_plan_and_its_state_read_alike_and_it_applies() {
    let serve = Serve::start();
    for name in ["main.tf", "variables.tf", "prod.tfvars"] {
        let case = repository("tests/offline/fixtures/terraform/service-bus");
        std::fs::copy(case.join(name), serve.path(name)).unwrap();
    }
    let example = std::fs::read_to_string(repository("examples/terraform/main.tf")).unwrap();
    let providers = &example[..example.find("resource \"azurerm_servicebus_namespace\"").unwrap()];
    std::fs::write(serve.path("providers.tf"), providers).unwrap();
    std::fs::write(serve.path("terraform.tfvars"), "resource_group_name = \"shop\"").unwrap();
    let tofu = tofu(&serve);
    let show = |what: &[&str], file: &str| {
        std::fs::write(serve.path(file), tofu(&[&["show", "-json"], what].concat())).unwrap();
    };

    tofu(&["plan", "-var-file=prod.tfvars", "-out=plan"]);
    show(&["plan"], "prod.json");
    let findings = [
        "capacity-in-template warning",
        "flapping-thresholds warning",
        "invalid-messaging-units error",
    ];
    assert_eq!(verdict(&serve, &["prod.json"]), json!([1, 1, 2, findings]));
    assert_eq!(
        verdict(&serve, &["main.tf", "--parameters=prod.tfvars"]),
        json!([1, 1, 2, findings])
    );

    tofu(&["apply", "-auto-approve", "-target=azurerm_resource_group.shop"]);
    tofu(&["plan", "-out=plan"]);
    show(&["plan"], "plan.json");
    tofu(&["apply", "plan"]);
    assert_eq!(serve.status("shop-test-bus")["profile"], "usual");
    assert!(tofu(&["plan", "-detailed-exitcode"]).contains("No changes."));
    show(&[], "state.json");
    for file in ["main.tf", "plan.json", "state.json"] {
        assert_eq!(verdict(&serve, &[file]), json!([1, 1, 2, [findings[0]]]), "{file}");
    }
    let shown =
        Run::of(confined(&serve, env!("CARGO_BIN_EXE_autobus")).args(["check", "state.json"]));
    assert!(
        shown.stdout.contains("\"capacity\":1") && !shown.stdout.contains("Endpoint="),
        "{}",
        shown.stdout
    );
}

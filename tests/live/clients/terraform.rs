//! OpenTofu with the azurerm provider.

use serde_json::json;

use super::{confined, tool, variables};
use crate::harness::{Run, Serve, repository};

#[test]
#[ignore = "second tier: needs OpenTofu"]
fn the_example_applies_plans_nothing_more_and_is_destroyed() {
    let serve = Serve::start();
    std::fs::copy(repository("examples/terraform/main.tf"), serve.path("main.tf")).unwrap();
    let variables = variables(&serve, "terraform");
    let tofu = |arguments: &[&str]| {
        let mut command = confined(&serve, tool("iac/bin/tofu"));
        command.envs(variables.iter().cloned()).env("CHECKPOINT_DISABLE", "1");
        Run::of(command.arg(arguments[0]).arg("-no-color").args(&arguments[1..])).ok()
    };

    tofu(&["init", "-plugin-dir", tool("iac/plugins").to_str().unwrap()]);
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

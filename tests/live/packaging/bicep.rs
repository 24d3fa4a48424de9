//! The Bicep files, compiled against Azure's types. Nothing here deploys them.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use super::kubelet::{list, text};
use crate::clients::{confined, tool};
use crate::harness::{Run, Serve, repository};

/// Every resource of a template and of its modules.
fn resources(template: &Value) -> Vec<&Value> {
    let own: Vec<_> = match &template["resources"] {
        Value::Object(by_name) => by_name.values().collect(),
        in_order => list(in_order).collect(),
    };
    let nested = own.iter().flat_map(|resource| resources(&resource["properties"]["template"]));
    nested.chain(own.iter().copied()).collect()
}

#[test]
#[ignore = "second tier: needs Bicep"]
fn the_container_app_compiles_and_has_the_rights_that_the_manual_lists() {
    let folder = Serve::new();
    let mut bicep = confined(&folder, tool("iac/bin/bicep"));
    bicep.env("CONDA_PREFIX", tool("iac")).env("DOTNET_ROOT", tool("iac/lib/dotnet"));
    bicep.env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1").args(["build", "--stdout"]);
    let built = Run::of(bicep.arg(repository("packaging/bicep/container-app.bicep")));
    assert_eq!(built.stderr, "", "an unknown property is only a warning");
    let template: Value = serde_json::from_str(&built.ok()).unwrap();
    let resources = resources(&template);
    let of_type = |name| resources.iter().filter(move |resource| resource["type"] == name);

    let roles = of_type("Microsoft.Authorization/roleDefinitions");
    let actions = roles.flat_map(|role| list(&role["properties"]["permissions"][0]["actions"]));
    let actions: BTreeSet<_> = actions.map(text).collect();
    let manual = fs::read_to_string(repository("docs/production.md")).unwrap();
    let rows = manual.lines().filter(|line| line.starts_with("| `Microsoft."));
    let listed = rows.map(|row| row.split('`').nth(1).unwrap());
    // The manual gives topics in the row of queues.
    let listed = listed.chain(["Microsoft.ServiceBus/namespaces/topics/read"]);
    assert_eq!(actions, listed.collect());

    // Its command is not run, since it would ask for a managed identity.
    let app = of_type("Microsoft.App/containerApps").next().unwrap();
    let help = folder.run(&["serve", "--help"]).ok();
    for argument in list(&app["properties"]["template"]["containers"][0]["args"]).skip(1) {
        let option = text(argument).trim_start_matches("[format('").split('=').next().unwrap();
        assert!(help.split_whitespace().any(|word| word == option), "{option}");
    }
}

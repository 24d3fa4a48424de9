//! Deployments: whole or not at all, and the same when repeated.

use serde_json::{Value, json};

use crate::documents::{id_of, namespace, orders, queue, quick_rules, setting, template};
use crate::harness::{DEAD_END, Serve};

const PRODUCTION: &str =
    "/subscriptions/real/resourceGroups/shop/providers/Microsoft.ServiceBus/namespaces/live";

fn change_types(report: &Value) -> Vec<&str> {
    report["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|change| change["changeType"].as_str().unwrap())
        .collect()
}

fn line_of(text: &str, needle: &str) -> usize {
    text.lines().position(|line| line.contains(needle)).unwrap() + 1
}

#[test]
fn deploying_again_changes_nothing_and_keeps_the_units() {
    let serve = Serve::start();
    assert_eq!(change_types(&serve.deploy(&orders([4, 8]))), ["Create"; 3]);
    serve.await_units("orders", 4);
    let keys = serve.run(&["keys", "orders"]).ok();

    assert_eq!(change_types(&serve.deploy(&orders([4, 8]))), ["NoChange"; 3]);
    assert_eq!(serve.changes("orders"), [(1, 4)]);
    assert_eq!(serve.run(&["keys", "orders"]).ok(), keys);
}

#[test]
fn a_bad_template_is_pointed_at_and_leaves_everything_as_it_was() {
    let serve = Serve::start();
    serve.deploy(&orders([1, 1]));
    let api = serve.api();
    let everything = || {
        ["resources", "resourceGroups"].map(|all| api.get(&format!("{}/{all}", api.subscription)))
    };
    let before = everything();

    let mut good = orders([1, 1]);
    good["resources"][0]["tags"] = json!({"changed": "yes"});
    good["resources"][1]["properties"] = json!({"lockDuration": "PT1M"});
    let good = format!("{good:#}");
    for (right, wrong, code, cause) in [
        ("\"PT1M\"", "\"PT6M\"", 1, "`properties.lockDuration` must be at most 5 minutes"),
        ("\"PT1M\"", "\"[variables('lock')]\"", 1, "`lock`"),
        ("\"PT1M\"", "PT1M", 2, "expected"),
        ("\"Premium\"", "\"Standard\"", 1, "the Standard tier has no messaging units"),
        ("NamespaceCpuUsage", "Percentage CPU", 1, "no metric `Percentage CPU`"),
        ("namespaces/queues", "namespaces/hubs", 1, "Microsoft.ServiceBus/namespaces/hubs"),
    ] {
        let bad = good.replacen(right, wrong, 1);
        serve.write("bad.json", &bad);
        let error = serve.run(&["deploy", "bad.json"]).failed(code);
        assert!(error.contains(&format!("bad.json:{}:", line_of(&bad, wrong))), "{error}");
        assert!(error.contains(cause), "{error}");
        serve.run(&["deploy", "bad.json", "--resource-group", "new"]).failed(code);
    }
    assert_eq!(everything(), before);
}

#[test]
fn a_loop_cannot_start_hundreds_of_namespaces() {
    let serve = Serve::start();
    let mut many = namespace("[concat('orders', copyIndex())]");
    many["copy"] = json!({"name": "many", "count": 101});
    serve.write("many.json", template(&[many]));
    assert!(serve.run(&["deploy", "many.json"]).failed(1).contains("100 local namespaces"));
    assert_eq!(serve.json(&["status"])["namespaces"], json!([]));
}

#[test]
fn what_if_shows_the_difference_and_makes_none() {
    let serve = Serve::start();
    serve.deploy(&orders([1, 1]));
    let mut changed = orders([1, 2]);
    changed["resources"].as_array_mut().unwrap().push(queue("orders", "old"));
    serve.write("changed.json", changed);
    let what_if = || serve.run(&["deploy", "changed.json", "--what-if"]).ok();
    let expected = "\
unchanged  namespace orders
unchanged  queue orders/new
to create  queue orders/old
to change  autoscale setting autoscale
             properties.profiles[0].capacity.maximum: \"1\" -> \"2\"
";
    assert_eq!([what_if(), what_if()], [expected; 2]);
}

#[test]
fn what_is_not_hosted_can_be_left_out() {
    let serve = Serve::start();
    let plan = json!({"type": "Microsoft.Web/serverfarms", "name": "plan", "sku": "[reference('elsewhere')]"});
    let web = setting("web", "[resourceId('Microsoft.Web/serverfarms', 'plan')]", [1, 3], &[]);
    serve.write("shop.json", template(&[plan, web, namespace("orders")]));
    let report = serve.run(&["deploy", "shop.json", "--skip-unsupported"]).ok();
    let expected = "\
created    namespace orders
skipped    Microsoft.Web/serverfarms plan
skipped    autoscale setting web
";
    assert_eq!(report, expected);
}

#[test]
fn a_setting_from_production_is_rehearsed_on_a_local_namespace() {
    let serve = Serve::start();
    serve.deploy(&orders([1, 1]));
    serve.write("live.json", setting("live", PRODUCTION, [2, 4], &quick_rules(PRODUCTION)));
    assert!(
        serve.run(&["deploy", "live.json", "--namespace", "ordrs"]).failed(1).contains("`ordrs`")
    );
    serve.run(&["deploy", "live.json", "--namespace", "orders"]).ok();

    serve.await_units("orders", 2);
    let api = serve.api();
    assert!(!api.get(&api.setting("autoscale")).to_string().contains(PRODUCTION));
    assert_eq!(serve.json(&["status"])["namespaces"].as_array().unwrap().len(), 1);
}

#[test]
fn a_setting_for_another_subscription_is_only_watched_and_says_so() {
    let serve = Serve::start();
    let report = serve.deploy(&setting("live", PRODUCTION, [2, 4], &[]));
    assert!(report["notes"].to_string().contains("`live` is on Azure, and is only watched"));
    assert_eq!(serve.status("live")["mode"], "watching");
    assert!(serve.run(&["keys", "live"]).failed(1).contains("on Azure"));
}

#[test]
fn outputs_can_hold_a_working_connection_string() {
    let serve = Serve::start();
    let rule = "resourceId('Microsoft.ServiceBus/namespaces/authorizationRules', 'orders', 'RootManageSharedAccessKey')";
    let mut template = template(&[namespace("orders")]);
    template["outputs"] = json!({"key": {"type": "string", "value": format!("[listKeys({rule}, '2024-01-01').primaryConnectionString]")}});
    let outputs = serve.deploy(&template)["outputs"].take();
    assert_eq!(outputs["key"]["value"], serve.run(&["keys", "orders"]).ok().trim());
}

#[test]
fn a_secure_parameter_is_neither_shown_nor_stored() {
    const SECRET: &str = "hunter2-hunter2";
    let serve = Serve::new().args(&["--log-level", "debug"]).started();
    let mut template =
        template(&[namespace("orders"), setting("autoscale", &id_of("orders"), [1, 1], &[])]);
    template["parameters"] = json!({"token": {"type": "securestring"}});
    template["outputs"] = json!({"echo": {"type": "string", "value": "[parameters('token')]"}});
    let deploy = |template: &Value, more: &[&str]| {
        serve.write("secure.json", template);
        let run = serve.run(
            &[&["deploy", "secure.json", "--format=json", "-p", &format!("token={SECRET}")], more]
                .concat(),
        );
        assert!(!format!("{run:?}").contains(SECRET), "{run:?}");
        run
    };
    deploy(&template, &[]).ok();
    template["resources"][1]["tags"] = json!({"token": "[concat('is ', parameters('token'))]"});
    assert!(deploy(&template, &["--what-if"]).ok().contains("is ***"));
    template["resources"][0]["sku"]["name"] = json!("[parameters('token')]");
    deploy(&template, &[]).failed(1);

    assert!(!serve.log().contains(SECRET));
    for file in std::fs::read_dir(serve.data()).unwrap() {
        let content = std::fs::read(file.unwrap().path()).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&content).contains(SECRET));
    }
}

#[test]
fn nor_is_a_webhook_shown_when_its_token_is_replaced() {
    let serve = Serve::start();
    let mut template = orders([1, 1]);
    template["parameters"] = json!({"token": {"type": "securestring"}});
    let uri = format!("[concat('http://{}/?code=', uriComponent(parameters('token')))]", *DEAD_END);
    let notification = json!({"operation": "Scale", "webhooks": [{"serviceUri": uri}]});
    template["resources"][2]["properties"]["notifications"] = json!([notification]);
    serve.write("hooked.json", &template);
    for token in ["token=old/hush", "token=new/hush"] {
        let shown = serve.json(&["deploy", "hooked.json", "-p", token]).to_string();
        assert!(shown.contains("webhooks") && !shown.contains("hush"), "{shown}");
    }
}

#[test]
fn a_recipient_that_could_never_be_reached_is_refused() {
    let serve = Serve::start();
    for (mut notification, path) in [
        (json!({"email": {"customEmails": ["a@example.com b@example.com"]}}), "customEmails[0]"),
        (json!({"webhooks": [{"serviceUri": "example.com/hook"}]}), "webhooks[0].serviceUri"),
    ] {
        notification["operation"] = json!("Scale");
        let mut template = orders([1, 1]);
        template["resources"][2]["properties"]["notifications"] = json!([notification]);
        serve.write("wrong.json", template);
        let error = serve.run(&["deploy", "wrong.json"]).failed(1);
        assert!(error.contains(path), "{error}");
    }
}

#[test]
fn complete_mode_and_links_are_refused() {
    let serve = Serve::start();
    serve.deploy(&orders([1, 1]));
    let api = serve.api();
    let path = format!("{}/providers/Microsoft.Resources/deployments/d", api.group("default"));
    for properties in [
        json!({"mode": "Complete", "template": template(&[])}),
        json!({"templateLink": {"id": "spec"}}),
    ] {
        assert_eq!(
            api.send("PUT", &path, &json!({"properties": properties})).error(),
            (400, "InvalidDeployment")
        );
    }
    api.get(&api.namespace("orders"));
}

#[test]
fn the_setting_of_a_terraform_module_is_rehearsed_on_a_local_namespace() {
    let serve = Serve::start();
    serve.write("orders.json", template(&[namespace("orders")]));
    serve.run(&["deploy", "orders.json"]).ok();
    let module = crate::harness::repository("tests/offline/fixtures/terraform/service-bus");
    let deploy = ["deploy", module.to_str().unwrap(), "-p", "project=toys"];
    assert!(serve.run(&deploy).failed(2).contains("autobus env terraform"));
    let created = serve.run(&[&deploy[..], &["--namespace", "orders"]].concat()).ok();
    assert!(created.contains("autoscale setting toys-test-bus-scale"), "{created}");
    let api = serve.api();
    let settings =
        api.get(&format!("{}/providers/Microsoft.Insights/autoscaleSettings", api.subscription));
    let rule = &settings["value"][0]["properties"]["profiles"][0]["rules"][0];
    assert_eq!(rule["metricTrigger"]["metricResourceUri"], api.namespace("orders"));
}

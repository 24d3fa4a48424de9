//! Through templates and Resource Manager's routes.

use serde_json::{Value, json};

use super::sender::send;
use crate::documents::{namespace, template};
use crate::harness::{Serve, eventually, repository};

/// An entity of `orders`, with a type such as `topics/subscriptions`.
fn entity(kind: &str, name: &str, properties: Value) -> Value {
    json!({
        "type": format!("Microsoft.ServiceBus/namespaces/{kind}"),
        "apiVersion": "2024-01-01",
        "name": format!("orders/{name}"),
        "properties": properties,
    })
}

fn sql(expression: &str) -> Value {
    json!({"sqlFilter": {"sqlExpression": expression}})
}

fn names(list: Value) -> Vec<Value> {
    list["value"].as_array().unwrap().iter().map(|each| each["name"].clone()).collect()
}

#[test]
fn a_template_makes_a_topology_in_any_order_and_messages_follow_it() {
    let serve = Serve::start();
    let topology = template(&[
        entity("topics/subscriptions/rules", "news/none/never", sql("1 = 2")),
        entity("queues", "in", json!({"forwardTo": "news"})),
        entity("topics/subscriptions", "news/all", json!({})),
        entity("topics/subscriptions", "news/none", json!({})),
        entity("topics/authorizationRules", "news/send", json!({"rights": ["Send"]})),
        entity("topics", "news", json!({})),
        namespace("orders"),
    ]);
    serve.deploy(&topology);
    let again = serve.deploy(&topology);
    assert!(again["changes"].as_array().unwrap().iter().all(|it| it["changeType"] == "NoChange"));
    let keys = serve.run(&["keys", "orders", "--topic", "news", "--rule", "send"]).ok();
    assert!(keys.contains(";EntityPath=news"), "{keys}");

    let api = serve.api();
    let news = format!("{}/topics/news", api.namespace("orders"));
    assert_eq!(names(api.get(&format!("{news}/subscriptions/all/rules"))), ["$Default"]);
    assert_eq!(names(api.get(&format!("{news}/subscriptions/none/rules"))), ["never"]);

    let held = |name: &str| {
        api.get(&format!("{news}/subscriptions/{name}"))["properties"]["messageCount"].take()
    };
    send(&serve, "orders", "in", &["a", "b", "c"]);
    eventually("the copies", || (held("all") == 3).then_some(()));
    assert_eq!(held("none"), 0);

    api.call("DELETE", &news).ok();
    serve.deploy(&topology);
    assert_eq!(held("all"), 0, "a subscription got its namesake's messages");
}

#[test]
fn what_azure_refuses_is_refused() {
    let serve = Serve::start();
    serve.deploy(&template(&[
        namespace("orders"),
        entity("topics", "news", json!({})),
        entity("topics/subscriptions", "news/all", json!({})),
    ]));
    let api = serve.api();
    for (path, properties, cause) in [
        ("queues/news", json!({}), "a topic `news` already exists"),
        ("queues/news~subscriptions~all", json!({}), "as only a subscription may"),
        ("queues/q", json!({"forwardTo": "Q"}), "must not name the entity itself"),
        ("queues/q", json!({"forwardTo": "news", "requiresSession": true}), "`requiresSession`"),
        ("queues/q", json!({"forwardDeadLetteredMessagesTo": "gone"}), "no queue or topic `gone`"),
        (
            "topics/news",
            json!({"requiresDuplicateDetection": true}),
            "RequiresDuplicateDetection property of an existing Topic cannot be changed",
        ),
        ("topics/news/subscriptions/all", json!({"requiresSession": true}), "cannot be changed"),
        ("topics/news", json!({"enablePartitioning": true}), "Partitioning cannot be changed"),
        ("topics/news/subscriptions/all/rules/r", sql("color ="), "at character 8"),
    ] {
        let path = format!("{}/{path}", api.namespace("orders"));
        let reply = api.send("PUT", &path, &json!({"properties": properties}));
        assert!(reply.status >= 400 && reply.body.to_string().contains(cause), "{path} {reply:?}");
    }
    let rules = format!("{}/topics/news/subscriptions/all/rules", api.namespace("orders"));
    assert_eq!(names(api.get(&rules)), ["$Default"]);
}

#[test]
fn a_topic_takes_2000_sql_filters() {
    let serve = Serve::start();
    let rules = |batch: usize, count: usize| {
        let name = |number| format!("news/all/r{batch}-{number}");
        let rule = |number| entity("topics/subscriptions/rules", &name(number), sql("a = 1"));
        template(&(0..count).map(rule).collect::<Vec<_>>())
    };
    serve.deploy(&template(&[
        namespace("orders"),
        entity("topics", "news", json!({})),
        entity("topics/subscriptions", "news/all", json!({})),
    ]));
    for (batch, count) in [800, 800, 400].into_iter().enumerate() {
        serve.deploy(&rules(batch, count));
    }
    serve.write("more.json", rules(3, 1));
    assert!(serve.run(&["deploy", "more.json"]).failed(1).contains("at most 2000 SQL filters"));
}

#[test]
#[ignore = "second tier: needs ../shared"]
fn every_service_bus_resource_of_the_public_templates_deploys() {
    fn make_premium(resources: &mut Value) {
        let all: Vec<_> = match resources {
            Value::Array(all) => all.iter_mut().collect(),
            Value::Object(all) => all.values_mut().collect(),
            _ => Vec::new(),
        };
        for resource in all.into_iter().filter(|it| it["type"] == "Microsoft.ServiceBus/namespaces")
        {
            resource["sku"] = json!({"name": "Premium"});
        }
    }

    let serve = Serve::start();
    let (mut templates, mut deployed) = (0, 0);
    for file in
        std::fs::read_dir(repository("../shared/corpus")).unwrap().map(|it| it.unwrap().path())
    {
        if !file.file_name().unwrap().to_str().unwrap().starts_with("servicebus-") {
            continue;
        }
        templates += 1;
        let text = std::fs::read_to_string(&file).unwrap();
        let mut template = autobus_arm::json::parse_value(&text).unwrap();
        make_premium(&mut template["resources"]);
        let parameters = template["parameters"].as_object_mut().into_iter().flatten();
        for (number, (name, parameter)) in parameters.enumerate() {
            let value = if name.ends_with("SqlFilter") {
                "a = 1".to_owned()
            } else {
                format!("name-{templates}-{number}")
            };
            // Its default is a bare `uniqueString`, which may start with a digit, as no name may.
            if name == "serviceBusNamespace" {
                parameter["defaultValue"] = value.as_str().into();
            }
            parameter.as_object_mut().unwrap().entry("defaultValue").or_insert(value.into());
        }
        serve.write("public.json", format!("{template:#}"));
        let run = serve.run(&["deploy", "public.json", "--skip-unsupported", "--format", "json"]);
        assert_eq!(run.code, Some(0), "{}: {}", file.display(), run.stderr);
        let report: Value = serde_json::from_str(&run.stdout).unwrap();
        for change in report["changes"].as_array().unwrap() {
            let id: autobus_arm::ResourceId =
                change["resourceId"].as_str().unwrap().parse().unwrap();
            let is_service_bus = id.resource_type().starts_with("Microsoft.ServiceBus/");
            assert_eq!(change["changeType"] != "Ignore", is_service_bus, "{id}");
            deployed += usize::from(is_service_bus);
        }
    }
    println!("{deployed} resources in {templates} templates");
    assert_eq!(templates, 10);
}

//! ARM's routes for single resources.

use serde_json::{Value, json};

use crate::documents::{namespace, orders, quick_rules, setting, template};
use crate::harness::Serve;
use crate::http::Reply;

fn names(page: &Value) -> Vec<String> {
    page["value"]
        .as_array()
        .unwrap()
        .iter()
        .map(|each| each["name"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn what_a_client_stores_comes_back_and_writing_that_changes_nothing() {
    let serve = Serve::start();
    serve.deploy(&template(&[namespace("orders")]));
    let api = serve.api();
    let orders = api.namespace("orders");
    let queue = format!("{orders}/queues/eu%2Fnew");
    let mut autoscale = setting("autoscale", &orders, [1, 2], &quick_rules(&orders));
    autoscale["properties"]["notifications"] =
        json!([{"operation": "Scale", "email": {"customEmails": []}}]);
    let stored = [
        (queue, json!({"properties": {"lockDuration": "PT00M30S", "maxDeliveryCount": 3}})),
        (
            format!("{orders}/authorizationRules/app"),
            json!({"properties": {"rights": ["Send", "Listen"]}}),
        ),
        (api.setting("autoscale"), autoscale),
        (
            orders,
            json!({"sku": {"name": "Premium"}, "properties": {"alternateName": "x", "zoneRedundant": true}}),
        ),
    ];
    for (path, body) in stored {
        let written = api.send("PUT", &path, &body).ok();
        for (key, value) in body["properties"].as_object().unwrap() {
            assert_eq!(&written["properties"][key], value, "{path} {key}");
        }
        assert_eq!(
            api.send("PUT", &path.to_uppercase(), &written).ok()["properties"],
            written["properties"]
        );
        assert_eq!(api.get(&path)["id"], written["id"]);
    }
}

#[test]
fn refusals_carry_azures_codes() {
    let serve = Serve::start();
    serve.deploy(&orders([1, 1]));
    let api = serve.api();
    let (orders, other) = (api.namespace("orders"), api.namespace("other"));
    api.send("PUT", &api.group("second"), &json!({"location": "westus"})).ok();
    let sized = |capacity| json!({"sku": {"name": "Premium", "capacity": capacity}});
    let with = |properties| json!({"properties": properties});
    let content = (400, "InvalidRequestContent");
    for (path, body, expected) in [
        (orders.replace("default", "none"), sized(1), (404, "ResourceGroupNotFound")),
        (orders.replace("default", "second"), sized(1), (409, "NamespaceUnavailable")),
        (
            orders.replace(&api.subscription, "/subscriptions/x"),
            sized(1),
            (404, "SubscriptionNotFound"),
        ),
        (api.namespace("a_b"), sized(1), (400, "InvalidResourceName")),
        (orders.clone(), sized(3), content),
        (orders.clone(), json!([]), content),
        (orders.clone(), json!({"location": "westus"}), (409, "InvalidResourceLocation")),
        (other.clone(), json!({"sku": {"name": "Basic"}}), (400, "InvalidSku")),
        (format!("{other}/queues/q"), json!({}), (404, "ParentResourceNotFound")),
        (format!("{orders}/hubs/h"), json!({}), (400, "InvalidResourceType")),
        (format!("{orders}/queues/new"), with(json!({"requiresSession": true})), content),
        (format!("{orders}/queues/q"), with(json!({"forwardTo": "gone"})), content),
        (format!("{orders}/queues/q"), with(json!({"enableExpress": true})), content),
        (format!("{orders}/authorizationRules/r"), with(json!({"rights": ["Manage"]})), content),
        (
            api.setting("rival"),
            setting("rival", &orders, [1, 2], &[]),
            (409, "SettingAlreadyExists"),
        ),
        (
            api.setting("lost"),
            setting("lost", &other, [1, 2], &[]),
            (400, "TargetResourceNotFound"),
        ),
        (api.setting("autoscale"), setting("autoscale", &orders, [5, 7], &[]), (400, "BadRequest")),
    ] {
        let reply = api.send("PUT", &path, &body);
        assert_eq!(reply.error(), expected, "{path} {body} {}", reply.body);
    }
    assert_eq!(api.call("GET", &other).error(), (404, "ResourceNotFound"));
    assert_eq!(api.call("POST", &orders).error(), (405, "MethodNotAllowed"));
}

#[test]
fn lists_come_in_pages() {
    let serve = Serve::start();
    serve.deploy(&template(&[namespace("orders"), namespace("orders-2")]));
    let api = serve.api();
    let queues = format!("{}/queues", api.namespace("orders"));
    for name in ["a", "b", "c", "d", "e"] {
        api.send("PUT", &format!("{queues}/{name}"), &json!({})).ok();
    }
    api.send("PUT", &format!("{}/queues/other", api.namespace("orders-2")), &json!({})).ok();

    let follow =
        |page: &Value| Some(api.get(page["nextLink"].as_str()?.strip_prefix(&api.origin).unwrap()));
    let pages = std::iter::successors(Some(api.get(&format!("{queues}?$top=2"))), follow);
    assert_eq!(pages.map(|page| names(&page).concat()).collect::<Vec<_>>(), ["ab", "cd", "e"]);
    assert_eq!(names(&api.get(&format!("{queues}?$skip=3"))), ["d", "e"]);
}

#[test]
fn a_patch_of_the_capacity_resizes_and_keeps_the_rest() {
    let serve = Serve::start();
    let mut tagged = namespace("orders");
    tagged["tags"] = json!({"team": "shop"});
    serve.deploy(&template(&[tagged]));
    let api = serve.api();
    let patched = api
        .send(
            "PATCH",
            &api.namespace("orders"),
            &json!({"sku": {"name": "Premium", "capacity": 8}}),
        )
        .ok();
    assert_eq!(patched["tags"], json!({"team": "shop"}));
    serve.await_units("orders", 8);
}

#[test]
fn deleting_a_group_takes_all_that_is_in_it_and_nothing_else() {
    let serve = Serve::start();
    serve.deploy(&orders([1, 1]));
    serve.write("kept.json", template(&[namespace("kept")]));
    serve.run(&["deploy", "kept.json", "--resource-group", "default-2"]).ok();
    let api = serve.api();

    assert_eq!(api.call("DELETE", &api.group("default")).status, 200);
    assert_eq!(names(&api.get(&format!("{}/resources", api.subscription))), ["kept"]);
    assert_eq!(api.call("DELETE", &api.namespace("orders")).status, 204);
    assert!(serve.run(&["status", "orders"]).failed(1).contains("`orders`"));
    serve.deploy(&orders([2, 2]));
    serve.await_units("orders", 2);
    assert_eq!(serve.changes("orders"), [(1, 2)]);
}

#[test]
fn a_key_is_replaced_alone() {
    let serve = Serve::start();
    serve.deploy(&orders([1, 1]));
    let api = serve.api();
    let rule = format!("{}/authorizationRules/RootManageSharedAccessKey", api.namespace("orders"));
    let before = api.call("POST", &format!("{rule}/listKeys")).ok();
    assert!(!api.get(&rule).to_string().contains(before["primaryKey"].as_str().unwrap()));
    let after =
        api.send("POST", &format!("{rule}/regenerateKeys"), &json!({"keyType": "PrimaryKey"})).ok();
    assert_ne!(after["primaryKey"], before["primaryKey"]);
    assert_eq!(after["secondaryKey"], before["secondaryKey"]);
    assert_eq!(after["primaryConnectionString"], serve.run(&["keys", "orders"]).ok().trim());
}

#[test]
fn a_body_that_is_too_large_or_too_deep_is_refused() {
    let serve = Serve::start();
    let api = serve.api();
    let put = |body: String| Reply::to(api.request("PUT", &api.group("g")).body(body));
    assert_eq!(put("[".repeat(100_000)).error(), (400, "InvalidRequestContent"));
    assert_eq!(put(" ".repeat((4 << 20) + 1)).error(), (413, "RequestContentTooLarge"));
}

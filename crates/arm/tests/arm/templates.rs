//! From a template to its resources and outputs.

use autobus_arm::template::{Arguments, ErrorKind, ParameterType, Request, Resource, Template};
use serde_json::{Value, json};

use crate::{NAMESPACE, expand, scope};

const NAMESPACES: &str = "Microsoft.ServiceBus/namespaces";

fn names(resources: &[Resource]) -> Vec<&str> {
    resources
        .iter()
        .map(|resource| resource.id.as_str().rsplit("namespaces/").next().unwrap())
        .collect()
}

#[test]
fn loops_conditions_and_children_are_undone_in_dependency_order() {
    let template = json!({
        "parameters": {"count": {"type": "int"}},
        "variables": {"copy": [{"name": "names", "count": "[parameters('count')]", "input": "[concat('q', copyIndex('names', 1))]"}]},
        "resources": [
            {"type": "Microsoft.ServiceBus/namespaces/topics", "name": "orders/last", "dependsOn": ["queues"]},
            {
                "type": "Microsoft.ServiceBus/namespaces/queues",
                "name": "[concat('orders/', variables('names')[copyIndex()])]",
                "copy": {"name": "queues", "count": "[length(variables('names'))]"},
                "condition": "[not(equals(copyIndex(), 1))]",
                "dependsOn": ["[resourceId('Microsoft.ServiceBus/namespaces', 'ORDERS')]"],
            },
            {"type": NAMESPACES, "name": "orders", "resources": [{"type": "queues", "name": "child", "dependsOn": ["orders"]}]},
        ],
    });
    let resources = expand(&template, &json!({"count": {"value": "3"}})).unwrap();
    assert_eq!(
        names(&resources),
        [
            "orders",
            "orders/queues/q1",
            "orders/queues/q3",
            "orders/topics/last",
            "orders/queues/child"
        ]
    );
}

#[test]
fn a_body_has_its_property_loops_computed_keys_and_escapes_undone() {
    let properties = json!({
        "copy": [{"name": "sizes", "count": 2, "input": {"size": "[copyIndex('sizes')]"}}],
        "[concat('a', 'b')]": "[[literal]",
        "other": "[not an expression] at all",
    });
    let template = json!({"resources": [{"type": NAMESPACES, "name": "orders", "comments": "x", "properties": properties}]});
    let properties = json!({"sizes": [{"size": 0}, {"size": 1}], "ab": "[literal]", "other": "[not an expression] at all"});
    assert_eq!(
        expand(&template, &json!({})).unwrap()[0].body().unwrap(),
        json!({"type": NAMESPACES, "name": "orders", "properties": properties})
    );
}

#[test]
fn symbolic_names_modules_and_own_functions_work_as_bicep_writes_them() {
    let module = json!({
        "parameters": {"name": {"type": "string"}},
        "resources": [{"type": NAMESPACES, "name": "[parameters('name')]"}],
        "outputs": {"id": {"type": "string", "value": "[resourceId('Microsoft.ServiceBus/namespaces', parameters('name'))]"}},
    });
    let template = json!({
        "languageVersion": "2.0",
        "definitions": {"size": {"type": "int", "allowedValues": [1, 2], "nullable": true}},
        "parameters": {"size": {"$ref": "#/definitions/size"}},
        "functions": [{"namespace": "__bicep", "members": {
            "lower": {"parameters": [{"name": "text"}], "output": {"value": "[toLower(parameters('text'))]"}},
        }}],
        "resources": {
            "old": {"existing": true, "type": NAMESPACES, "name": "old"},
            "user": {
                "type": NAMESPACES,
                "name": "user",
                "dependsOn": ["bus", "old"],
                "properties": {"peers": ["[reference('bus').outputs.id.value]", "[resourceInfo('old').name]", "[parameters('size')]"]},
            },
            "bus": {
                "type": "Microsoft.Resources/deployments",
                "name": "bus",
                "properties": {"parameters": {"name": {"value": "[__bicep.lower('ORDERS')]"}}, "template": module},
            },
        },
    });
    let resources = expand(&template, &json!({})).unwrap();
    assert_eq!(names(&resources), ["orders", "user"]);
    assert_eq!(
        resources[1].body().unwrap()["properties"]["peers"],
        json!([NAMESPACE, "old", null])
    );
    assert_eq!(
        expand(&template, &json!({"size": 3})).unwrap_err().message,
        "parameter `size` must be 1 or 2"
    );
}

#[test]
fn a_nested_template_of_outer_scope_sees_the_outer_variables() {
    let nested = json!({"variables": {"name": "inner"}, "resources": [{"type": NAMESPACES, "name": "[variables('name')]"}]});
    let deployment = json!({"type": "Microsoft.Resources/deployments", "name": "d", "resourceGroup": "other", "properties": {"template": nested}});
    let resources =
        expand(&json!({"variables": {"name": "outer"}, "resources": [deployment]}), &json!({}))
            .unwrap();
    assert_eq!(
        (resources[0].id.resource_group(), resources[0].id.name()),
        (Some("other"), "outer")
    );
}

#[test]
fn what_arm_refuses_is_refused_with_its_line() {
    let namespace =
        |name: &str, after: &str| json!({"type": NAMESPACES, "name": name, "dependsOn": [after]});
    let cases = [
        (
            json!({"resources": [namespace("a", "b")]}),
            "line 7, column 9: `dependsOn` names `b`, which is not in the template",
        ),
        (
            json!({"resources": [namespace("a", "b"), namespace("b", "a")]}),
            "line 13, column 20: `b` and `a` depend on each other, directly or through others",
        ),
        (
            json!({"variables": {"a": "[variables('a')]"}, "resources": [{"type": NAMESPACES, "name": "[variables('a')]"}]}),
            "line 3, column 10: variable `a` depends on itself",
        ),
        (
            json!({"parameters": {"a": {"type": "string"}, "b": {"type": "int"}}, "resources": []}),
            "line 3, column 10: no value is given for the parameters `a` and `b`",
        ),
        (
            json!({"resources": [{"name": "a"}]}),
            "line 3, column 5: a resource needs a `type` that is a string",
        ),
        (json!({"resource": []}), "line 1, column 1: a template needs a list of `resources`"),
    ];
    for (template, message) in cases {
        assert_eq!(expand(&template, &json!({})).unwrap_err().to_string(), message);
    }
    let twice = json!({"resources": [namespace("a", "a"), {"type": NAMESPACES, "name": "A"}]});
    assert!(expand(&twice, &json!({})).unwrap_err().message.ends_with("more than once"));
}

#[test]
fn an_error_in_a_body_points_at_where_the_value_was_written() {
    let template = json!({
        "parameters": {"units": {"type": "int", "defaultValue": 3}},
        "resources": [{"type": NAMESPACES, "name": "orders", "sku": {"capacity": "[parameters('units')]"}}],
    });
    let line = |arguments: Value, path| {
        expand(&template, &arguments).unwrap()[0].error(path, "").span.line
    };
    assert_eq!(line(json!({}), "sku.capacity"), 5);
    assert_eq!(line(json!({"units": 5}), "sku.capacity"), 13);
    assert_eq!(line(json!({}), "sku.name"), 12);
}

#[test]
fn text_is_read_as_the_parameters_type() {
    let declare = |kind: &str| json!({"type": kind});
    let template = Template::parse(&json!({
        "parameters": {"s": declare("string"), "i": declare("Int"), "b": declare("bool"), "a": declare("array"), "o": declare("object")},
        "resources": [],
        "outputs": {"all": {"type": "array", "value": "[map(split('s i b a o', ' '), lambda('p', parameters(lambdaVariables('p'))))]"}},
    }).to_string()).unwrap();
    let mut arguments =
        Arguments::from_json(&json!({"$schema": "", "parameters": {"I": {"value": 1}}}));
    for (name, text) in [("s", "[1]"), ("i", "2"), ("b", "True"), ("a", "[1]"), ("o", "{a: 1}")] {
        arguments.set_text(name, text);
    }
    let outputs = template.outputs(&arguments, &scope(), &|_| None).unwrap();
    assert_eq!(outputs["all"], json!({"type": "Array", "value": ["[1]", 2, true, [1], {"a": 1}]}));

    arguments.set_text("x", "1");
    assert_eq!(template.expand(&arguments, &scope()).unwrap_err().kind, ErrorKind::Argument);
}

#[test]
fn outputs_ask_about_deployed_resources_and_keep_secrets() {
    let rule = "resourceId('Microsoft.ServiceBus/namespaces/authorizationRules', 'orders', 'Root')";
    let template = Template::parse(&json!({
        "parameters": {"password": {"type": "securestring", "defaultValue": "hunter22", "minLength": 8}},
        "resources": [{"type": NAMESPACES, "name": "orders"}],
        "outputs": {
            "endpoint": {"type": "string", "value": "[reference('orders').endpoint]"},
            "key": {"type": "string", "value": format!("[listKeys({rule}, '2024-01-01').primaryKey]")},
            "secure": {"type": "secureString", "value": "x"},
            "echo": {"type": "string", "value": "[concat('pw=', parameters('password'))]"},
            "never": {"type": "string", "condition": false, "value": "x"},
        },
    }).to_string()).unwrap();
    let runtime = |request: Request<'_>| match request {
        Request::Resource(id) => Some(json!({"properties": {"endpoint": id.name()}})),
        Request::Action(id, action) => {
            Some(json!({"primaryKey": format!("{action} {}", id.name())}))
        }
    };
    assert_eq!(
        Value::from(template.outputs(&Arguments::default(), &scope(), &runtime).unwrap()),
        json!({
            "endpoint": {"type": "String", "value": "orders"},
            "key": {"type": "String", "value": "listKeys Root"},
            "secure": {"type": "SecureString"},
            "echo": {"type": "String"},
        })
    );
    let parameter = &template.parameters()[0];
    assert_eq!(
        (parameter.kind, parameter.required, &parameter.default),
        (ParameterType::SecureString, false, &None)
    );

    let short = Arguments::from_json(&json!({"password": "hunter2"}));
    let error = template.expand(&short, &scope()).unwrap_err();
    assert_eq!(error.message, "parameter `password` must have a length of at least 8");
    assert!(!format!("{short:?}").contains("hunter"));
}

#[test]
fn what_is_made_of_a_secret_is_secret_too() {
    let template = Template::parse(&json!({
        "parameters": {
            "password": {"type": "securestring", "defaultValue": "hush/\"hush"},
            "pin": {"type": "securestring", "defaultValue": "1"},
        },
        "resources": [{"type": NAMESPACES, "name": "orders", "tags": "[createObject('a', 'b')[parameters('password')]]"}],
        "outputs": {
            "encoded": {"type": "string", "value": "[concat('?t=', uriComponent(parameters('password')))]"},
            "part": {"type": "string", "value": "[split(parameters('password'), '/')[0]]"},
            "beside": {"type": "string", "value": "[createArray('plain', parameters('password'))[0]]"},
            "version": {"type": "string", "value": "1.2"},
        },
    }).to_string()).unwrap();
    let (arguments, scope) = (Arguments::default(), scope());
    let outputs = template.outputs(&arguments, &scope, &|_| None).unwrap();
    let shown: Vec<_> = outputs.values().filter_map(|output| output.get("value")).collect();
    assert_eq!(shown, ["plain", "1.2"]);

    let error = template.expand(&arguments, &scope).unwrap()[0].body().unwrap_err();
    assert!(error.message.contains("`***`") && !error.message.contains("hush"), "{error}");
}

#[test]
fn a_nested_deployment_in_complete_mode_is_refused() {
    let properties = json!({"mode": "Complete", "template": {"resources": []}});
    let nested =
        json!({"type": "Microsoft.Resources/deployments", "name": "d", "properties": properties});
    let error = expand(&json!({"resources": [nested]}), &json!({})).unwrap_err();
    assert!(error.message.contains("Complete mode"), "{error}");
}

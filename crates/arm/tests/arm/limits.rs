//! A small template cannot cost much. These run on a test thread's small stack, as a server's would.

use autobus_arm::template::{Error, ErrorKind, Limit};
use serde_json::{Value, json};

use crate::{evaluate, evaluate_with, expand};

fn limit<T: std::fmt::Debug>(outcome: Result<T, Error>) -> Limit {
    match outcome {
        Err(Error { kind: ErrorKind::Limit(limit), span, .. }) if span.line > 0 => limit,
        other => panic!("{other:?}"),
    }
}

/// The last of a chain of variables, each made from the one before.
fn chain(length: usize, step: impl Fn(String) -> Value) -> Result<Value, Error> {
    let links = (1..=length)
        .map(|index| (format!("v{index}"), step(format!("variables('v{}')", index - 1))));
    let variables = links.chain([("v0".to_owned(), json!("seed"))]).collect();
    evaluate_with(variables, &format!("variables('v{length}')"))
}

#[test]
fn values_cannot_double_for_ever() {
    assert_eq!(limit(chain(40, |v| json!(format!("[concat({v}, {v})]")))), Limit::Size);
    assert_eq!(limit(chain(40, |v| json!([format!("[{v}]"), format!("[{v}]")]))), Limit::Size);
    assert_eq!(limit(evaluate("padLeft('', 9000000000)")), Limit::Size);
    assert_eq!(
        limit(evaluate("replace(padLeft('', 100000), ' ', padLeft('', 100000))")),
        Limit::Size
    );
    assert_eq!(limit(evaluate("join(range(0, 10000), padLeft('', 100000))")), Limit::Size);
}

#[test]
fn work_is_bounded() {
    let nested = "length(map(range(0, 10000), lambda('a', length(padLeft('', 1000000)))))";
    assert_eq!(limit(evaluate(nested)), Limit::Work);
}

#[test]
fn nesting_is_bounded() {
    assert_eq!(chain(60, |v| json!(format!("[{v}]"))), Ok(json!("seed")));
    assert_eq!(limit(chain(1000, |v| json!(format!("[{v}]")))), Limit::Nesting);
    assert_eq!(
        limit(chain(1000, |v| json!(format!("[map(range(0, 1), lambda('x', {v}))]")))),
        Limit::Nesting
    );
    assert_eq!(
        limit(evaluate(&("not(".repeat(5000) + "true()" + &")".repeat(5000)))),
        Limit::Nesting
    );
    assert_eq!(
        limit(evaluate(
            "reduce(range(0, 500), 0, lambda('a', 'b', createArray(lambdaVariables('a'))))"
        )),
        Limit::Nesting
    );

    let recursive = json!({
        "functions": [{"namespace": "my", "members": {"f": {"output": {"value": "[my.f()]"}}}}],
        "resources": [{"type": "A.B/c", "name": "[my.f()]"}],
    });
    assert_eq!(limit(expand(&recursive, &json!({}))), Limit::Nesting);

    let deployment = |template| json!({"type": "Microsoft.Resources/deployments", "name": "d", "properties": {"template": template}});
    let deploys_itself = json!({
        "variables": {"t": {"resources": [deployment("[[variables('t')]")]}},
        "resources": [deployment("[variables('t')]")],
    });
    assert_eq!(limit(expand(&deploys_itself, &json!({}))), Limit::Nesting);
}

#[test]
fn loops_are_bounded() {
    let copies = |count: usize| json!({"type": "A.B/c", "name": "[string(copyIndex())]", "copy": {"name": "all", "count": count}});
    assert_eq!(expand(&json!({"resources": [copies(800)]}), &json!({})).unwrap().len(), 800);
    assert_eq!(limit(expand(&json!({"resources": [copies(801)]}), &json!({}))), Limit::Copies);
    assert_eq!(
        limit(expand(&json!({"resources": vec![copies(800); 13]}), &json!({}))),
        Limit::Resources
    );
}

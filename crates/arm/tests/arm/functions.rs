//! What each function gives, mostly after the examples in "ARM template functions".

use autobus_arm::json::{Gap, Lookup};
use autobus_arm::template::Arguments;
use autobus_arm::{SETTING_TYPE, autoscale};
use serde_json::{Value, json};

use crate::{NAMESPACE, evaluate};

/// Lines of `expression => JSON`.
const EXAMPLES: &str = r#"
concat('a', 1, '''b') => "a1'b"
CONCAT ( createArray(1), createArray(2, 3) ) => [1, 2, 3]
format('{0}, {1}. {2:N0} {{{3:D3}}} {0,7}|{4}', 'Hello', 'User', 8175133, 7, true()) => "Hello, User. 8,175,133 {007}   Hello|True"
string(createObject('a', createArray(1, 'b'))) => "{\"a\":[1,\"b\"]}"
json('{"a": [0.5, null]}').a[0] => 0.5
toUpper(toLower(trim('  aB '))) => "AB"
and(startsWith('abcdef', 'AB'), endsWith('abcdef', 'EF'), not(contains('abc', 'B'))) => true
replace('123-123', '-', '') => "123123"
substring('one two three', 4, 3) => "two"
padLeft(123, 5, '0') => "00123"
split('one;two,,three', createArray(',', ';')) => ["one", "two", "", "three"]
join(createArray('a', 1), '-') => "a-1"
uri('http://contoso.org/first/azuredeploy.json', '/myscript.sh') => "http://contoso.org/first/myscript.sh"
uri('http://contoso.org', 'a') => "http://contoso.org/a"
uriComponent('http://a.b/c d') => "http%3A%2F%2Fa.b%2Fc%20d"
uriComponentToString('a%2Fb') => "a/b"
base64('one, two, three') => "b25lLCB0d28sIHRocmVl"
base64ToString('b25l') => "one"
base64ToJson(base64('{''one'': ''a''}')) => {"one": "a"}
dataUriToString(dataUri('Hello')) => "Hello"
guid('a', 'b') => "2d796349-8c7e-55ec-9624-54ece82ed031"
uniqueString('test', 'test2', 'test3') => "bqgd334z2uj64"
uniqueString('/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/my-rg') => "bmg7c6xu4tw46"
createArray(indexOf('abcdef', 'CD'), lastIndexOf('test', 't'), indexOf(createArray(1, 2), 3)) => [2, 3, -1]
createArray(first('One'), last(range(5, 3)), first(createArray()), take('abc', 9), skip(array(1), -1)) => ["O", 7, null, "abc", [1]]
createArray(length('né'), length(variables('one')), empty(null()), empty(' ')) => [2, 3, true, false]
createArray(contains(variables('two'), 'B'), contains(range(0, 3), 3)) => [true, false]
union(variables('one'), variables('two')) => {"a": 2, "inner": {"x": 1, "y": 2}, "list": [2], "b": null}
shallowMerge(createArray(variables('one'), variables('two'))).inner => {"y": 2}
union(createArray(1, 2), createArray(2, 3)) => [1, 2, 3]
intersection(createArray(1, 2, 2), createArray(2, 3)) => [2]
intersection(variables('one'), createObject('A', 1, 'list', 0)) => {"a": 1}
distinct(flatten(createArray(range(0, 2), range(1, 2)))) => [0, 1, 2]
items(createObject('b', 1, 'A', 2)) => [{"key": "A", "value": 2}, {"key": "b", "value": 1}]
objectKeys(variables('one')) => ["a", "inner", "list"]
createArray(tryGet(variables('one'), 'inner', 'x'), tryGet(variables('one'), 'z', 'x'), tryGet(null(), 0)) => [1, null, null]
createArray(indexFromEnd(range(1, 3), 1), tryIndexFromEnd(range(1, 3), 4)) => [3, null]
coalesce(variables('two').b, null(), 'default') => "default"
createArray(add(5, 3), sub(5, 8), mul(5, 3), div(8, 3), mod(7, 3), int('4'), float('0.5')) => [8, -3, 15, 2, 1, 4, 0.5]
createArray(min(range(2, 3)), max(0, -3, 5)) => [2, 5]
createArray(less(1, 2), lessOrEquals('A', 'a'), greater('A', 'a'), greaterOrEquals(2, 2)) => [true, false, true, true]
createArray(equals('a', 'A'), equals(variables('one'), variables('one')), bool('TRUE'), bool(0)) => [false, true, true, false]
if(or(true(), fail('unreached')), 'yes', div(1, 0)) => "yes"
map(variables('dogs'), lambda('d', 'i', format('{0}{1}', lambdaVariables('d').name, lambdaVariables('i')))) => ["Evie0", "Casper1", "Indy2"]
filter(range(0, 5), lambda('n', greater(lambdaVariables('n'), 2))) => [3, 4]
reduce(range(1, 4), 0, lambda('sum', 'n', add(lambdaVariables('sum'), lambdaVariables('n')))) => 10
sort(createArray(3, 1, 2, 1), lambda('a', 'b', less(lambdaVariables('a'), lambdaVariables('b')))) => [1, 1, 2, 3]
toObject(variables('dogs'), lambda('d', lambdaVariables('d').name), lambda('d', lambdaVariables('d').age)) => {"Evie": 5, "Casper": 3, "Indy": 3}
groupBy(createArray('ab', 'b', 'ac'), lambda('s', first(lambdaVariables('s')))) => {"a": ["ab", "ac"], "b": ["b"]}
mapValues(variables('one').inner, lambda('v', add(lambdaVariables('v'), 1))) => {"x": 2}
createArray(utcNow(), utcNow('u'), utcNow('M d')) => ["20300131T090500Z", "2030-01-31 09:05:00Z", "1 31"]
dateTimeAdd(utcNow(), 'P1M', 'yyyy-MM-ddTHH:mm:ss.fffZ') => "2030-02-28T09:05:00.000Z"
dateTimeAdd('2020-04-07 14:53:14Z', '-P9D') => "2020-03-29 14:53:14Z"
dateTimeFromEpoch(dateTimeToEpoch('2023-05-02T15:16:13Z')) => "2023-05-02T15:16:13Z"
createArray(resourceGroup().location, subscription().id, tenant().tenantId, deployment().name) => ["westeurope", "/subscriptions/sub", "tenant", "main"]
resourceId('s', 'g', 'A.B/c/d/', 'x', 'y') => "/subscriptions/s/resourceGroups/g/providers/A.B/c/x/d/y"
resourceId('g', 'A.B/c', 'x') => "/subscriptions/sub/resourceGroups/g/providers/A.B/c/x"
subscriptionResourceId('A.B/c', 'x') => "/subscriptions/sub/providers/A.B/c/x"
extensionResourceId(tenantResourceId('A.B/c', 'x'), 'D.E/f', 'y') => "/providers/A.B/c/x/providers/D.E/f/y"
environment().suffixes.storage => "core.windows.net"
environment().graph => "https://graph.windows.net/"
format('{0:0.0} {1:#,##0} {0:G} {0:00} {2:F0} {3:N1}', 5, 1234, json('2.5'), -1234) => "5.0 1,234 5 05 3 -1,234.0"
createArray(utcNow('g'), utcNow('HH\:mm "h" %s')) => ["01/31/2030 09:05", "09:05 h 0"]
"#;

pub(crate) fn examples() -> impl Iterator<Item = (&'static str, &'static str)> {
    EXAMPLES.trim().lines().map(|line| line.split_once(" => ").unwrap())
}

#[test]
fn each_example_gives_its_value() {
    for (expression, expected) in examples() {
        assert_eq!(
            evaluate(expression),
            Ok(serde_json::from_str::<Value>(expected).unwrap()),
            "{expression}"
        );
    }
    assert_eq!(
        evaluate("resourceId('Microsoft.ServiceBus/namespaces', 'orders')").unwrap(),
        NAMESPACE
    );
}

#[test]
fn a_mistake_is_named() {
    for (expression, message) in [
        ("concat('a'", "expected `,` or `)` at character 12 of the expression"),
        (
            "concat(\"a\")",
            "expected a function, a number or a string in single quotes at character 9 of the expression",
        ),
        ("conact('a')", "there is no template function `conact`; did you mean `concat`?"),
        ("variables('dog')", "the template has no variable `dog`; did you mean `dogs`?"),
        ("variables('one').iner", "the object has no property `iner`; did you mean `inner`?"),
        ("variables('dogs')[3]", "index 3 is outside an array of 3"),
        ("toLower(1)", "`toLower` needs a string as argument 1, not a number"),
        ("add(1)", "`add` takes 2 arguments, not 1"),
        ("div(1, 0)", "`div` overflows or divides by zero"),
        ("format('{1}', 0)", "`format` has a placeholder that fits none of its arguments"),
        ("copyIndex('queues')", "`copyIndex` is not inside a loop called `queues`"),
        ("reference('other').id", "`reference()` is known only once resources are deployed"),
        (
            "resourceId('A.B/c/d', 'x')",
            "the name of a A.B/c/d must have the form NAME/NAME, with no part empty",
        ),
    ] {
        assert_eq!(evaluate(expression).unwrap_err().message, message, "{expression}");
    }
}

#[test]
fn what_only_azure_can_work_out_is_unknown() {
    for expression in [
        "format('{0:P0}', 1)",
        "format('{0:0.##}', 1)",
        "dateTimeAdd('2020-04-07T14:53:14Z', 'PT1H', 'U')",
        "dateTimeAdd('2020-04-07T14:53:14Z', 'PT1H', 'ss.FFF')",
        "dateTimeAdd('04/07/2020 14:53:14', 'PT1H', 'u')",
        "resourceGroup().managedBy",
        "tenant().countryCode",
        "deployment().properties.templateHash",
    ] {
        let setting = json!({"type": SETTING_TYPE, "name": format!("[{expression}]")});
        let template = json!({"resources": [setting]}).to_string();
        let survey = autoscale::find(&template, &Arguments::default()).unwrap();
        let name = survey.settings[0].draft.document.member("name").unwrap();
        assert!(matches!(name.unknown().unwrap().gap, Gap::Runtime(_)), "{expression}");
    }
}

use super::{Selection, order, route, rule, select, sql, truth};
use crate::Filter;
use crate::amqp::Message;
use crate::filter::check_rule;

fn run(action: &str) -> Selection {
    select(rule(Filter::True, Some(action)), &order()).unwrap()
}

fn copy(action: &str) -> Vec<u8> {
    match run(action) {
        Selection::Changed(copy) => copy,
        other => panic!("{action}: {other:?}"),
    }
}

#[test]
fn what_an_action_makes_true() {
    for (action, filter) in [
        (
            "SET quantity = quantity / 2; REMOVE Color; SET sys.CorrelationId = 'low';",
            "quantity = 5 AND NOT EXISTS(color) AND sys.CorrelationId = 'low' AND price = 2.5",
        ),
        ("set a = 1, set b = a + 1 set a = b * 5", "a = 10 AND b = 2 AND RuleName = 'r'"),
        ("REMOVE RuleName REMOVE absent", "NOT EXISTS(RuleName) AND sys.Label = 'order'"),
        (
            "SET color = 7 SET quantity = '8' SET rush = 'False'",
            "color = '7' AND quantity = 8 AND rush = FALSE",
        ),
        ("SET quantity = 'many'", "quantity = 'many'"),
        ("SET color = absent SET sys.Label = NULL", "color = 'blue' AND sys.Label IS NULL"),
        (
            "SET sys.MessageId = newid()",
            "sys.MessageId LIKE '________-____-4___-____-____________'",
        ),
        (
            "SET wait = patience + patience SET copy = blob",
            "wait - patience = patience AND EXISTS(copy)",
        ),
    ] {
        assert_eq!(truth(filter, &copy(action)), Some(true), "{action}");
    }
}

#[test]
fn a_copy_keeps_the_body_and_the_names_and_widths_that_were_sent() {
    let copy = copy("SET QUANTITY = quantity + 1");
    let message = Message::read(&copy).unwrap();
    assert_eq!(message.value().binary(), Some(&b"body"[..]));
    let quantity = message.application_properties.get("quantity");
    assert!(quantity.is_int() && quantity.integer() == Some(11));
}

#[test]
fn the_time_to_live_is_set_as_dotnet_writes_it() {
    for (span, seconds) in [("0:2:0", 120), ("90.00:00:01", 90 * 86_400 + 1)] {
        let copy = copy(&format!("SET sys.TimeToLive = '{span}'"));
        assert_eq!(Message::read(&copy).unwrap().time_to_live(), Some(1000 * seconds));
    }
}

#[test]
fn an_action_that_cannot_be_run_says_why() {
    let doubling = "SET color = color + color;";
    for (action, why) in [
        ("SET sys.TimeToLive = 5", "sys.TimeToLive takes a duration such as '0:02:00'"),
        (&doubling.repeat(14), "a string grew past 32768 bytes"),
        (&(doubling.repeat(13) + "SET a = color"), "it sets more than 65536 bytes of properties"),
    ] {
        let expected = format!("the action of the rule `r` failed: {why}");
        assert_eq!(run(action), Selection::Failed(expected));
    }
}

#[test]
fn a_wrong_action_is_refused() {
    for (action, refusal) in [
        ("a = 1", "found `a`, but expected SET or REMOVE"),
        ("SET sys.Size = 1", "an action cannot set sys.Size"),
        ("REMOVE sys.Label", "a system property cannot be removed; set it to NULL"),
        (&"SET a = 1;".repeat(33), "an action may have 32 statements"),
    ] {
        let error = check_rule(&rule(Filter::True, Some(action))).unwrap_err().to_string();
        assert!(error.ends_with(refusal), "{error}");
    }
}

#[test]
fn rules_without_an_action_share_one_copy_and_each_with_one_gives_its_own() {
    let acting = rule(Filter::True, Some("SET a = 1"));
    let blank_action = rule(Filter::True, Some(" "));
    let five = [sql("1=1"), acting.clone(), blank_action, acting, sql("color = 'blue'")];
    let failing = [sql("color = 1"), sql("color = 2")];
    let failing_beside_a_match = [sql("color = 1"), sql("1=1")];
    let none = [rule(Filter::False, Some("SET a = 1"))];
    let selections = route(&[&five, &[], &failing, &failing_beside_a_match, &none], &order());
    assert!(
        matches!(
            selections[..],
            [
                (0, Selection::Changed(_)),
                (0, Selection::Changed(_)),
                (0, Selection::Unchanged),
                (2, Selection::Failed(_)),
                (3, Selection::Unchanged),
            ]
        ),
        "{selections:?}"
    );
}

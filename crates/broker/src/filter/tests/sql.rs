use super::{NOW, Selection, order, rule, select, sql, truth};
use crate::filter::{check_rule, check_topic_rules};
use crate::{Filter, Scalar, Sql};

#[test]
fn filters_that_hold() {
    for filter in [
        "1=1",
        "color = 'blue' AND quantity = 10",
        "COLOR <> 'Blue' and user.Color != 'red'",
        "sys.label = 'order' AND sys.MessageId LIKE 'm-%' AND sys.To IS NULL",
        "quantity > 9.5 AND price <= 2.5 AND quantity >= 1E1 AND .5 = 5e-1",
        "2 + 3 * 4 = 14 AND (2 + 3) * 4 = 20 AND 10 - 2 - 3 = 5 AND -quantity = - + 10",
        "quantity / 4 = 2 AND quantity / 4.0 = price AND quantity % 4 = 2",
        "-9223372036854775808 < 9223372036854775807",
        "color + '-' + quantity = 'blue-10'",
        "1=1 OR 1=0 AND 1=0",
        "NOT 1=1 OR 1=1",
        "((quantity) = 10) AND ((1=1))",
        "color IN ('red', 'blue') AND quantity NOT IN (1, 2 + 3)",
        "color LIKE 'b_u%' AND color LIKE '%' AND color NOT LIKE 'B%' AND 'aab' LIKE '%ab'",
        r"[hr-GRÖßE]]] LIKE 'it''s %\%' ESCAPE '\'",
        r#""HR-Größe]" NOT LIKE '%!_' ESCAPE '!'"#,
        "rush = TRUE AND rush != false",
        "note IS NULL AND absent IS NULL AND color IS NOT NULL",
        "EXISTS(note) AND NOT EXISTS(absent)",
        "p('col' + 'or') = 'blue' AND property('sys.Label') = 'order'",
        "newid() <> newid() AND id = id",
        "sys.EnqueuedTimeUtc - placed = patience AND placed + patience < sys.ExpiresAtUtc",
        "sys.Size > 100 AND sys.DeliveryCount = 0",
    ] {
        assert_eq!(truth(filter, &order()), Some(true), "{filter}");
    }
}

#[test]
fn a_missing_property_is_unknown() {
    for filter in [
        "absent = 1",
        "-absent + 1 > 0",
        "absent LIKE '%'",
        "color LIKE absent",
        "absent IN (1)",
        "quantity IN (1, absent)",
        "note = NULL",
        "p(absent) = 1",
    ] {
        assert_eq!(truth(filter, &order()), None, "{filter}");
    }
}

#[test]
fn and_and_or_follow_microsofts_tables() {
    let (yes, no) = (Some(true), Some(false));
    let operands = ["1=1", "1=0", "absent=1"];
    for (operator, table) in [
        ("AND", [[yes, no, None], [no, no, no], [None, no, None]]),
        ("OR", [[yes, yes, yes], [yes, no, None], [yes, None, None]]),
    ] {
        let outcome = |left, right| truth(&format!("{left} {operator} {right}"), &order());
        assert_eq!(operands.map(|left| operands.map(|right| outcome(left, right))), table);
    }
}

#[test]
fn parameters_stand_for_their_values() {
    let mut filter = Sql::from("placed < @now AND color = @Color");
    filter.parameters.insert("@now".into(), Scalar::Timestamp(NOW));
    filter.parameters.insert("@color".into(), Scalar::Text("blue".into()));
    assert_eq!(select(rule(Filter::Sql(filter), None), &order()), Some(Selection::Unchanged));
}

#[test]
fn a_filter_that_cannot_be_evaluated_says_why() {
    for (filter, why) in [
        ("color = 1", "`=` cannot take a string and a number"),
        ("rush > FALSE", "`>` cannot take a boolean and a boolean"),
        ("color * 2 = 1", "`*` cannot take a string and a number"),
        ("1 / (quantity - 10) = 1", "division by zero"),
        ("quantity LIKE '1%'", "LIKE cannot take a number and a string"),
        ("p('sys.Colour') = 1", "a message has no system property `Colour`"),
    ] {
        let expected = format!("the filter of the rule `r` failed: {why}");
        assert_eq!(select(sql(filter), &order()), Some(Selection::Failed(expected)));
    }
}

#[test]
fn a_wrong_filter_is_refused_at_its_place() {
    for (filter, refusal) in [
        ("", "1: the text ends, but needs a value"),
        ("rush", "5: the text ends, but needs a comparison"),
        ("größe == 1", "8: found `=`, but expected a value"),
        ("a = 'b", "5: this ' has no closing '"),
        ("a = 1 b = 2", "7: found `b`, but expected AND, OR or the end"),
        ("a BETWEEN 1 AND 2", "3: found `BETWEEN`, but expected a comparison"),
        ("a = (b = 1)", "5: a condition is not a value"),
        ("a = 99999999999999999999", "5: `99999999999999999999` is not a 64-bit number"),
        ("a = @b", "5: the parameter `@b` has no value"),
        ("sys.Colour = 1", "5: a message has no system property `Colour`"),
        ("NServiceBus.Type = 1", "1: only `sys` or `user` can stand before a dot"),
        ("upper(a) = 'A'", "1: found `upper`, but expected a value; the only functions"),
        ("like = 1", "1: `like` is a keyword; write a property as [like]"),
        ("a LIKE 'b' ESCAPE '!!'", "19: ESCAPE takes exactly one character"),
        (&"(".repeat(1000), "66: it is nested over 64 deep"),
        (&"-".repeat(1000), "66: it is nested over 64 deep"),
        (&format!("a = '{}'", "é".repeat(1019)), "1025: it is longer than 1024 characters"),
    ] {
        let error = check_rule(&sql(filter)).unwrap_err().to_string();
        let expected = format!("the filter of the rule `r` is refused at character {refusal}");
        assert!(error.starts_with(&expected), "{error}");
    }
}

#[test]
fn the_longest_and_deepest_filters_are_evaluated() {
    let deep = format!("{}1=1{}", "(".repeat(62), ")".repeat(62));
    for filter in [deep, format!("0{} = 500", "+1".repeat(500))] {
        assert_eq!(truth(&filter, &order()), Some(true));
    }
}

#[test]
fn a_topic_has_a_limit_on_its_sql_filters() {
    let rules = vec![sql("1=1"); 1000];
    assert_eq!(check_topic_rules(&[&rules, &rules]), Ok(()));
    let error = check_topic_rules(&[&rules, &rules, &rules[..1]]).unwrap_err();
    assert_eq!(error.to_string(), "a topic may have at most 2000 SQL filters");
}

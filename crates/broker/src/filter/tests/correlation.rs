use super::{NOW, message, order, route, rule, select};
use crate::amqp::Item;
use crate::filter::check_rule;
use crate::{CorrelationFilter, Filter, RuleConfig, Scalar};

fn correlation(label: Option<&str>, properties: &[(&str, Scalar)]) -> RuleConfig {
    let filter = CorrelationFilter {
        label: label.map(Into::into),
        properties: properties.iter().map(|(name, it)| ((*name).into(), it.clone())).collect(),
        ..CorrelationFilter::default()
    };
    rule(Filter::Correlation(Box::new(filter)), None)
}

#[test]
fn every_condition_must_hold() {
    let text = |text: &str| Scalar::Text(text.into());
    for (label, properties, matches) in [
        (None, &[][..], true),
        (Some("order"), &[("Color", text("blue")), ("rush", Scalar::Bool(true))], true),
        (None, &[("quantity", Scalar::Float(10.0)), ("price", Scalar::Float(2.5))], true),
        (None, &[("placed", Scalar::Timestamp(NOW - 60_000))], true),
        (Some("Order"), &[], false),
        (Some("order"), &[("color", text("Blue"))], false),
        (None, &[("quantity", text("10"))], false),
        (None, &[("color", text("blue")), ("absent", text(""))], false),
    ] {
        let selection = select(correlation(label, properties), &order());
        assert_eq!(selection.is_some(), matches, "{label:?} {properties:?}");
    }
}

#[test]
fn the_index_finds_what_trying_every_filter_finds() {
    const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];
    let mut random = fastrand::Rng::with_seed(1);
    let mut some_values = |share: f32| -> Vec<_> {
        let mut value = |name| (random.f32() < share).then(|| (name, random.i64(0..3)));
        NAMES.into_iter().filter_map(&mut value).collect()
    };
    let filters: Vec<_> = (0..200).map(|_| some_values(0.5)).collect();
    let rule = |wanted: &Vec<(&'static str, i64)>| {
        let wanted: Vec<_> = wanted.iter().map(|&(name, it)| (name, Scalar::Integer(it))).collect();
        [correlation(None, &wanted)]
    };
    let rules: Vec<_> = filters.iter().map(rule).collect();
    let subscriptions: Vec<_> = rules.iter().map(|rules| &rules[..]).collect();
    for _ in 0..50 {
        let values = some_values(0.9);
        let items: Vec<_> = values.iter().map(|&(name, it)| (name, Item::Long(it))).collect();
        let found = route(&subscriptions, &message(&items)).into_iter().map(|(index, _)| index);
        let matches = |&index: &usize| filters[index].iter().all(|it| values.contains(it));
        assert!(found.eq((0..filters.len()).filter(matches)), "{values:?}");
    }
}

#[test]
fn a_filter_has_a_limit_on_its_properties() {
    let names: Vec<_> = (0..257).map(|number| format!("p{number}")).collect();
    let properties: Vec<_> = names.iter().map(|name| (name.as_str(), Scalar::Bool(true))).collect();
    let error = check_rule(&correlation(None, &properties)).unwrap_err().to_string();
    assert_eq!(error, "the correlation filter of the rule `r` has more than 256 properties");
}

#[test]
fn a_duration_matches_only_itself() {
    let span = |ticks| Item::DescribedBySymbol("com.microsoft:timespan", ticks);
    let (minute, hour) = (Item::Long(600_000_000), Item::Long(36_000_000_000));
    for (value, matches) in [(span(&minute), true), (span(&hour), false), (Item::Null, false)] {
        let rule = correlation(None, &[("d", Scalar::Duration(60_000))]);
        assert_eq!(select(rule, &message(&[("d", value)])).is_some(), matches);
    }
}

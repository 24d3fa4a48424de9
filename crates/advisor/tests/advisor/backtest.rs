//! The replay: its timing, its figures, and what a policy may not know.

use std::collections::HashMap;

use autobus_advisor::backtest::{Backtest, Conditions, Error, Run};
use autobus_advisor::{History, Series, import, report};
use autobus_engine::{
    Billing, DemandHistory, Dimension, DimensionOperator, Ladder, Load, Metric, Metrics, Point,
    Policy, Setting, Signal, State, Statistic, Units, decide,
};
use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A Monday midnight.
const START: Timestamp = Timestamp::constant(1_768_176_000, 0);
pub(crate) const DAY: usize = 1440;

/// The rules of Microsoft's guide, over 1 to 16 units.
pub(crate) fn guide() -> Setting {
    let example = serde_json::from_str(include_str!("../../../../examples/orders.json")).unwrap();
    let mut setting = autobus_arm::autoscale::parse(&example).unwrap().setting;
    for (rule, threshold) in setting.profiles[0].rules.iter_mut().zip([75.0, 25.0]) {
        (rule.trigger.threshold, rule.trigger.window) = (threshold, minutes(10));
        rule.action.cooldown = minutes(5);
    }
    setting
}

pub(crate) fn minutes(count: usize) -> SignedDuration {
    SignedDuration::from_mins(count as i64)
}

pub(crate) fn history(length: usize, demand: impl Fn(usize) -> f64) -> History {
    History::of_demand(START, (0..length).map(|minute| Some(demand(minute))).collect())
}

/// A synthetic load: office hours, noise, and a spike every 700 minutes.
pub(crate) fn office(minute: usize) -> f64 {
    let level = if (510..1020).contains(&(minute % DAY)) { 5.0 } else { 0.7 };
    let spike = if minute % 700 < 12 { 2.5 } else { 1.0 };
    level * spike * (0.85 + (minute * minute % 31) as f64 / 100.0)
}

pub(crate) fn run(
    setting: &Setting,
    history: &History,
    conditions: &Conditions,
    policy: Policy,
) -> Run {
    Backtest::run(setting, history, conditions, &[policy]).unwrap().runs.remove(0)
}

fn units(history: &History, policy: Policy) -> Vec<Units> {
    run(&guide(), history, &Conditions::default(), policy).outcome.units
}

#[test]
fn a_change_lands_after_the_window_the_lag_and_the_delay() {
    let history = history(120, |_| 3.0);
    let azure = run(&guide(), &history, &Conditions::default(), Policy::Azure);
    // Each later step is taken on old samples, so Azure overshoots to 16 before it settles.
    let steps: Vec<_> = azure.outcome.steps().map(|(minute, units)| (minute, units.0)).collect();
    assert_eq!(steps, [(0, 2), (17, 4), (24, 8), (31, 16), (45, 8), (52, 4)]);

    let figures = azure.outcome.figures;
    assert_eq!((figures.billed_unit_hours, figures.overload_minutes), (20.0, 17));
    assert_eq!((figures.scale_actions, figures.cost), (5, 18.56));

    let prorated =
        Conditions { billing: Billing::Prorated, warmup: minutes(31), ..Conditions::default() };
    let figures = run(&guide(), &history, &prorated, Policy::Azure).outcome.figures;
    assert_eq!(figures.billed_unit_hours, (14.0 * 16.0 + 7.0 * 8.0 + 68.0 * 4.0) / 60.0);
    assert_eq!((figures.overload_minutes, figures.scale_actions), (0, 3));
}

#[test]
fn hours_are_billed_by_the_clock_and_gaps_are_not_zero() {
    let mut history = history(90, |minute| if minute == 29 { 7.0 } else { 1.5 });
    history.start += minutes(30);
    history.demand[40..80].fill(None);
    let (setting, conditions) = (guide(), Conditions::default());
    let backtest = Backtest::run(&setting, &history, &conditions, &[Policy::Rules]).unwrap();
    assert_eq!(backtest.optimum.figures.billed_unit_hours, 8.0 + 2.0);
    assert_eq!(backtest.fixed.units[0], Units(2));
    assert!(backtest.runs[0].outcome.units.iter().all(|&units| units >= Units(2)));
    assert!(backtest.caveats()[0].starts_with("CPU is missing for 40 minutes"));
}

#[test]
fn other_metrics_replay_as_recorded_and_one_that_is_lacking_is_named() {
    let mut setting = guide();
    let values = vec!["orders".to_owned()];
    let entity =
        Dimension { name: "EntityName".to_owned(), operator: DimensionOperator::Equals, values };
    setting.profiles[0].rules[0].trigger.metric =
        Metric { dimensions: vec![entity], ..Metric::named("ActiveMessages") };
    let queue = |name: &str, value| Series {
        name: "activemessages".to_owned(),
        dimensions: vec![("entityname".to_owned(), name.to_owned())],
        values: vec![Some(value); 20],
    };
    let (mut history, conditions) = (history(20, |_| 1.0), Conditions::default());

    history.series.push(queue("invoices", 0.0));
    let error = Backtest::run(&setting, &history, &conditions, &[Policy::Rules]).unwrap_err();
    assert!(
        matches!(error, Error::MissingMetric { metric, .. } if metric == "ActiveMessages (EntityName orders)")
    );

    history.series.push(queue("Orders", 100.0));
    assert_eq!(run(&setting, &history, &conditions, Policy::Rules).outcome.units[19], Units(4));
}

/// An hour of a file, recorded on 2 units. Each of `rows` follows each minute's time.
pub(crate) fn imported(setting: &Setting, header: &str, rows: &[&str]) -> History {
    let lines = (0..60)
        .flat_map(|it| rows.iter().map(move |row| format!("\n{},{row}", START + minutes(it))));
    let text = format!("time,{header}{}", lines.collect::<String>());
    let (setting, recorded_units) = (Some(setting.clone()), Some(Units(2)));
    let options = import::Options { setting, recorded_units, ..Default::default() };
    import::read(text.as_bytes(), &options).unwrap().history
}

/// The units at the end under the corrected rules, and the caveats.
fn ending(setting: &Setting, history: &History) -> Result<(u32, String), Error> {
    let conditions = Conditions::default();
    let backtest = Backtest::run(setting, history, &conditions, &[Policy::Rules])?;
    Ok((backtest.runs[0].outcome.units.last().unwrap().0, backtest.caveats().join("\n")))
}

/// The guide's setting, with a rule that scales out above 75 for each of `metrics`.
fn also_reading(metrics: &[Metric], statistic: Statistic) -> Setting {
    let mut setting = guide();
    for metric in metrics {
        let mut rule = setting.profiles[0].rules[0].clone();
        (rule.trigger.metric, rule.trigger.statistic) = (metric.clone(), statistic);
        setting.profiles[0].rules.push(rule);
    }
    setting
}

#[test]
fn an_idle_counter_is_zero_if_the_file_names_it() {
    let setting = also_reading(&[Metric::named("ThrottledRequests")], Statistic::Sum);
    let blank = imported(&setting, "CPU,ThrottledRequests", &["5,"]);
    let uncounted = imported(&setting, "Name,Total,Count", &["CPU,5,1", "ThrottledRequests,0,0"]);
    let mut once = imported(&setting, "CPU,ThrottledRequests", &["5,0"]);
    once.series[0].values[1..].fill(None);
    let reply = r#"{"value": [{"name": {"value": "ThrottledRequests"}, "timeseries": []}, {"name":
        {"value": "demand"}, "timeseries": [{"data": [{"timeStamp": "2030-01-13T09:00:00Z", "average": 1}]}]}]}"#;
    let series = import::read(reply.as_bytes(), &Default::default()).unwrap().history.series;
    let without_series = History { series, ..blank.clone() };
    for history in [blank, uncounted, once, without_series] {
        assert_eq!(ending(&setting, &history).unwrap().0, 1);
    }
    let error = ending(&setting, &imported(&setting, "CPU", &["5"])).unwrap_err();
    assert!(error.to_string().starts_with("the setting reads ThrottledRequests, which"));
}

#[test]
fn a_rule_reads_the_recorded_extreme_that_its_statistic_names() {
    let cpu = also_reading(&[Metric::named("NamespaceCpuUsage")], Statistic::Max);
    // On 4 units the peak is halved, and no longer above 75%.
    let peaky = imported(&cpu, "CPU (Avg),CPU (Max)", &["60,85"]);
    assert_eq!(ending(&cpu, &peaky), Ok((4, String::new())));
    let replicas = imported(&cpu, "Replica,CPU", &["a,100", "b,40", "c,40"]);
    assert_eq!(ending(&cpu, &replicas).unwrap().0, 4);
    let (units, caveats) = ending(&cpu, &imported(&cpu, "CPU", &["60"])).unwrap();
    assert!(units == 2 && caveats.contains("the maximum of the samples of CPU"), "{caveats}");

    let size = also_reading(&[Metric::named("Size")], Statistic::Min);
    let history = imported(&size, "CPU,Size,Size (Min)", &["50,90,10"]);
    assert_eq!(ending(&size, &history).unwrap().0, 2);
}

#[test]
fn a_rule_on_another_resource_reads_only_that_resources_series() {
    let of_queue = |queue: &str| Metric {
        resource: Some(format!("/namespaces/orders/queues/{queue}")),
        ..Metric::named("MessageCount")
    };
    let mut setting = also_reading(&[of_queue("a"), of_queue("b")], Statistic::Average);
    setting.profiles[0].rules[2].trigger.threshold = 1000.0;
    for (header, rows) in [
        ("CPU,MessageCount (EntityName a),MessageCount (EntityName b)", &["5,500,0"][..]),
        ("CPU,MessageCount (Resource a),MessageCount (Resource b)", &["5,500,0"]),
        ("Resource,Name,Value", &["orders,CPU,5", "a,MessageCount,500", "b,MessageCount,0"]),
    ] {
        assert_eq!(ending(&setting, &imported(&setting, header, rows)).unwrap().0, 1, "{header}");
    }
    let pooled = imported(&setting, "CPU,MessageCount", &["5,500"]);
    let error = ending(&setting, &pooled).unwrap_err().to_string();
    assert!(error.starts_with("the setting reads MessageCount (Resource a), which"), "{error}");
    assert!(ending(&also_reading(&[of_queue("a")], Statistic::Average), &pooled).unwrap().0 > 2);
}

#[test]
fn a_coarse_grain_gets_a_caveat() {
    let caveats = |grain| ending(&guide(), &History { grain, ..history(60, office) }).unwrap().1;
    assert_eq!(caveats(5), "");
    assert!(caveats(15).contains("every 15 minutes, which hides the peaks"));
}

#[test]
fn a_saturated_minute_overloads_any_size_up_to_the_recorded_one() {
    let (setting, conditions) = (guide(), Conditions::default());
    for (column, value, overloaded, best) in
        [("CPU", "100", 60, 4), ("CPU", "95", 60, 4), ("demand", "2", 0, 2)]
    {
        let history = imported(&setting, column, &[value]);
        let backtest = Backtest::run(&setting, &history, &conditions, &[]).unwrap();
        assert_eq!(backtest.recorded.unwrap().figures.overload_minutes, overloaded);
        assert_eq!([backtest.fixed.units[0], backtest.optimum.units[0]], [Units(best); 2]);
    }
}

#[test]
fn no_policy_sees_the_future_or_data_younger_than_the_lag() {
    for policy in Policy::ALL {
        let usual = units(&history(4 * DAY, office), policy);
        for from in [2 * DAY + 51, 2 * DAY + 530, 3 * DAY + 1073] {
            for other in [0.0, 40.0] {
                let parted = history(4 * DAY, |it| if it < from { office(it) } else { other });
                let parted = units(&parted, policy);
                // The first odd sample ends a minute later, is 5 minutes late, and acts 2 after.
                let blind = from + 1 + 5 + 2;
                assert_eq!(parted[..blind], usual[..blind], "{policy} from {from}");
                assert_ne!(parted, usual);
            }
        }
    }
}

#[test]
fn rules_on_cpu_do_not_see_demand_above_saturation() {
    let usual = units(&history(4 * DAY, office), Policy::Azure);
    let hidden = |it: usize| office(it) * if office(it) >= usual[it].into() { 9.0 } else { 1.0 };
    assert!((0..4 * DAY).any(|minute| hidden(minute) > office(minute)));
    assert_eq!(units(&history(4 * DAY, hidden), Policy::Azure), usual);
}

/// What a live loop holds: every sample up to the present, lag or no lag.
#[derive(Default)]
struct Live(HashMap<Metric, Vec<Point>>, DemandHistory);

impl Metrics for Live {
    fn points(&self, metric: &Metric) -> &[Point] {
        self.0.points(metric)
    }

    fn demand(&self) -> Option<&DemandHistory> {
        Some(&self.1)
    }
}

#[test]
fn a_loop_that_calls_at_any_second_decides_as_the_backtest_does() {
    let (setting, history, conditions) = (guide(), history(4 * DAY, office), Conditions::default());
    for policy in Policy::ALL {
        let options = conditions.options(policy);
        let (mut live, mut state) = (Live::default(), State::new(Units(2), Ladder::SERVICE_BUS));
        let (mut lands, mut decisions) = (0, Vec::new());
        for minute in 0..history.minutes() - 2 {
            let time = history.time(minute);
            if let Some(units) = state.resizing.take_if(|_| minute == lands) {
                (state.units, state.last_change) = (units, Some(time));
            }
            for second in [minute % 30, 59].into_iter().filter(|_| minute >= 15) {
                let now = time + SignedDuration::from_secs(second as i64);
                let decision = decide(&setting, &state, &live, now, &options);
                state.lessons.adopt(&decision);
                if decision.is_change() {
                    (state.resizing, lands) = (Some(decision.to), minute + 2);
                    decisions.push((lands, decision.to, decision.reason, decision.forecast));
                }
            }
            let (second, units, demand) = (time.as_second(), state.units, office(minute));
            let cpu = (100.0 * demand / f64::from(units)).min(100.0);
            let requests = 60_000.0 * demand;
            let throttled = requests * (1.0 - f64::from(units) / demand).max(0.0);
            let measured =
                [(Signal::Cpu, cpu), (Signal::Requests, requests), (Signal::Throttled, throttled)];
            for (signal, value) in measured {
                let points = live.0.entry(signal.metric().clone()).or_default();
                points.push(Point::single(second, value, units));
            }
            live.1.learn(&Load {
                second,
                units,
                cpu: Some(cpu),
                requests,
                throttled,
                ..Load::default()
            });
        }

        let changes = run(&setting, &history, &conditions, policy).changes.into_iter();
        let replayed =
            changes.map(|it| (it.minute, it.decision.to, it.decision.reason, it.decision.forecast));
        assert!(decisions.len() > 10);
        assert_eq!(decisions, replayed.collect::<Vec<_>>(), "{policy}");
    }
}

#[test]
fn a_profile_name_stays_text_in_the_report() {
    let mut setting = guide();
    setting.profiles[0].name = "</script><b>sale</b>".to_owned();
    setting.profiles[0].capacity.maximum = Units(2);
    let conditions = Conditions { start_units: Some(Units(8)), ..Conditions::default() };
    let history = history(60, office);
    let backtest = Backtest::run(&setting, &history, &conditions, &Policy::ALL).unwrap();
    let page = report::backtest(&backtest, &[], "<b>sale</b>");
    assert!(!page.contains("<b>sale") && !page.contains("\\u003cb>sale"));
    assert!(page.contains(r#"\"&lt;/script&gt;&lt;b&gt;sale&lt;/b&gt;\""#));
}

#[test]
fn azure_never_settles_on_some_constant_loads() {
    let conditions = Conditions { start_units: Some(Units(8)), ..Conditions::default() };
    let changes = run(&guide(), &history(DAY, |_| 1.6), &conditions, Policy::Azure).changes;
    assert!(changes.last().unwrap().minute > DAY - 40);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_corrected_rules_settle_under_any_constant_load(
        load in prop_oneof![0.0..20.0, 0.0..3.0, (0..80).prop_map(|quarters| f64::from(quarters) / 4.0)],
        lag in 0..=10_usize,
        delay in 0..=3_usize,
        step in 0..5_u32,
    ) {
        let (lag, delay, start_units) = (minutes(lag), minutes(delay), Some(Units(1 << step)));
        let conditions = Conditions { lag, delay, start_units, ..Conditions::default() };
        let changes = run(&guide(), &history(480, |_| load), &conditions, Policy::Rules).changes;
        prop_assert!(changes.iter().all(|change| change.minute < 180), "{changes:?}");
    }
}

#[test]
fn the_forecast_settles_on_a_size_that_keeps_the_users_headroom() {
    for load in [0.0, 0.5, 1.0, 1.9, 3.0, 4.0, 7.5, 15.0, 40.0] {
        let units = units(&history(4 * DAY, |_| load), Policy::Predictive);
        let last = &units[3 * DAY..];
        assert!(last.iter().all(|&units| units == last[0]), "{load}");
        let enough =
            Ladder::SERVICE_BUS.cover(load / 0.75)..=Ladder::SERVICE_BUS.cover(load * 1.1 / 0.75);
        assert!(enough.contains(&last[0]), "{load} got {}", last[0]);
    }
}

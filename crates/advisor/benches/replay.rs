//! How long a backtest and a tuning take, from the text of a CSV file to the figures.
//!
//! The load is synthetic: a daily and weekly cycle with noise and spikes, one row a minute.

use std::f64::consts::TAU;

use autobus_advisor::backtest::{Backtest, Conditions};
use autobus_advisor::tune::Tuning;
use autobus_advisor::{History, import};
use autobus_engine::{Billing, Policy, Setting};
use divan::Bencher;
use jiff::Timestamp;

fn main() {
    divan::main();
}

fn csv(weeks: i64) -> String {
    let row = |minute: i64| {
        let day = 3.0 - 2.2 * (minute as f64 * TAU / 1440.0).cos();
        let week = if minute / 1440 % 7 < 5 { 1.0 } else { 0.5 };
        let noise = 0.8 + (minute * minute % 1009) as f64 / 2500.0;
        let spike = if minute % 1913 < 20 { 2.0 } else { 1.0 };
        let time = Timestamp::from_second(1_768_176_000 + 60 * minute).unwrap();
        format!("{time},{:.3}\n", day * week * noise * spike)
    };
    std::iter::once("timestamp,demand\n".to_owned()).chain((0..weeks * 10_080).map(row)).collect()
}

fn bench<T>(bencher: Bencher<'_, '_>, weeks: i64, job: impl Fn(&Setting, &History) -> T) {
    let example = serde_json::from_str(include_str!("../../../examples/orders.json")).unwrap();
    let (setting, csv) = (autobus_arm::autoscale::parse(&example).unwrap().setting, csv(weeks));
    let read = || import::read(csv.as_bytes(), &import::Options::default()).unwrap().history;
    bencher.bench_local(|| job(&setting, &read()));
}

fn backtest(bencher: Bencher<'_, '_>, weeks: i64, policy: Policy, billing: Billing) {
    let overload_price = billing.overload_price();
    let conditions = Conditions { billing, overload_price, ..Conditions::default() };
    bench(bencher, weeks, |setting, history| {
        Backtest::run(setting, history, &conditions, &[policy]).unwrap().runs
    });
}

#[divan::bench(args = [8, 80], sample_count = 10)]
fn rules(bencher: Bencher<'_, '_>, weeks: i64) {
    backtest(bencher, weeks, Policy::Rules, Billing::HourlyPeak);
}

#[divan::bench(args = [Billing::HourlyPeak, Billing::Prorated], sample_count = 5)]
fn predictive_8_weeks(bencher: Bencher<'_, '_>, billing: Billing) {
    backtest(bencher, 8, Policy::Predictive, billing);
}

#[divan::bench(args = [1, 4], sample_count = 3)]
fn tune(bencher: Bencher<'_, '_>, weeks: i64) {
    let conditions = Conditions::default();
    bench(bencher, weeks, |setting, history| {
        Tuning::run(setting, history, &conditions, Policy::Azure, drop).unwrap().setting
    });
}

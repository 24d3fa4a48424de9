//! One history, as each tool and locale writes it.

use autobus_advisor::import::{self, CpuScale, DateOrder, DecimalMark, Error, Options};
use autobus_advisor::{History, Series};
use autobus_engine::{CPU, Ladder, Units, Zone};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::backtest::guide;

mod limits;
mod prometheus;
mod workbook;

fn expected() -> History {
    let values = vec![Some(1200.0), Some(3.0), None, Some(1234.5)];
    let demand = vec![Some(0.83), Some(1.0), None, Some(1.9425)];
    History {
        units: vec![Some(Units(2)); 4],
        saturated_minutes: 1,
        series: vec![Series { name: "ActiveMessages".to_owned(), dimensions: Vec::new(), values }],
        ..History::of_demand("2030-01-13T09:00:00Z".parse().unwrap(), demand)
    }
}

const FILES: [&str; 9] = [
    "timestamp,NamespaceCpuUsage,ActiveMessages,units
2030-01-13T09:00:00Z,41.5,1200,2
2030-01-13T09:01:00Z,50,3,2
2030-01-13T09:03:00Z,97.125,1234.5,2",
    // A German spreadsheet, newest first, with a title, blank rows, remarks and a footer.
    "sep=;\r\nAuslastung, Januar;;;\r\n;;;\r\nTimestamp;CPU %;activemessages;Bemerkung\r
13.01.2030 09:03;97,125;1.234,5;voll\r\n\r\n13.01.2030 09:02;;;\r\n13.01.2030 09:01;50;3;7\r
13.01.2030 09:00;41,5;1.200;\r\nSumme;188,625;;\r\n",
    "\u{feff}\"TimeGenerated [UTC]\",Resource,MetricName,Total,Count,Maximum,Average,TimeGrain
\"1/13/2030, 9:03:01.512 AM\",ORDERS,NamespaceCpuUsage,388.5,4,99,97.125,PT1M
\"1/13/2030, 9:00:00.000 AM\",ORDERS,ActiveMessages,\"1,200\",1,\"1,200\",\"1,200\",PT1M
\"1/13/2030, 9:02:00.000 AM\",ORDERS,NamespaceCpuUsage,0,0,0,0,PT1M
\"1/13/2030, 9:00:00.000 AM\",ORDERS,NamespaceCpuUsage,166,4,47,41.5,PT1M
\"1/13/2030, 9:01:00.000 AM\",ORDERS,NamespaceCpuUsage,200,4,60,50,PT1M
\"1/13/2030, 9:01:00.000 AM\",ORDERS,ActiveMessages,3,1,3,3,PT1M
\"1/13/2030, 9:03:00.000 AM\",ORDERS,ActiveMessages,2469,2,1300,1234.5,PT1M",
    "Timestamp            Name                                        Average
-------------------  ------------------------------------------  ---------
2030-01-13 09:00:00  CPU                                         41.5
2030-01-13 09:01:00  CPU                                         50.0
2030-01-13 09:02:00  CPU
2030-01-13 09:03:00  CPU                                         97.125
2030-01-13 09:00:00  Count of active messages in a Queue/Topic.  1200.0
2030-01-13 09:01:00  Count of active messages in a Queue/Topic.  3.0
2030-01-13 09:03:00  Count of active messages in a Queue/Topic.  1234.5",
    r#"{"cost": 0, "interval": "0:01:00", "timespan": null, "value": [
      {"name": {"value": "NamespaceCpuUsage", "localizedValue": "CPU"}, "errorMessage": null, "timeseries": [
        {"metadatavalues": [], "data": [
          {"timeStamp": "2030-01-13T09:00:00+00:00", "average": 41.5, "maximum": 47, "count": null},
          {"timeStamp": "2030-01-13T09:01:00+00:00", "average": 50},
          {"timeStamp": "2030-01-13T09:02:00+00:00", "average": 0, "count": 0},
          {"timeStamp": "2030-01-13T09:03:00+00:00", "average": 97.125}]}]}]}
    {"value": [{"name": {"value": "ActiveMessages"}, "timeseries": [{"data": [
          {"timeStamp": "2030-01-13T09:00:00Z", "average": 1200},
          {"timeStamp": "2030-01-13T09:01:00Z", "total": 6, "count": 2},
          {"timeStamp": "2030-01-13T09:03:00Z", "average": 1234.5}]}]}]}"#,
    "Date\tTime\tCPU (Max), orders\tCPU (Avg), orders\tavg_ActiveMessages
\t\t%\t%\tcount
2030-01-13\t09:00\t47\t41.5%\t1200\n2030-01-13\t09:01\t60\t50%\t3\n2030-01-13\t09:03\t99\t97.125%\t1234.5",
    r#"{"status": "success", "data": {"resultType": "matrix", "result": [
      {"metric": {"__name__": "azure_microsoft_servicebus_namespaces_namespacecpuusage_average_percent",
                  "resourceID": "/subscriptions/s/namespaces/orders", "job": "azure"},
       "values": [[1894525200, "41.5"], [1894525260, "50"], [1894525320, "NaN"], [1894525380.25, "97.125"]]}]}}
    [{"metric": {"__name__": "azurerm_resource_metric", "metric": "ActiveMessages", "aggregation": "average"},
      "values": [[1894525200, "1200"], [1894525260, "3"], [1894525380, "1234.5"]]}]"#,
    // Two exports that overlap, joined.
    "time,cpu,ActiveMessages\n1894525200,41.5,1200\n1894525260,50,3\ntime,cpu,ActiveMessages\n1894525260,50,3\n1894525380,97.125,1234.5",
    "timestamp,Replica,CPU\n2030-01-13T10:00+01:00,a,40\n2030-01-13T10:00+01:00,b,43",
];

fn on_two_units() -> Options {
    Options { recorded_units: Some(Units(2)), ..Options::default() }
}

fn read(text: &str, options: &Options) -> Result<History, Error> {
    import::read(text.as_bytes(), options).map(|imported| imported.history)
}

#[test]
fn every_format_gives_the_same_history() {
    let (replicas, whole) = FILES.split_last().unwrap();
    for text in whole {
        let history = read(text, &on_two_units()).unwrap();
        assert_eq!(History { maxima: Vec::new(), ..history.clone() }, expected(), "{text}");
        let utf16: Vec<_> =
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(import::read(&utf16, &on_two_units()).unwrap().history, history);
    }
    assert_eq!(
        import::read(include_bytes!("../fixtures/portal.xlsx"), &on_two_units()).unwrap().history,
        expected()
    );
    assert_eq!(read(replicas, &on_two_units()).unwrap().demand, expected().demand[..1]);
}

#[test]
fn a_written_history_reads_back_the_same() {
    let mut history = expected();
    history.series[0].dimensions.push(("EntityName".to_owned(), "new, old".to_owned()));
    let other = vec![(Series::RESOURCE.to_owned(), "billing".to_owned())];
    let cpu = |dimensions, value| Series {
        name: CPU.to_owned(),
        dimensions,
        values: vec![Some(value); 4],
    };
    history.series.push(cpu(other, 3.0));
    (history.minima, history.maxima) = (vec![cpu(Vec::new(), 7.0)], vec![cpu(Vec::new(), 99.0)]);
    for history in [history, History::of_demand(expected().start, expected().demand)] {
        let mut file = Vec::new();
        import::write_csv(&history, &mut file).unwrap();
        assert_eq!(import::read(&file, &Options::default()).unwrap().history, history);
    }
}

#[test]
fn a_written_history_has_no_number_that_reads_in_two_ways() {
    let mut history = expected();
    history.demand = vec![Some(1.0); 4];
    history.saturated_minutes = 0;
    history.series[0].values = vec![Some(1.234); 4];
    let mut file = Vec::new();
    import::write_csv(&history, &mut file).unwrap();
    assert_eq!(import::read(&file, &Options::default()).unwrap().history, history);
}

#[test]
fn a_longer_row_holds_a_level_and_shares_out_a_count() {
    let text = "timestamp,demand,IncomingMessages\n2030-01-13T09:00Z,1,10\n2030-01-13T09:02Z,2,30\n2030-01-13T09:06Z,3,0";
    let history = read(text, &Options::default()).unwrap();
    let spread = |values: [f64; 3]| {
        [Some(values[0]), Some(values[1]), None, Some(values[2])].map(|value| [value; 2]).concat()
    };
    assert_eq!(history.grain, 2);
    assert_eq!(history.demand, spread([1.0, 2.0, 3.0]));
    assert_eq!(history.series[0].values, spread([5.0, 15.0, 0.0]));
}

#[test]
fn local_times_follow_the_zone_through_the_hour_that_comes_twice() {
    let rows = ["01:30,1", "02:00,2", "02:30,3", "02:00,4", "02:30,5", "03:00,6"]
        .map(|row| format!("2030-10-27 {row}\n"));
    let options =
        Options { zone: Zone::named("W. Europe Standard Time").ok(), ..Options::default() };
    for rows in [rows.concat(), rows.iter().rev().cloned().collect()] {
        let history = read(&format!("timestamp,demand\n{rows}"), &options).unwrap();
        assert_eq!(history.start.to_string(), "2030-10-26T23:30:00Z");
        assert_eq!(
            history.demand.iter().step_by(30).flatten().collect::<Vec<_>>(),
            [&1.0, &2.0, &3.0, &4.0, &5.0, &6.0]
        );
    }
}

#[test]
fn what_is_ambiguous_is_refused_until_an_option_settles_it() {
    let none = Options::default;
    let cases = [
        ("timestamp,CPU\n2030-01-13T09:00Z,50", "--recorded-units", on_two_units()),
        (
            "timestamp,demand\n01/02/2030 09:00,1",
            "--date-order",
            Options { date_order: Some(DateOrder::DayFirst), ..none() },
        ),
        (
            "timestamp,Size\n2030-01-13T09:00Z,\"1,234\"",
            "--decimal",
            Options { decimal_mark: Some(DecimalMark::Point), ..none() },
        ),
        (
            "timestamp;Size\n2030-01-13T09:00Z;1.234",
            "--decimal",
            Options { decimal_mark: Some(DecimalMark::Comma), ..none() },
        ),
        (
            "timestamp,demand\n30-01-13 09:00,1",
            "--date-order",
            Options { date_order: Some(DateOrder::YearFirst), ..none() },
        ),
        (
            "timestamp,CPU,units\n2030-01-13T09:00Z,0.4,2",
            "--cpu-as",
            Options { cpu_scale: Some(CpuScale::Fraction), ..none() },
        ),
        (
            "Time,\"CPU (Avg), a\",\"CPU (Avg), b\"\n2030-01-13T09:00Z,5,6",
            "--resource",
            Options { resource: Some("b".to_owned()), ..on_two_units() },
        ),
        (
            "2030-01-13T09:00Z,1",
            "--columns",
            Options { columns: vec!["demand".to_owned()], ..none() },
        ),
        (
            "time,Resource,demand\n2030-01-13T09:00Z,a,1\n2030-01-13T09:00Z,b,2",
            "--resource",
            Options { resource: Some("B".to_owned()), ..none() },
        ),
    ];
    for (text, option, options) in cases {
        let message = read(text, &none()).unwrap_err().to_string();
        assert!(message.contains(option), "{message}");
        assert_eq!(read(text, &options).map(|history| history.minutes()), Ok(1), "{text}");
    }
}

#[test]
fn a_bad_row_is_named() {
    for (rows, message) in [
        ("\n2030-01-13T09:01Z,lots", "line 4: `lots` in the column `demand` is not a number"),
        ("2030-01-13T09:01Z,-1", "line 3: `-1` in the column `demand` is not 0 or more"),
        ("2030-01-13T09:01Z,1,5", "line 3: the row has more cells"),
        ("2030-13-13T09:01Z,1", "line 3: `2030-13-13T09:01Z` is not a date and time"),
        ("soon,1\n2030-01-13T09:02Z,1", "line 3: `soon` is not a date and time"),
        ("2030-01-13T09:00Z,2", "demand has two values for 2030-01-13T09:00:00Z, 1 and 2"),
        (
            "2300-01-13T09:00Z,2",
            "the times run from 2030-01-13T09:00:00Z to 2300-01-13T09:00:00Z, more than 5 years",
        ),
    ] {
        let error =
            read(&format!("timestamp,demand\n2030-01-13T09:00Z,1\n{rows}"), &Options::default())
                .unwrap_err();
        assert!(error.to_string().starts_with(message), "{error}");
    }
}

/// What the command line passes for a setting on the CPU of `orders`.
fn for_orders() -> Options {
    let (target, ladder) = (Some("/namespaces/orders".to_owned()), Some(Ladder::SERVICE_BUS));
    Options { setting: Some(guide()), target, ladder, ..on_two_units() }
}

fn notes(text: &str) -> String {
    import::read(text.as_bytes(), &for_orders()).unwrap().notes.join("\n")
}

/// A header, and a row for each of `count` numbers.
fn table(header: &str, count: usize, row: impl Fn(usize) -> String) -> String {
    std::iter::once(header.to_owned()).chain((0..count).map(row)).collect::<Vec<_>>().join("\n")
}

#[test]
fn every_layout_of_one_minute_gives_its_demand() {
    for text in [
        "TimeGenerated,MetricName,Total,Count\n2030-01-13T09:00Z,NamespaceCpuUsage,200,4",
        "TimeGenerated,MetricName,max_Average,avg_Average\n2030-01-13T09:00Z,NamespaceCpuUsage,80,50",
        "Time,\"CPU (Avg), billing\",\"CPU (Avg), orders\"\n2030-01-13T09:00Z,5,50",
        "time,Resource,CPU\n2030-01-13T08:00Z,billing,5\n2030-01-13T09:00Z,ORDERS,50",
        "Resource,billing,orders,orders\nMetric,CPU,CPU,CPU\nAggregation,Avg,Max,Avg\nDate,,,\n2030-01-13T09:00Z,5,80,50",
        "Metric,CPU\n47496.375,50",
        "CPU,\n50,2030-01-13T09:00Z",
        "Timestamp (UTC+05:30),CPU\n2030-01-13 14:30,50",
    ] {
        let history = read(text, &for_orders()).unwrap();
        assert_eq!((history.start, history.demand), (expected().start, vec![Some(1.0)]), "{text}");
    }
}

#[test]
fn a_named_zone_yields_only_to_a_header_that_says_plain_utc() {
    let options = Options { zone: Zone::named("Europe/Berlin").ok(), ..Options::default() };
    for (header, start) in [("Time [UTC]", "09:00"), ("Time (UTC+01:00)", "07:00")] {
        let history = read(&format!("{header},demand\n2030-07-13 09:00,1"), &options).unwrap();
        assert_eq!(history.start.to_string(), format!("2030-07-13T{start}:00Z"));
    }
}

#[test]
fn a_short_year_may_come_first() {
    for days in [["30-01-13", "30-01-14"], ["13-01-30", "14-01-30"], ["01-13-30", "01-14-30"]] {
        let text = table("time,demand", 2, |row| format!("{} 09:00,1", days[row]));
        assert_eq!(read(&text, &Options::default()).unwrap().start, expected().start, "{text}");
    }
}

#[test]
fn cpu_is_read_as_a_percentage() {
    // Its cells show 41.50%, 50% and 0.50%. The last holds 0.5, and has the sign in quotes.
    let workbook = import::read(include_bytes!("../fixtures/percent.xlsx"), &on_two_units());
    assert_eq!(workbook.unwrap().history.demand, [Some(0.83), Some(1.0), Some(0.01)]);

    let fractions = Options { cpu_scale: Some(CpuScale::Fraction), ..on_two_units() };
    assert_eq!(read("time,CPU\n2030-01-13T09:00Z,0.5", &fractions).unwrap().demand, [Some(1.0)]);
    let idle = "time,NamespaceCpuUsage\n2030-01-13T09:00Z,0.5";
    assert_eq!(read(idle, &on_two_units()).unwrap().demand, [Some(0.01)]);
    assert!(notes(idle).contains("never passes 1%"));
    let summed = read("time,CPU\n2030-01-13T09:00Z,400", &on_two_units()).unwrap_err();
    assert!(summed.to_string().contains("is 400 at 2030-01-13T09:00:00Z"), "{summed}");
}

#[test]
fn equal_rows_of_a_counter_add_up_unless_the_exports_overlap() {
    let total = |rows: &str| {
        let text = format!("time,MetricName,Total\n{}", rows.repeat(2));
        read(&text, &on_two_units()).unwrap().series[0].values[0]
    };
    let counter = "2030-01-13T09:00Z,IncomingMessages,1000\n";
    assert_eq!(total(counter), Some(2000.0));
    assert_eq!(total(&format!("{counter}2030-01-13T09:00Z,CPU,50\n")), Some(1000.0));
}

#[test]
fn metrics_of_another_namespace_than_the_target_get_a_note() {
    let note = notes("time,Resource,CPU\n2030-01-13T09:00Z,BILLING,5");
    assert_eq!(note, "the metrics are those of `billing`, but the setting is for `orders`");
}

#[test]
fn past_units_may_be_what_the_autoscale_setting_observed() {
    let reply = |resource: &str, name: &str, values: [f64; 2]| {
        let point = |minute: usize| {
            let time = format!("2030-01-13T09:0{minute}:00Z");
            serde_json::json!({"timeStamp": time, "average": values[minute]})
        };
        let id = format!("{resource}/providers/Microsoft.Insights/metrics/{name}");
        let series = [serde_json::json!({"data": [point(0), point(1)]})];
        serde_json::json!({"value": [{"id": id, "name": {"value": name}, "timeseries": series}]})
            .to_string()
    };
    let replies = reply("/namespaces/orders", CPU, [50.0; 2])
        + &reply("/autoscalesettings/scale", "ObservedCapacity", [4.0, 6.5]);
    let csv = "time,CPU,ObservedCapacity\n2030-01-13T09:00Z,50,4\n2030-01-13T09:01Z,50,6.5";
    for text in [&replies, csv] {
        assert_eq!(read(text, &for_orders()).unwrap().units, [Some(Units(4)), Some(Units(8))]);
    }
    let both = replies + &reply("/autoscalesettings/other", "ObservedCapacity", [1.0; 2]);
    assert_eq!(read(&both, &for_orders()), Err(Error::Observers("other and scale".to_owned())));
}

#[test]
fn rows_that_name_no_metric_hold_nothing() {
    assert_eq!(
        read("time,MetricName,Total\n2030-01-13T09:00Z,,5", &for_orders()),
        Err(Error::Empty)
    );
}

#[test]
fn a_stray_time_is_named() {
    let year = |row| if row == 7 { 2029 } else { 2030 };
    let text = table("time,demand", 20, |row| format!("{}-01-13T09:{row:02}Z,1", year(row)));
    let error = read(&text, &Options::default()).unwrap_err().to_string();
    assert!(error.starts_with("the time 2029-01-13T09:07:00Z lies 365 days from"), "{error}");
}

#[test]
fn rows_in_wrong_years_are_refused_however_they_lie() {
    let fortnight = |year_of: fn(usize) -> usize| {
        let text = table("time,demand", 14 * 24, |hour| {
            format!("{}-01-{:02}T{:02}:00Z,1", year_of(hour), 1 + hour / 24, hour % 24)
        });
        read(&text, &Options::default()).unwrap_err().to_string()
    };
    let scattered = fortnight(|hour| if hour % 100 == 50 { 2029 - hour / 100 } else { 2030 });
    assert!(scattered.starts_with("3 times, from 2027-01-11T10:00:00Z to 2029-"), "{scattered}");
    let whole_days = fortnight(|hour| if hour >= 11 * 24 { 2033 } else { 2030 });
    assert!(whole_days.starts_with("72 times, from 2033-01-12T00:00:00Z"), "{whole_days}");
}

#[test]
fn a_gap_of_days_between_two_exports_is_only_a_gap() {
    let text = table("time,demand", 96, |hour| {
        format!("2030-01-{:02}T{:02}:00Z,1", [1, 2, 8, 9][hour / 24], hour % 24)
    });
    assert_eq!(read(&text, &Options::default()).unwrap().minutes(), 9 * 24 * 60);
}

#[test]
fn a_column_with_an_unknown_name_suggests_naming_it() {
    let text = "when,load,Size\n2030-01-13T09:00Z,50,2";
    let error = read(text, &for_orders()).unwrap_err().to_string();
    assert!(
        error.starts_with("no metric is called `load`") && error.contains("--columns"),
        "{error}"
    );
    let named = Options { columns: vec!["CPU".to_owned()], ..for_orders() };
    assert_eq!(read(text, &named).unwrap().demand, [Some(1.0)]);
}

#[test]
fn what_the_policies_watch_is_read_although_no_rule_names_it() {
    let text = "time,CPU,ThrottledRequests,Size\n2030-01-13T09:00Z,50,7,9";
    let series = read(text, &for_orders()).unwrap().series;
    let values: Vec<_> = series.iter().map(|it| (it.name.as_str(), it.values.as_slice())).collect();
    assert_eq!(values, [("Size", &[][..]), ("ThrottledRequests", &[Some(7.0)])]);
}

#[test]
fn a_line_is_counted_whatever_ends_it() {
    for ending in ["\n", "\r\n", "\r"] {
        let text = ["title", "", "time,demand", "2030-01-13T09:00Z,1", "", "2030-01-13T09:01Z,x"];
        let error = read(&text.join(ending), &Options::default()).unwrap_err();
        assert!(matches!(error, Error::Row { line: 6, .. }), "{ending:?}: {error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_gives_an_error_or_a_history_whose_columns_agree(
        file in select(&FILES[..]),
        edits in prop::collection::vec((any::<Index>(), 0..6_usize, r#"[-+,;.:/"\n\t é0-9TZ]{0,3}|9999|1e308"#), 1..4),
    ) {
        let mut text = file.to_owned();
        for (at, length, insertion) in edits {
            let start = text.floor_char_boundary(at.index(text.len()));
            text.replace_range(start..text.ceil_char_boundary(start + length), &insertion);
        }
        if let Ok(history) = read(&text, &on_two_units()) {
            prop_assert_eq!(history.units.len(), history.minutes());
            prop_assert!(history.series.iter().all(|series| [0, history.minutes()].contains(&series.values.len())));
            prop_assert!(history.demand.iter().flatten().all(|demand| (0.0..f64::INFINITY).contains(demand)));
        }
    }
}

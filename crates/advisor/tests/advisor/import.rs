//! One history, as each tool and locale writes it.

use autobus_advisor::import::{self, DateOrder, Error, Options};
use autobus_advisor::{History, Series};
use autobus_engine::{Units, Zone};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

fn expected() -> History {
    let values = vec![Some(1200.0), Some(3.0), None, Some(1234.5)];
    History {
        start: "2030-01-13T09:00:00Z".parse().unwrap(),
        demand: vec![Some(0.83), Some(1.0), None, Some(1.9425)],
        units: vec![Some(Units(2)); 4],
        saturated_minutes: 1,
        series: vec![Series { name: "ActiveMessages".to_owned(), dimensions: Vec::new(), values }],
    }
}

const FILES: [&str; 8] = [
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
        assert_eq!(read(text, &on_two_units()), Ok(expected()), "{text}");
        let utf16: Vec<_> =
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(import::read(&utf16, &on_two_units()).unwrap().history, expected());
    }
    assert_eq!(
        import::read(include_bytes!("fixtures/portal.xlsx"), &on_two_units()).unwrap().history,
        expected()
    );
    assert_eq!(read(replicas, &on_two_units()).unwrap().demand, expected().demand[..1]);
}

#[test]
fn a_written_history_reads_back_the_same() {
    let mut history = expected();
    history.series[0].dimensions.push(("EntityName".to_owned(), "new, old".to_owned()));
    for history in [history, History::of_demand(expected().start, expected().demand)] {
        let mut file = Vec::new();
        import::write_csv(&history, &mut file).unwrap();
        assert_eq!(import::read(&file, &Options::default()).unwrap().history, history);
    }
}

#[test]
fn a_longer_row_holds_a_level_and_shares_out_a_count() {
    let text = "timestamp,demand,IncomingMessages\n2030-01-13T09:00Z,1,10\n2030-01-13T09:02Z,2,30\n2030-01-13T09:06Z,3,0";
    let history = read(text, &Options::default()).unwrap();
    let spread = |values: [f64; 3]| {
        [Some(values[0]), Some(values[1]), None, Some(values[2])].map(|value| [value; 2]).concat()
    };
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
            Options { decimal_comma: Some(false), ..none() },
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
            prop_assert!(history.series.iter().all(|series| series.values.len() == history.minutes()));
            prop_assert!(history.demand.iter().flatten().all(|demand| (0.0..f64::INFINITY).contains(demand)));
        }
    }
}

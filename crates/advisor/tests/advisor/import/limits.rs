//! Files that would take far more memory than their size suggests.

use autobus_advisor::import::{Error, Options};

use super::{for_orders, on_two_units, read, table};

#[test]
fn only_the_series_that_rules_read_count_against_the_limit_on_values() {
    let mut text = table("time,Name,EntityName,Average", 400, |queue| {
        format!("2030-01-01T00:00Z,Messages,q{queue},3")
    });
    text += "\n2030-01-01T00:01Z,CPU,,30\n2030-04-01T00:00Z,CPU,,30";
    let error = read(&text, &on_two_units()).unwrap_err().to_string();
    assert!(error.starts_with("401 series of 129,601 minutes are more than 40,000,000"), "{error}");
    let history = read(&text, &for_orders()).unwrap();
    assert!(history.has_demand() && history.series.iter().all(|series| series.values.is_empty()));
}

#[test]
fn the_count_of_series_has_a_limit() {
    let header = format!("time,EntityName{}", ",Size".repeat(1000));
    let text = table(&header, 101, |queue| format!("2030-01-13T09:00Z,q{queue},1"));
    let error = read(&text, &Options::default()).unwrap_err();
    assert_eq!(error, Error::TooLarge("the file has more than 100,000 series".to_owned()));
}

#[test]
fn an_endless_row_is_refused() {
    for cells in [",", ",\"\n\""] {
        let error = |rows: usize| {
            let text = table("time,demand", rows, |_| "2030-01-13T09:00Z,1".to_owned());
            read(&(text + &cells.repeat(2 << 20)), &Options::default()).unwrap_err().to_string()
        };
        assert_eq!(error(1), "the file has more than 2,000 columns, which is the limit");
        assert_eq!(error(300), "the row on line 301 is over 1 MiB, which is the limit");
    }
}

#[test]
fn json_of_countless_empty_objects_is_refused() {
    let series = "{},".repeat(8_000_000);
    let text =
        format!(r#"{{"value": [{{"name": {{"value": "CPU"}}, "timeseries": [{series}{{}}]}}]}}"#);
    let error = read(&text, &Options::default()).unwrap_err();
    assert_eq!(error, Error::TooLarge("the file has more than 8,000,000 JSON objects".to_owned()));
}

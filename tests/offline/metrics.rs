//! Reading a history of metrics from a file.

use std::fs;
use std::process::Command;

use crate::explain::ORDERS;
use crate::{Run, autobus};

#[test]
fn times_with_no_zone_are_refused_where_a_schedule_depends_on_them() {
    let folder = tempfile::tempdir().unwrap();
    let [history, tuned] = ["history.csv", "tuned.json"].map(|name| folder.path().join(name));
    fs::write(&history, "timestamp,demand\n2030-01-14 09:00,1\n2030-01-14 09:01,2\n").unwrap();
    let [history, tuned] = [&history, &tuned].map(|path| path.to_str().unwrap());

    let judged = ["backtest", "office-hours.json", history];
    for arguments in [&judged[..], &["tune", ORDERS, history, "--out", tuned]] {
        let run = autobus(arguments);
        assert_eq!(run.status, 2);
        assert!(run.stderr.contains("line 2: `2030-01-14 09:00` names no time zone"));
        assert!(run.stderr.contains("--time-zone"), "{}", run.stderr);
    }
    assert_eq!(autobus(&[&judged[..], &["--time-zone", "Europe/Berlin"]].concat()).status, 0);

    let without_schedule = autobus(&["backtest", ORDERS, history]);
    assert_eq!(without_schedule.status, 0);
    assert!(without_schedule.stderr.contains("taken as UTC"));
}

/// Short rows cost the most memory for their size.
#[test]
#[cfg(target_os = "linux")]
fn a_file_of_short_rows_takes_under_six_times_its_size_in_memory() {
    let rows = (0..1_000_000).map(|second| format!("{},1\n", 1_894_525_200 + second));
    let text = "timestamp,demand\n".to_owned() + &rows.collect::<String>();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, &text).unwrap();
    let capped = format!("ulimit -d {}; exec \"$@\"", 6 * text.len() / 1024);
    let run = Run::of(
        Command::new("sh")
            .args(["-c", &capped, "sh", env!("CARGO_BIN_EXE_autobus")])
            .args(["backtest", "--policy=azure", ORDERS])
            .arg(file.path())
            .env("RAYON_NUM_THREADS", "2"),
    );
    assert_eq!(run.status, 0, "{}", run.stderr);
}

//! `autobus explain`: a setting's week, or one decision and why.

use std::collections::HashMap;

use anyhow::{Context, ensure};
use autobus_arm::words::did_you_mean;
use autobus_engine::words::{self, capitalised};
use autobus_engine::{
    Ladder, Lessons, Metric, Options, Period, Point, Policy, Record, Sampling, Setting, Signal,
    State, Units, Zone, decide,
};
use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::input::SettingArgs;
use crate::output::{self, Format, Status};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    setting: SettingArgs,

    /// Show the week that holds this date, in the setting's zone [default: this week]
    #[arg(long, value_name = "DATE", value_parser = moment, conflicts_with = "at")]
    week: Option<Moment>,

    /// Make one decision at this time: RFC 3339 (UTC if it has no offset), or `now`
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Timestamp>,

    /// The units in force [default: the profile's default]
    #[arg(long, value_name = "N", requires = "at")]
    units: Option<Units>,

    /// When the last change took effect [default: long ago]
    #[arg(long, value_name = "TIME", value_parser = time, requires = "at")]
    last_scale: Option<Timestamp>,

    /// The units before that change, on which the older samples were taken [default: --units]
    #[arg(long, value_name = "N", requires = "last_scale")]
    previous_units: Option<Units>,

    /// A metric: one value throughout, or one for each minute, oldest first and ending at --at.
    /// A metric that is not given is missing. NAME may have dimensions, written as the answer
    /// shows them: "ActiveMessages (EntityName orders)"
    #[arg(long = "metric", value_name = "NAME=V[,V...]", value_parser = given, requires = "at")]
    metrics: Vec<Given>,

    /// azure, rules or predictive [default: the setting's own]
    #[arg(long, value_name = "POLICY")]
    policy: Option<Policy>,
}

/// A time from the command line, which may leave its zone open.
#[derive(Clone, Copy)]
enum Moment {
    Instant(Timestamp),
    Local(DateTime),
}

/// A metric from the command line. An empty place in its list is a gap.
#[derive(Clone)]
struct Given {
    name: String,
    values: Vec<Option<f64>>,
}

#[derive(Serialize)]
struct Explanation {
    profile: Option<String>,
    units: Units,
    reasons: Vec<String>,
    from: Units,
    policy: Policy,
}

#[derive(Serialize)]
struct Week<'a> {
    zone: Zone,
    periods: Vec<WeekPeriod<'a>>,
}

#[derive(Serialize)]
struct WeekPeriod<'a> {
    start: Timestamp,
    end: Timestamp,
    profile: Option<&'a str>,
    minimum: Option<Units>,
    maximum: Option<Units>,
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    let loaded = args.setting.load_to_run()?;
    let setting = &loaded.setting;
    if let Some(at) = args.at {
        let explanation = explain(&args, setting, loaded.found.ladder, at)?;
        format.print(&explanation, |it| it.reasons.join("\n  "))?;
    } else {
        let zone = setting.zone().cloned().unwrap_or_else(Zone::utc);
        let periods = setting.week(args.week.map_or_else(Timestamp::now, |it| it.in_zone(&zone)));
        let week = Week { zone, periods: periods.iter().map(|it| describe(setting, it)).collect() };
        format.print(&week, |week| week_text(setting, &periods, &week.zone))?;
    }
    Ok(Status::Fine)
}

fn explain(
    args: &Args,
    setting: &Setting,
    ladder: Ladder,
    at: Timestamp,
) -> anyhow::Result<Explanation> {
    ensure!(args.last_scale.is_none_or(|last| last <= at), "--last-scale is later than --at");
    let profile = setting.profiles.get(setting.profile_at(at).unwrap_or(0));
    let default = profile.map(|profile| profile.capacity.on(ladder).default);
    let units = args.units.or(default).context("give the units in force with --units")?;
    ensure!(units.0 > 0 || ladder == Ladder::Any, "a namespace has at least 1 unit");
    let state = State { last_change: args.last_scale, ..State::new(units, ladder) };

    let by_seconds = setting.rules().any(|rule| rule.trigger.grain < SignedDuration::from_mins(1));
    let sampling = if by_seconds { Sampling::LOCAL } else { Sampling::azure(SignedDuration::ZERO) };
    let options = Options::new(args.policy.unwrap_or(setting.policy()), sampling);
    let units_at = |second: i64| {
        let earlier = args.last_scale.is_some_and(|last| second < last.as_second());
        args.previous_units.filter(|_| earlier).unwrap_or(units)
    };

    let hour = 60 * Lessons::HOUR as i64;
    let longest = setting.rules().map(|rule| rule.trigger.window.as_secs()).fold(hour, i64::max);
    let (step, end) = (sampling.resolution.as_secs(), sampling.horizon(at));
    let points = |given: &Given| -> Vec<Point> {
        let point = |back: i64| {
            let second = end - back * step;
            let value = given.value((back - 1) * step / 60)?;
            Some(Point::single(second, value, units_at(second)))
        };
        (1..=longest / step).rev().filter_map(point).collect()
    };
    let signals = Signal::ON_AZURE.map(Signal::metric);
    let metrics_read = || setting.rules().map(|rule| &rule.trigger.metric).chain(signals);
    let series = |metric: &Metric| {
        let given = args.metrics.iter().filter(|given| given.names(metric));
        // A name with dimensions wins over the one without.
        Some((metric.clone(), points(given.max_by_key(|given| given.name.contains('('))?)))
    };
    let metrics: HashMap<_, _> = metrics_read().filter_map(series).collect();
    for given in args.metrics.iter().filter(|given| !metrics_read().any(|it| given.names(it))) {
        let names: Vec<_> =
            metrics_read().map(|it| format!("{}{}", it.name, words::dimensions(it))).collect();
        let hint = did_you_mean(&given.name, names.iter().map(String::as_str));
        eprintln!("note: no rule and no guard reads `{}`{hint}", given.name);
    }

    let record = Record::new(decide(setting, &state, &metrics, at, &options), setting, &options);
    let (mut reasons, policy) = (record.reasons(), options.policy);
    if let Some(zone) = setting.zone() {
        let local = zone.local(at).strftime("%A %-d %B %Y, %H:%M");
        reasons.insert(1, format!("On the schedule's clock it is {local} ({zone})."));
    }
    Ok(Explanation {
        units: record.decision.to,
        profile: record.profile,
        reasons,
        from: units,
        policy,
    })
}

impl Moment {
    fn in_zone(self, zone: &Zone) -> Timestamp {
        match self {
            Self::Instant(time) => time,
            Self::Local(local) => zone.instant(local),
        }
    }
}

impl Given {
    /// Whether this is the metric's name in rules, in the portal or in our own sentences, with its
    /// dimensions or without.
    fn names(&self, metric: &Metric) -> bool {
        let shown = autobus_arm::metrics::find(&metric.name).map(|known| known.display_name);
        let dimensions = words::dimensions(metric);
        let names = std::iter::once(metric.name.as_str()).chain(shown);
        names
            .flat_map(|name| [name.to_owned(), format!("{name}{dimensions}")])
            .chain([words::metric(metric)])
            .any(|name| name.eq_ignore_ascii_case(&self.name))
    }

    /// The value in the minute that ended this many minutes before the decision.
    fn value(&self, minutes_back: i64) -> Option<f64> {
        match self.values[..] {
            [throughout] => throughout,
            _ => *self.values.iter().rev().nth(minutes_back as usize)?,
        }
    }
}

fn describe<'a>(setting: &'a Setting, period: &Period) -> WeekPeriod<'a> {
    let profile = period.profile.map(|index| &setting.profiles[index]);
    WeekPeriod {
        start: period.start,
        end: period.end,
        profile: profile.map(|profile| profile.name.as_str()),
        minimum: profile.map(|profile| profile.capacity.minimum),
        maximum: profile.map(|profile| profile.capacity.maximum),
    }
}

fn week_text(setting: &Setting, periods: &[Period], zone: &Zone) -> String {
    let clock = |time| zone.local(time).strftime("%a %H:%M").to_string();
    let rows = periods.iter().map(|period| {
        let (name, bounds) = match period.profile.map(|index| (index, &setting.profiles[index])) {
            Some((index, it)) => {
                (format!("{}. {}", index + 1, it.label()), words::bounds(it.capacity))
            }
            None => ("no profile".to_owned(), "nothing scales".to_owned()),
        };
        [clock(period.start), clock(period.end), bounds, name]
    });
    let monday = periods.first().map(|it| zone.local(it.start).strftime("%-d %B %Y").to_string());
    let mut text = format!(
        "The week of {} ({zone})\n\n{}\n",
        monday.unwrap_or_default(),
        output::table(["From", "Until", "Size", "Profile"], rows).trim_fmt(),
    );
    for (index, profile) in setting.profiles.iter().enumerate() {
        let runs = periods.iter().any(|period| period.profile == Some(index));
        let idle = if runs { "" } else { " It does not run this week." };
        let (label, when) = (profile.label(), words::profile(profile));
        text += &format!("\n{}. {label}\n   {}.{idle}\n", index + 1, capitalised(&when));
        for rule in &profile.rules {
            text += &format!("   - {}\n", capitalised(&words::rule(rule)));
        }
    }
    text
}

fn moment(text: &str) -> anyhow::Result<Moment> {
    if text.eq_ignore_ascii_case("now") {
        return Ok(Moment::Instant(Timestamp::now()));
    }
    let moment = text.parse().map(Moment::Instant).or_else(|_| text.parse().map(Moment::Local));
    moment.ok().context("write a time such as 2030-01-14T12:00:00Z")
}

pub(super) fn time(text: &str) -> anyhow::Result<Timestamp> {
    Ok(moment(text)?.in_zone(&Zone::utc()))
}

fn given(text: &str) -> anyhow::Result<Given> {
    let (name, values) = text.split_once('=').context("write NAME=VALUE")?;
    let value = |text: &str| match text.trim().trim_end_matches('%') {
        "" => Ok(None),
        number => {
            let finite = number.parse().ok().filter(|it: &f64| it.is_finite());
            finite.map(Some).with_context(|| format!("`{number}` is not a number"))
        }
    };
    let values = values.split(',').map(value).collect::<Result<_, _>>()?;
    Ok(Given { name: name.trim().to_owned(), values })
}

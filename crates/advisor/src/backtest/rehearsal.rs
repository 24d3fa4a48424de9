//! A backtest whose scored minutes are served by a real namespace, in place of the model.
//!
//! The warm-up is simulated as ever, so both start from the same units, cooldowns and forecast.

use std::ops::Range;

use autobus_engine::words::{count, number};
use autobus_engine::{Load, Setting, Units};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::namespace::{Namespace, Served};
use super::{Backtest, Conditions, Error, Model, Replay, Run, minutes};
use crate::History;

/// A minute for the real namespace to serve.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Cue {
    /// When it began in the history.
    pub time: Timestamp,
    /// The size to serve it on.
    pub units: Units,
    /// The CPU to ask for, in units.
    pub demand: f64,
}

/// How the real namespace served a minute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Measured {
    /// Its CPU, in percent.
    pub cpu: f64,
    /// The share of its requests that it counted as throttled.
    pub throttled_share: f64,
    /// The share of the messages that the sender gave up on.
    pub unsent_share: f64,
}

/// One minute that was played.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Played {
    #[serde(skip)]
    pub(crate) minute: usize,
    /// What was asked.
    #[serde(flatten)]
    pub cue: Cue,
    /// What happened.
    #[serde(flatten)]
    pub measured: Measured,
    /// The CPU that the model gives for the same demand on the same units.
    pub simulated_cpu: f64,
}

/// One policy on a real namespace, beside its backtest.
#[derive(Clone, Debug)]
pub struct Rehearsal<'a> {
    /// What the model said.
    pub backtest: Backtest<'a>,
    /// What happened.
    pub measured: Run,
    /// Each minute that was played, oldest first. Gaps in the history are not.
    pub played: Vec<Played>,
    /// The history with each played minute's need as it turned out.
    pub(crate) as_measured: Replay<'a>,
}

impl Measured {
    /// Whether enough requests were throttled to be overload.
    pub fn is_overloaded(&self) -> bool {
        self.throttled_share >= Load::THROTTLED_SHARE
    }

    /// Whether messages were given up although the namespace had CPU to spare.
    fn is_starved(&self) -> bool {
        self.unsent_share >= Load::THROTTLED_SHARE && !self.is_overloaded()
    }
}

impl Played {
    /// The least units that would have served it.
    ///
    /// Azure counts the requests that it refuses, and that share tells how short it is. The broker
    /// counts the sends that wait, which is all of them in the mildest overload. So the depth comes
    /// from what the sender gave up on.
    fn need(&self) -> f64 {
        let units = f64::from(self.cue.units);
        if !self.measured.is_overloaded() {
            return self.cue.demand.min(units);
        }
        let load = Load { requests: 1.0, throttled: self.measured.unsent_share, ..Load::default() };
        (units / load.served_share()).max(units.next_up())
    }
}

impl<'a> Rehearsal<'a> {
    /// Ends a history `length` after `from`, and makes all before `from` the warm-up. By default
    /// `from` is where the warm-up ends already.
    pub fn frame(
        history: &mut History,
        conditions: &mut Conditions,
        from: Option<Timestamp>,
        length: SignedDuration,
    ) -> Result<(), Error> {
        let known = history.units.iter().position(Option::is_some).unwrap_or(0);
        let (start, end) = (history.time(known), history.end());
        if let Some(from) = from {
            if !(start..end).contains(&from) {
                return Err(Error::OutsideHistory { time: from, start, end });
            }
            conditions.warmup = SignedDuration::from_mins(from.duration_since(start).as_mins());
        }
        history.truncate(known.saturating_add(minutes(conditions.warmup)) + minutes(length));
        Ok(())
    }

    /// Runs the backtest's first policy again, with `play` serving each scored minute.
    pub fn run<E>(
        backtest: Backtest<'a>,
        mut play: impl FnMut(Cue) -> Result<Measured, E>,
    ) -> Result<Self, E> {
        let (replay, policy) = (backtest.replay.thorough(), backtest.runs[0].policy);
        let setting = Setting { enabled: true, ..backtest.setting.clone() };
        let (mut played, mut changes) = (Vec::new(), Vec::new());
        let serve = |namespace: &mut Namespace<'_>| {
            let minute = namespace.minutes() - 1;
            let asked = namespace.workload.minutes[minute];
            if !asked.is_scored || !asked.is_measured {
                return Ok(());
            }
            let (time, units) = (replay.history.time(minute), namespace.units[minute]);
            let cue = Cue { time, units, demand: asked.demand };
            let served = &mut namespace.served[minute];
            let this = Played { minute, cue, measured: play(cue)?, simulated_cpu: served.cpu };
            *served = Served { cpu: this.measured.cpu, work: this.need() };
            played.push(this);
            Ok(())
        };
        let on_change = |change| changes.push(change);
        let units =
            replay.run_with(&replay.periods(&setting), &setting, policy, on_change, serve)?;

        let model = Model { backlog: false, ..replay.conditions.model };
        let as_measured = replay.in_model(model).reworked(|workload| {
            for played in &played {
                workload.minutes[played.minute].need = played.need();
            }
        });
        let measured = Run { policy, outcome: as_measured.outcome(units), changes };
        Ok(Self { backtest, measured, played, as_measured })
    }

    /// The backtest's run of the same policy.
    pub fn simulated(&self) -> &Run {
        &self.backtest.runs[0]
    }

    /// Both runs, with their names.
    pub fn rows(&self) -> [(&'static str, &Run); 2] {
        [("rehearsal", &self.measured), ("backtest", self.simulated())]
    }

    /// The minutes from the first that was played to the end.
    pub(crate) fn span(&self) -> Range<usize> {
        self.played.first().map_or(0, |first| first.minute)..self.backtest.history.minutes()
    }

    /// What happened and where that differs from the backtest, the most important first.
    pub fn findings(&self) -> Vec<String> {
        let [measured, simulated] = self.rows().map(|(_, run)| {
            let figures = run.outcome.figures;
            let overloaded = super::verdict::overloaded(&figures);
            format!("{} and was {overloaded}", self.backtest.conditions.money(figures.cost))
        });
        let policy = self.measured.policy;
        let mut findings = vec![
            format!("On a real broker, the {policy} policy cost {measured}."),
            format!("In the backtest it cost {simulated}."),
            self.compare_units(),
        ];
        findings.extend(self.compare_cpu());
        findings.extend(self.compare_overload());
        findings
    }

    /// What limits the meaning of the figures.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats = vec![
            "The rehearsal's CPU and throttling are measured on a local broker, which is not Azure. \
             Its lag, delay and bill are assumed as in the backtest."
                .to_owned(),
        ];
        let starved = self.played.iter().filter(|it| it.measured.is_starved()).count();
        if starved > 0 {
            caveats.push(format!(
                "In {}, this machine was too busy to carry the load, so CPU read too low. Try again \
                 when it is quiet, or with a smaller --unit-cores.",
                count(starved as f64, "minute")
            ));
        }
        caveats.extend(self.backtest.caveats());
        caveats
    }

    fn compare_units(&self) -> String {
        let [measured, simulated] = self.rows().map(|(_, run)| &run.outcome.units);
        let differing: Vec<_> = self.span().filter(|&it| measured[it] != simulated[it]).collect();
        let all = count(self.span().len() as f64, "minute");
        let Some(&first) = differing.first() else {
            return format!("The units were the same in all {all}.");
        };
        format!(
            "The units differed in {} of {all}, first at {} UTC: {:#} against the backtest's {}.",
            number(differing.len() as f64, 0),
            self.backtest.history.time(first).strftime("%-d %b %H:%M"),
            measured[first],
            simulated[first],
        )
    }

    fn compare_cpu(&self) -> Option<String> {
        if self.played.is_empty() {
            return None;
        }
        let errors = self.played.iter().map(|it| (it.measured.cpu - it.simulated_cpu).abs());
        let points = number(errors.sum::<f64>() / self.played.len() as f64, 1);
        Some(format!("On the same units, CPU was {points} points from the model's on average."))
    }

    fn compare_overload(&self) -> Vec<String> {
        let disagreeing = |is_overloaded: bool| {
            let played = self.played.iter().filter(|it| !it.measured.is_starved());
            let played = played.filter(|it| it.measured.is_overloaded() == is_overloaded);
            let fits = |it: &&Played| it.cue.demand <= it.cue.units.into();
            let minutes = played.filter(|it| fits(it) == is_overloaded).count();
            (minutes > 0).then(|| count(minutes as f64, "minute"))
        };
        let early = disagreeing(true).map(|minutes| {
            format!("The broker throttled in {minutes} whose demand fitted the units.")
        });
        let late = disagreeing(false)
            .map(|minutes| format!("It carried {minutes} above the units with no throttling."));
        early.into_iter().chain(late).collect()
    }
}

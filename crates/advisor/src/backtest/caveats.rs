//! What limits the meaning of a backtest's figures.

use autobus_engine::words::{self, capitalised, count};
use autobus_engine::{DemandHistory, Load, Policy, Signal, Statistic, Trigger};

use super::Backtest;
use super::recorded::is_simulated_throttling;
use super::sources::{Sources, is_counter, triggers};

/// The longest grain, in minutes, at which a history still shows most peaks.
const FINE_GRAIN: usize = 5;

impl Backtest<'_> {
    /// What limits the figures' meaning, a sentence or two each.
    pub fn caveats(&self) -> Vec<String> {
        let history = self.history;
        let minutes = |minutes: usize| count(minutes as f64, "minute");
        let mut caveats = Vec::new();
        let workload = &self.replay.workload;
        if workload.unknown > 0 {
            caveats.push(format!(
                "The units are not known for {}, left out of the figures and the forecast. If you \
                 know the size in that time, --recorded-units vouches for it.",
                minutes(workload.unknown)
            ));
        }
        if history.grain > FINE_GRAIN {
            caveats.push(format!(
                "The history has one value for every {}, which hides the peaks in between: expect \
                 more overload and more changes than these. Export it by the minute.",
                words::span(history.grain)
            ));
        }
        if history.saturated_minutes > 0 {
            caveats.push(format!(
                "CPU was recorded at saturation for {}, counted as overloaded on any size up to \
                 the recorded one. True demand there is unknown, so a larger size may fall short too.",
                minutes(history.saturated_minutes)
            ));
        }
        if workload.strained > 0 {
            caveats.push(format!(
                "Requests were throttled or memory was full for {} short of saturation, counted as \
                 overloaded on any size up to the recorded one. That more units would have cured \
                 it is a guess: they do not lift every quota.",
                minutes(workload.strained)
            ));
            if workload.has(Signal::Throttled) && !workload.has(Signal::Requests) {
                caveats.push(
                    "The history has no IncomingRequests, so a single throttled request makes its \
                     minute overloaded. Export that metric too."
                        .to_owned(),
                );
            }
        }
        caveats.extend(self.full_memory());
        let gaps = workload.gaps.len() - workload.unknown;
        if !history.has_demand() {
            caveats.push("The history has no CPU, so overload cannot be counted.".to_owned());
        } else if gaps > 0 {
            caveats.push(format!(
                "CPU is missing for {}, replayed as missing metrics: billed, but never counted as \
                 overloaded.",
                minutes(gaps)
            ));
        }
        for caveat in triggers(self.setting).flat_map(|it| self.of_trigger(it)).flatten() {
            if !caveats.contains(&caveat) {
                caveats.push(caveat);
            }
        }
        if self.of(Policy::Predictive).is_some() && self.conditions.warmup < DemandHistory::LEAST {
            caveats.push(format!(
                "The predictive policy runs the rules until it has {} of history, and goes on \
                 learning for three weeks.",
                words::duration(DemandHistory::LEAST)
            ));
        }
        caveats
    }

    /// Says so if memory, and not CPU, ever stood in the way of a smaller size.
    pub(crate) fn full_memory(&self) -> Option<String> {
        let minutes = self.replay.workload.too_full;
        (minutes > 0).then(|| {
            format!(
                "Memory was {}% or more for {} with CPU to spare, counted as overloaded on any \
                 smaller size. It may have been only cache.",
                Load::MEMORY_TOO_FULL,
                count(minutes as f64, "minute")
            )
        })
    }

    /// How a rule's metric is replayed, and whether its statistic is.
    fn of_trigger(&self, Trigger { metric, statistic, .. }: &Trigger) -> [Option<String>; 2] {
        let sources = Sources::of(metric, self.setting, self.history);
        let name = words::metric(metric);
        let is_blank = sources.values.iter().flat_map(|it| &it.values).all(Option::is_none);
        let is_idle = sources.may_idle && is_blank;
        let is_unsplit = sources.values.iter().all(|series| series.is_total());
        let replayed = match capitalised(&name) {
            _ if metric.is_cpu() || is_simulated_throttling(metric, &self.replay.workload) => None,
            name if is_idle => Some(format!("{name} has no values, so it is replayed as idle: 0.")),
            name => Some(format!(
                "{name} is replayed as recorded: it does not respond to the units.{}",
                if is_unsplit && !metric.dimensions.is_empty() {
                    " The history does not split it, so its one series stands in."
                } else {
                    ""
                }
            )),
        };

        // Without the units that they were measured on, the extremes of CPU cannot be restated.
        let is_usable = !metric.is_cpu() || !self.history.units.is_empty();
        let (what, is_recorded) = match statistic {
            Statistic::Min => ("minimum", is_usable && !sources.minima.is_empty()),
            Statistic::Max => ("maximum", is_usable && !sources.maxima.is_empty()),
            Statistic::Average => ("average", !is_counter(metric)),
            Statistic::Sum => ("sum", is_counter(metric)),
            Statistic::Count => ("count", false),
        };
        let stand_in = (!is_recorded && !is_idle).then(|| {
            format!(
                "A rule takes the {what} of the samples of {name}. The replay has just one value \
                 a minute for it, so on Azure the rule may fire at other times."
            )
        });
        [replayed, stand_in]
    }
}

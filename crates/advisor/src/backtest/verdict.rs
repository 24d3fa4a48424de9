//! A backtest in words: what it found and what it assumed.

use autobus_engine::words::{self, count, number};
use autobus_engine::{Billing, Policy};

use super::{Backtest, Conditions, Figures};

impl Conditions {
    /// What the replay assumes, in one sentence.
    pub fn describe(&self) -> String {
        let billing = match self.billing {
            Billing::HourlyPeak => "each clock hour is billed at its peak",
            Billing::Prorated => "units are billed by the minute",
        };
        format!(
            "Assumes that metrics are {} old, a resize takes {} and {billing} (Azure does not \
             document part hours), at {}{} a unit-hour.",
            words::duration(self.lag),
            words::duration(self.delay),
            self.currency(),
            number(self.price, 4),
        )
    }

    /// The sign before money: dollars at the list price, and none for the user's own currency.
    pub(crate) fn currency(&self) -> &'static str {
        if self.price == Self::LIST_PRICE { "$" } else { "" }
    }

    /// An amount of money.
    pub fn money(&self, amount: f64) -> String {
        format!("{}{}", self.currency(), number(amount, if amount.abs() < 10.0 { 2 } else { 0 }))
    }

    /// How `new` compares with `old` over `minutes`, as a clause: `costs 12% less ($95 a month)
    /// and is overloaded for 14 minutes instead of 210`.
    pub(crate) fn compare(&self, new: &Figures, old: &Figures, minutes: usize) -> String {
        let extra = new.billed_unit_hours - old.billed_unit_hours;
        let bill = if extra == 0.0 {
            "costs the same".to_owned()
        } else {
            let percent = 100.0 * extra.abs() / old.billed_unit_hours;
            let monthly = extra.abs() * self.price * MINUTES_A_MONTH / minutes as f64;
            format!(
                "costs {}% {} ({} a month)",
                number(percent, usize::from(percent < 10.0)),
                if extra < 0.0 { "less" } else { "more" },
                self.money(monthly),
            )
        };
        if new.overload_minutes == old.overload_minutes {
            return format!("{bill} and is {} too", overload(new));
        }
        let joint =
            if (extra > 0.0) == (new.overload_minutes > old.overload_minutes) || extra == 0.0 {
                "and"
            } else {
                "but"
            };
        let before = number(old.overload_minutes as f64, 0);
        format!("{bill} {joint} is {} instead of {before}", overload(new))
    }
}

impl Figures {
    /// The headings of [`Self::cells`].
    pub const HEADINGS: [&str; 4] = ["Billed unit-hours", "Cost", "Overloaded minutes", "Changes"];

    /// The figures as a row of a table.
    pub fn cells(&self, conditions: &Conditions) -> [String; 4] {
        [
            number(self.billed_unit_hours, usize::from(self.billed_unit_hours < 100.0)),
            conditions.money(self.cost),
            number(self.overload_minutes as f64, 0),
            number(self.scale_actions as f64, 0),
        ]
    }
}

/// Azure prices a month as 730 hours.
const MINUTES_A_MONTH: f64 = 730.0 * 60.0;

fn overload(figures: &Figures) -> String {
    format!("overloaded for {}", count(figures.overload_minutes as f64, "minute"))
}

impl Backtest<'_> {
    /// How many minutes were scored.
    pub fn scored_minutes(&self) -> usize {
        self.history.minutes() - self.conditions.first_scored()
    }

    /// The run whose bill plus the price of its overloaded minutes is least. The earlier of equals.
    pub fn best(&self) -> Option<&super::Run> {
        let objective =
            |run: &super::Run| run.outcome.figures.objective(self.conditions.overload_price);
        self.runs.iter().min_by(|a, b| objective(a).total_cmp(&objective(b)))
    }

    /// What the backtest found, in one sentence.
    pub fn verdict(&self) -> String {
        let Some(best) = self.best() else { return "No policy was run.".to_owned() };
        let (policy, figures) = (best.policy, &best.outcome.figures);
        let span = words::span(self.scored_minutes());
        if let Some(azure) = self.of(Policy::Azure).filter(|_| policy != Policy::Azure) {
            let comparison =
                self.conditions.compare(figures, &azure.outcome.figures, self.scored_minutes());
            return format!(
                "Over {span}, against Azure's own autoscale, the {policy} policy {comparison}."
            );
        }
        let excess =
            100.0 * (figures.billed_unit_hours / self.optimum.figures.billed_unit_hours - 1.0);
        format!(
            "Over {span}, the {policy} policy{} costs {}, {}% {} the clairvoyant optimum, and is {}.",
            if self.runs.len() > 1 { " is not beaten: it" } else { "" },
            self.conditions.money(figures.cost),
            number(excess.abs(), 0),
            if excess < 0.0 { "below" } else { "above" },
            overload(figures),
        )
    }
}

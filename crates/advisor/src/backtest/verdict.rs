//! A backtest in words: what it found, against what.

use autobus_engine::words::{self, capitalised, count, number};
use autobus_engine::{Policy, Units};

use super::{Backtest, BaselineKind, Conditions, Figures, LessHeadroom, Run};

/// Azure prices a month as 730 hours.
pub(crate) const HOURS_A_MONTH: f64 = 730.0;

impl Backtest<'_> {
    /// What one billed unit-hour of the replay adds to a month's bill.
    pub(crate) fn monthly_price(&self) -> f64 {
        // An hour with gaps may be billed whole, so the hours are counted as the bill counts them.
        let hours = self.replay.score(&vec![Units(1); self.history.minutes()]).billed_unit_hours;
        self.conditions.price * HOURS_A_MONTH / hours
    }

    /// How `new` compares with `old`, as a clause: `costs 12% less ($95 a month)
    /// and is overloaded for 14 minutes instead of 210`.
    pub(crate) fn compare(&self, new: &Figures, old: &Figures) -> String {
        let extra = new.billed_unit_hours - old.billed_unit_hours;
        let bill = if extra == 0.0 {
            "costs the same".to_owned()
        } else {
            let percent = 100.0 * extra.abs() / old.billed_unit_hours;
            let monthly = extra.abs() * self.monthly_price();
            format!(
                "costs {}% {} ({} a month)",
                number(percent, usize::from(percent < 10.0)),
                if extra < 0.0 { "less" } else { "more" },
                self.conditions.money(monthly),
            )
        };
        let (now, before) = (new.overload_minutes, old.overload_minutes);
        let joint = if extra == 0.0 || (extra > 0.0) == (now > before) { "and" } else { "but" };
        let was = number(before as f64, 0);
        if now > before {
            let added = count((now - before) as f64, "overloaded minute");
            let total = if before > 0 { format!(" to the {was}") } else { String::new() };
            format!("{bill} {joint} adds {added}{total}")
        } else if now == before && now == 0 {
            format!("{bill} with no overload")
        } else if now == before {
            format!("{bill} with the same {}", count(now as f64, "overloaded minute"))
        } else if now == 0 {
            format!(
                "{bill} {joint} is never overloaded, instead of for {}",
                count(before as f64, "minute")
            )
        } else {
            format!("{bill} {joint} is {} instead of {was}", overloaded(new))
        }
    }
}

impl Figures {
    /// The headings of [`Self::cells`].
    pub const HEADINGS: [&str; 5] =
        ["Billed unit-hours", "Cost", "Overloaded minutes", "Longest", "Changes"];

    /// The figures as a row of a table.
    pub fn cells(&self, conditions: &Conditions) -> [String; 5] {
        [
            number(self.billed_unit_hours, usize::from(self.billed_unit_hours < 100.0)),
            conditions.money(self.cost),
            number(self.overload_minutes as f64, 0),
            number(self.longest_overload_minutes as f64, 0),
            number(self.scale_actions as f64, 0),
        ]
    }
}

pub(super) fn overloaded(figures: &Figures) -> String {
    match figures.overload_minutes {
        0 => "never overloaded".to_owned(),
        minutes => format!("overloaded for {}", count(minutes as f64, "minute")),
    }
}

impl Backtest<'_> {
    /// The run whose bill plus the price of its overload is least. The earlier of equals.
    pub fn best(&self) -> Option<&Run> {
        self.runs.iter().min_by(|a, b| self.order(&a.outcome.figures, &b.outcome.figures))
    }

    fn order(&self, a: &Figures, b: &Figures) -> std::cmp::Ordering {
        let price = self.conditions.overload_price;
        a.objective(price).total_cmp(&b.objective(price))
    }

    /// What the backtest found, in a few sentences.
    pub fn verdict(&self) -> String {
        self.findings().join(" ")
    }

    /// The sentences of the verdict. The first can stand alone.
    pub fn findings(&self) -> Vec<String> {
        let mut findings = match self.baseline.kind {
            BaselineKind::Recorded => self.against_the_record(),
            BaselineKind::Azure => vec![self.against_azure()],
        };
        findings.extend(self.other_limit());
        findings.extend(self.price_of_headroom());
        findings
    }

    /// What a higher scale-out threshold would save, if anything.
    fn price_of_headroom(&self) -> Option<String> {
        let LessHeadroom { threshold, figures } = self.less_headroom?;
        let usual = &self.of(Policy::Predictive)?.outcome.figures;
        (figures.billed_unit_hours < usual.billed_unit_hours).then(|| {
            format!(
                "Raising your scale-out threshold to {}% would change the predictive policy: it then {}.",
                number(threshold, 0),
                self.compare(&figures, usual)
            )
        })
    }

    /// The baseline as a phrase: `the recorded $2,494 and 0 overloaded minutes`.
    pub(crate) fn the_record(&self) -> String {
        let recorded = &self.baseline.outcome.figures;
        let overload = count(recorded.overload_minutes as f64, "overloaded minute");
        format!("the recorded {} and {overload}", self.conditions.money(recorded.cost))
    }

    /// The best option that is as safe as what happened, then the best policy if that is another.
    fn against_the_record(&self) -> Vec<String> {
        let (recorded, minutes) = (&self.baseline.outcome.figures, self.scored_minutes());
        let of_run = |run: &Run| (format!("the {} policy", run.policy), run.outcome.figures);
        let fixed = [Some(&self.fixed), self.safe_fixed.as_ref()].into_iter().flatten();
        let fixed = fixed.map(|it| (format!("a fixed {:#}", it.units[0]), it.figures));
        let options = fixed.chain(self.runs.iter().map(of_run));
        let gains = options
            .filter(|(_, it)| it.is_as_safe_as(recorded) && self.order(it, recorded).is_lt());
        let safest = gains.min_by(|a, b| self.order(&a.1, &b.1));

        let compared = |(name, figures): &(String, Figures)| {
            format!("{name} {}.", self.compare(figures, recorded))
        };
        let finding = safest.as_ref().map_or_else(
            || "no policy and no fixed size does better without adding overload.".to_owned(),
            compared,
        );
        let lead =
            format!("Over {}, against {}, {finding}", words::span(minutes), self.the_record());
        let other = self.best().map(of_run).filter(|best| Some(best) != safest.as_ref());
        std::iter::once(lead).chain(other.map(|it| capitalised(&compared(&it)))).collect()
    }

    fn against_azure(&self) -> String {
        let Some(best) = self.best() else { return "No policy was run.".to_owned() };
        let (policy, figures) = (best.policy, &best.outcome.figures);
        let minutes = self.scored_minutes();
        let span = words::span(minutes);
        if policy != Policy::Azure {
            let comparison = self.compare(figures, &self.baseline.outcome.figures);
            return format!(
                "Over {span}, against a simulation of Azure's own autoscale, the {policy} policy \
                 {comparison}."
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
            overloaded(figures),
        )
    }

    /// Says so if most of the recorded overload came with CPU to spare.
    pub(crate) fn other_limit(&self) -> Option<String> {
        let minutes = self.replay.workload.strained_with_spare_cpu;
        (2 * minutes > self.recorded.as_ref()?.figures.overload_minutes).then(|| {
            format!(
                "CPU is not what limits this namespace: for {} it was throttled or out of memory \
                 with CPU to spare, which no rule on CPU can see.",
                count(minutes as f64, "minute")
            )
        })
    }
}

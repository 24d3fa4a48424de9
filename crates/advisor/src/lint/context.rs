//! What a check is given to look at, and how it reports.

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::collections::HashMap;
use std::fmt::{self, Display};

use autobus_arm::autoscale::{Draft, DraftProfile, DraftRule, Error, Found};
use autobus_arm::json::{Lookup, Node, Sketch, Span};
use autobus_engine::{Direction, Ladder, Metric, Operator, Units, words};

use super::handovers::{self, Handover};
use super::lag::Trial;
use super::{Check, Finding, Severity};

pub(super) struct Context<'a> {
    pub(super) found: &'a Found,
    pub(super) draft: &'a Draft,
    pub(super) ladder: Ladder,
    pub(super) earlier: &'a Earlier,
    check: Cell<&'static Check>,
    findings: RefCell<Vec<Finding>>,
    handovers: OnceCell<Vec<Handover>>,
}

/// What the checks keep from the earlier settings of a document.
#[derive(Default)]
pub(super) struct Earlier {
    /// The name of each target's first setting, by the key of the target's id.
    pub(super) targets: RefCell<HashMap<Sketch, Sketch>>,
    /// Replays are dear, and the settings of a fleet mostly have the same rules.
    pub(super) trials: RefCell<Vec<Trial>>,
}

/// A profile and its place. It displays as a message names it.
#[derive(Clone, Copy)]
pub(super) struct ProfileAt<'a> {
    pub(super) index: usize,
    profile: &'a DraftProfile,
}

/// A rule and its place. It displays as a message names it.
#[derive(Clone, Copy)]
pub(super) struct RuleAt<'a> {
    pub(super) profile: ProfileAt<'a>,
    index: usize,
    rule: &'a DraftRule,
}

/// A finding that has been reported and may still be added to.
pub(super) struct Report<'a>(RefMut<'a, Finding>);

impl<'a> Context<'a> {
    pub(super) fn run(
        found: &'a Found,
        earlier: &'a Earlier,
        checks: impl Iterator<Item = &'static Check>,
    ) -> Vec<Finding> {
        let context = Self {
            found,
            draft: &found.draft,
            ladder: found.ladder,
            earlier,
            check: Cell::new(&super::setting::NOT_JUDGED),
            findings: RefCell::default(),
            handovers: OnceCell::new(),
        };
        for check in checks {
            context.check.set(check);
            (check.run)(&context);
        }
        context.findings.into_inner().into_iter().map(|it| it.respelled(found.dialect)).collect()
    }

    pub(super) fn is_service_bus(&self) -> bool {
        self.ladder != Ladder::Any
    }

    /// The target, if it has the form of an id.
    pub(super) fn target(&self) -> Option<&'a Sketch> {
        self.draft.target.as_ref().filter(|target| target.is_id())
    }

    /// What is written at a path below the setting's properties.
    pub(super) fn written(&self, path: &str) -> Option<&'a Node> {
        self.draft.document.at(&format!("{}{path}", self.draft.prefix))
    }

    /// A capacity with the noun that suits the target: `4 units`, `1 instance`.
    pub(super) fn size(&self, units: Units) -> String {
        words::count(units.into(), if self.is_service_bus() { "unit" } else { "instance" })
    }

    pub(super) fn profile(&self, index: usize) -> ProfileAt<'a> {
        ProfileAt { index, profile: &self.draft.profiles[index] }
    }

    pub(super) fn profiles(&self) -> impl Iterator<Item = ProfileAt<'a>> + Clone {
        (0..self.draft.profiles.len()).map(|index| self.profile(index))
    }

    pub(super) fn rules(&self) -> impl Iterator<Item = RuleAt<'a>> {
        self.profiles().flat_map(ProfileAt::rules)
    }

    pub(super) fn handovers(&self) -> &[Handover] {
        self.handovers.get_or_init(|| handovers::of(self))
    }

    /// Reports a problem with the value at a path below the setting's properties.
    pub(super) fn report(&self, path: impl Display, problem: impl AsRef<str>) -> Report<'_> {
        let path = format!("{}{path}", self.draft.prefix);
        let mut report = self.report_at(self.draft.document.locate(&path), problem);
        report.0.path = path;
        report
    }

    /// Reports a problem that lies outside the setting.
    pub(super) fn report_at(&self, span: Span, problem: impl AsRef<str>) -> Report<'_> {
        let finding = Finding::new(self.check.get(), span, problem.as_ref());
        Report(RefMut::map(self.findings.borrow_mut(), |findings| findings.push_mut(finding)))
    }

    /// Reports what reading the setting found, naming the profile and rule that it is in.
    pub(super) fn relay(&self, error: &Error) -> Report<'_> {
        let mut indexes =
            error.path.split(['[', ']']).skip(1).step_by(2).filter_map(|index| index.parse().ok());
        let profile = indexes
            .next()
            .filter(|_| error.path.contains("profiles["))
            .map(|index| self.profile(index));
        let rule = profile
            .filter(|_| error.path.contains("rules["))
            .and_then(|profile| profile.rules().nth(indexes.next()?));
        let problem = match (rule, profile) {
            (Some(rule), _) => format!("in {rule}, {}", error.message),
            (None, Some(profile)) => format!("in {profile}, {}", error.message),
            (None, None) => error.message.to_string(),
        };
        let mut report = self.report_at(error.span, problem);
        report.0.path.clone_from(&error.path);
        report.0.replacement = error
            .replacement
            .as_deref()
            .map(str::to_owned)
            .filter(|_| self.draft.document.at(&error.path).is_some());
        report
    }
}

impl Report<'_> {
    pub(super) fn remedy(mut self, remedy: impl AsRef<str>) -> Self {
        self.0.message.push(' ');
        self.0.remedy_at = self.0.message.len();
        self.0.message.push_str(remedy.as_ref());
        self
    }

    /// Offers a string in the value's place.
    pub(super) fn replace_text(self, text: impl Display) -> Self {
        self.replace(format!("\"{text}\""))
    }

    /// Offers a number or a boolean in the value's place.
    pub(super) fn replace(mut self, json: impl Display) -> Self {
        self.0.replacement = Some(json.to_string());
        self
    }

    pub(super) fn note_if(mut self, is_harmless: bool) -> Self {
        if is_harmless {
            self.0.severity = Severity::Note;
        }
        self
    }
}

impl<'a> ProfileAt<'a> {
    pub(super) fn path(self, rest: &str) -> String {
        format!("profiles[{}].{rest}", self.index)
    }

    pub(super) fn rules(self) -> impl Iterator<Item = RuleAt<'a>> + Clone {
        self.profile.rules.iter().enumerate().map(move |(index, rule)| RuleAt {
            profile: self,
            index,
            rule,
        })
    }

    /// Whether its bounds are known to leave the rules no room.
    pub(super) fn is_fixed(self) -> bool {
        self.minimum.zip(self.maximum).is_some_and(|(minimum, maximum)| minimum >= maximum)
    }

    /// Its minimum and maximum, if they are known to leave the rules room.
    pub(super) fn range(self) -> Option<(Units, Units)> {
        self.minimum.zip(self.maximum).filter(|(minimum, maximum)| minimum < maximum)
    }

    /// Its name in backticks. The copy of a profile that ends a recurrence says which one it ends.
    pub(super) fn quoted(self) -> String {
        let label = words::profile_label(&self.name);
        match self.ends() {
            Some(other) => format!("`{label:.80}` (after `{other:.80}`)"),
            None => format!("`{label:.80}`"),
        }
    }

    /// The `for` in a name such as `{"name":"default","for":"weekend"}`.
    pub(super) fn ends(self) -> Option<String> {
        let name = autobus_arm::json::parse(&self.name).ok()?;
        name.member("for")?.as_str().map(str::to_owned)
    }
}

impl RuleAt<'_> {
    fn path(self, rest: &str) -> String {
        self.profile.path(&format!("rules[{}].{rest}", self.index))
    }

    pub(super) fn trigger_path(self, key: &str) -> String {
        self.path(&format!("metricTrigger.{key}"))
    }

    pub(super) fn action_path(self, key: &str) -> String {
        self.path(&format!("scaleAction.{key}"))
    }

    pub(super) fn goes(self, direction: Direction) -> bool {
        self.direction == Some(direction)
    }

    pub(super) fn reads(self, is_wanted: impl FnOnce(&Metric) -> bool) -> bool {
        self.metric.as_ref().is_some_and(is_wanted)
    }

    /// Its threshold, if it scales out above it.
    pub(super) fn out_above(self) -> Option<f64> {
        self.threshold.filter(|_| self.goes(Direction::Increase) && self.fires_high() == Some(true))
    }

    /// Its threshold, if it scales in below it.
    pub(super) fn in_below(self) -> Option<f64> {
        self.threshold
            .filter(|_| self.goes(Direction::Decrease) && self.fires_high() == Some(false))
    }

    /// Whether it fires on high values or on low ones, if it is either.
    pub(super) fn fires_high(self) -> Option<bool> {
        match self.operator? {
            Operator::GreaterThan | Operator::GreaterThanOrEqual => Some(true),
            Operator::LessThan | Operator::LessThanOrEqual => Some(false),
            Operator::Equals | Operator::NotEquals => None,
        }
    }

    /// A value of its metric: `75%`, `1,000`.
    pub(super) fn amount(self, value: f64) -> String {
        let is_percent = self.reads(|metric| {
            metric.is_cpu() || metric.is_memory() || metric.name.to_lowercase().contains("percent")
        });
        format!("{}{}", words::number(value, 2), if is_percent { "%" } else { "" })
    }
}

impl std::ops::Deref for ProfileAt<'_> {
    type Target = DraftProfile;

    fn deref(&self) -> &DraftProfile {
        self.profile
    }
}

impl std::ops::Deref for RuleAt<'_> {
    type Target = DraftRule;

    fn deref(&self) -> &DraftRule {
        self.rule
    }
}

impl Display for ProfileAt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.as_str() {
            "" => write!(f, "profile {}", self.index + 1),
            _ => write!(f, "profile {}", self.quoted()),
        }
    }
}

impl Display for RuleAt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rule {} of {}", self.index + 1, self.profile)
    }
}

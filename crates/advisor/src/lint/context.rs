//! What a check is given to look at, and how it reports.

use std::cell::{OnceCell, RefCell, RefMut};
use std::collections::HashMap;
use std::fmt::Display;

use autobus_arm::NAMESPACE_TYPE;
use autobus_arm::autoscale::{Draft, Error, ErrorKind, Found};
use autobus_arm::json::{Gap, Lookup, Node, Sketch, Span};
use autobus_arm::metrics::{self, Definition};
use autobus_engine::{Ladder, Units, words};

use super::finding::{Finding, Severity};
use super::handovers::{self, Handover, When};
use super::places::{ProfileAt, RuleAt};
use super::swing::Swings;

/// The path of the target's id.
pub(super) const TARGET: &str = "targetResourceUri";

pub(super) struct Context<'a> {
    pub(super) found: &'a Found,
    pub(super) draft: &'a Draft,
    pub(super) ladder: Ladder,
    pub(super) earlier: &'a Earlier,
    /// The code and the severity of the check that is running.
    code: &'static str,
    severity: Severity,
    findings: RefCell<Vec<Finding>>,
    handovers: OnceCell<Vec<Handover>>,
}

/// What the checks keep from the earlier settings of a document.
#[derive(Default)]
pub(super) struct Earlier {
    /// The name of each target's first setting, by the key of the target's id.
    pub(super) targets: RefCell<HashMap<Sketch, Sketch>>,
    pub(super) swings: RefCell<Swings>,
}

/// A finding that has been reported and may still be added to.
pub(super) struct Report<'a>(RefMut<'a, Finding>);

impl<'a> Context<'a> {
    pub(super) fn new(found: &'a Found, earlier: &'a Earlier) -> Self {
        Self {
            found,
            draft: &found.draft,
            ladder: found.ladder,
            earlier,
            code: "",
            severity: Severity::Note,
            findings: RefCell::default(),
            handovers: OnceCell::new(),
        }
    }

    /// What is reported from now on is this check's.
    pub(super) fn start_check(&mut self, code: &'static str, severity: Severity) {
        (self.code, self.severity) = (code, severity);
    }

    pub(super) fn into_findings(self) -> Vec<Finding> {
        let dialect = self.found.dialect;
        self.findings.into_inner().into_iter().map(|it| it.respelled(dialect)).collect()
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

    /// Whether it is only profiles, with no resource around them and no target.
    pub(super) fn is_bare(&self) -> bool {
        self.draft.prefix.is_empty() && self.draft.document.member(TARGET).is_none()
    }

    /// Whether the value at a path is left out of an object that is there, as opposed to being unknown
    /// or malformed.
    pub(super) fn lacks(&self, path: &str) -> bool {
        let (holder, key) = path.rsplit_once('.').unwrap_or(("", path));
        self.written(holder).is_some_and(|object| {
            !object.members().is_empty()
                && object.member(key).is_none_or(|value| value.as_str() == Some(""))
        })
    }

    /// Whether a tag on the setting or on its namespace says that autobus scales in Azure's place.
    pub(super) fn is_handed_over(&self) -> bool {
        let tags = [Some(&self.draft.document), self.found.namespace.as_ref()];
        tags.into_iter().filter_map(|resource| resource?.at("tags.autobus")).any(|tag| {
            tag.as_flag() != Some(false)
                && !tag.as_str().is_some_and(|it| it.eq_ignore_ascii_case("off"))
        })
    }

    /// Each unknown that the setting depends on, with its cause.
    pub(super) fn unknowns(&self) -> impl Iterator<Item = (&'a Error, &'a Gap)> {
        self.draft.problems.iter().filter_map(|error| match &error.kind {
            ErrorKind::Unknown(gap) => Some((error, gap)),
            _ => None,
        })
    }

    /// The type of the resource that a rule reads, in lower case, if it is known.
    pub(super) fn source_type(&self, rule: RuleAt<'_>) -> Option<String> {
        match &rule.source {
            Some(id) => Some(id.resource_type()?.to_lowercase()),
            None => self.is_service_bus().then(|| NAMESPACE_TYPE.to_lowercase()),
        }
    }

    pub(super) fn reads_a_namespace(&self, rule: RuleAt<'_>) -> bool {
        self.source_type(rule).is_some_and(|kind| kind.eq_ignore_ascii_case(NAMESPACE_TYPE))
    }

    /// The metric that a rule reads, if it is one of a namespace's.
    pub(super) fn definition(&self, rule: RuleAt<'_>) -> Option<&'static Definition> {
        let definition = metrics::find(&rule.metric.as_ref()?.name)?;
        self.reads_a_namespace(rule).then_some(definition)
    }

    /// A capacity with the noun that suits the target: `4 units`, `1 instance`.
    pub(super) fn size(&self, units: Units) -> String {
        words::count(units.into(), if self.is_service_bus() { "unit" } else { "instance" })
    }

    pub(super) fn profile(&self, index: usize) -> ProfileAt<'a> {
        ProfileAt::new(self.draft, index)
    }

    pub(super) fn profiles(&self) -> impl Iterator<Item = ProfileAt<'a>> + Clone {
        ProfileAt::all(self.draft)
    }

    pub(super) fn rules(&self) -> impl Iterator<Item = RuleAt<'a>> {
        self.profiles().flat_map(ProfileAt::rules)
    }

    pub(super) fn handovers(&self) -> &[Handover] {
        self.handovers.get_or_init(|| handovers::of(self.draft))
    }

    /// The handovers that `is_wanted`, grouped by the profile before and the one after.
    pub(super) fn handovers_where(
        &self,
        is_wanted: impl Fn(&Handover) -> bool,
    ) -> Vec<(ProfileAt<'a>, ProfileAt<'a>, Vec<&When>)> {
        let mut wanted: Vec<_> = self.handovers().iter().filter(|it| is_wanted(it)).collect();
        wanted.sort_by_key(|handover| (handover.to, handover.from));
        let groups = wanted.chunk_by(|a, b| (a.to, a.from) == (b.to, b.from));
        let groups = groups.map(|group| {
            let times = group.iter().map(|handover| &handover.when).collect();
            (self.profile(group[0].from), self.profile(group[0].to), times)
        });
        groups.collect()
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
        let finding = Finding::new(self.code, self.severity, span, problem.as_ref());
        Report(RefMut::map(self.findings.borrow_mut(), |findings| findings.push_mut(finding)))
    }

    /// Reports what reading the setting found, naming the profile and rule that it is in.
    pub(super) fn relay(&self, error: &Error) -> Report<'_> {
        let index_after = |list: &str| {
            let (_, rest) = error.path.split_once(list)?;
            rest.split_once(']')?.0.parse().ok()
        };
        let profile = index_after("profiles[").map(|index| self.profile(index));
        let rule = profile.and_then(|profile| profile.rules().nth(index_after("rules[")?));
        let problem = match (rule, profile) {
            (Some(rule), _) => format!("in {rule}, {}", error.message),
            (None, Some(profile)) => format!("in {profile}, {}", error.message),
            (None, None) => error.message.to_string(),
        };
        let mut report = self.report_at(error.span, problem);
        report.0.path.clone_from(&error.path);
        if self.draft.document.at(&error.path).is_some() {
            report.0.replacement = error.replacement.as_deref().map(str::to_owned);
        }
        report
    }
}

impl Report<'_> {
    pub(super) fn remedy(mut self, remedy: impl AsRef<str>) -> Self {
        self.0.add_remedy(remedy.as_ref());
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

    /// Lowers it to a note, for a harmless form of the mistake.
    pub(super) fn note(self) -> Self {
        self.note_if(true)
    }

    pub(super) fn note_if(mut self, is_harmless: bool) -> Self {
        if is_harmless {
            self.0.severity = Severity::Note;
        }
        self
    }
}

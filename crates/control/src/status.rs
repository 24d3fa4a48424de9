//! How namespaces stand now, and what has happened to them.

use autobus_arm::ResourceId;
use autobus_engine::{Ladder, Pause, Policy, Reason, Record, Units, words};
use jiff::Timestamp;

use crate::event::{Event, Happening, HistoryQuery};
use crate::orders::Pin;
use crate::pilot::{Brief, State};
use crate::store::{Listed, Target, Which};
use crate::{Control, Error, Result};

/// One namespace at a glance.
#[derive(Clone, Debug)]
pub struct Overview {
    /// The namespace.
    pub id: ResourceId,
    /// Whether it is hosted by autobus, and not on Azure.
    pub local: bool,
    /// Its autoscale setting, or our copy of it.
    pub setting: Option<ResourceId>,
    /// Who decides its size.
    pub mode: Mode,
    /// The policy in force.
    pub policy: Policy,
    /// Its size; `None` until it has been seen.
    pub units: Option<Units>,
    /// The sizes that it can have.
    pub ladder: Ladder,
    /// The size that is on its way.
    pub resizing_to: Option<Units>,
    /// The name of the profile that runs now, as written.
    pub profile: Option<String>,
    /// Why it has this size, in a sentence.
    pub reason: String,
    /// The latest decision, with its evidence.
    pub decision: Option<Record>,
    /// What is going wrong, and what to do about it.
    pub trouble: Option<String>,
    /// The newest CPU reading, in percent.
    pub cpu: Option<f64>,
    /// The newest memory reading, in percent.
    pub memory: Option<f64>,
    /// The directions that are paused.
    pub pause: Pause,
    /// The pin that is in force.
    pub pin: Option<Pin>,
    /// The unit-hours of this UTC month since autobus first saw it, each hour at its peak.
    pub unit_hours: i64,
    /// What those cost, or would on Azure, in US dollars.
    pub cost: f64,
    /// What following a `ForecastOnly` forecast would have saved this month, in US dollars.
    pub forecast_saving: Option<f64>,
}

/// Who decides a namespace's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// autobus does, by the setting.
    Acting,
    /// autobus records what it would do, and writes nothing.
    Watching,
    /// People do: there is no setting, or it is not enabled.
    Manual,
}

impl Mode {
    /// `acting`, `watching` or `manual`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Acting => "acting",
            Self::Watching => "watching",
            Self::Manual => "manual",
        }
    }
}

impl Overview {
    fn new(brief: &Brief, state: State, price: f64, now: Timestamp) -> Self {
        let Brief { target, setting, policy, .. } = brief;
        let mode = match (brief.may_act(&state), setting.enabled) {
            (false, _) => Mode::Watching,
            (true, true) => Mode::Acting,
            (true, false) => Mode::Manual,
        };
        let trouble = state.trouble().map(|what| what.reason()).or_else(|| {
            let (permission, rival) = state.yielded.clone()?;
            (target.orders.apply == Some(permission)).then(|| Happening::Yielded(rival).reason())
        });
        let unit_hours = state.meter.unit_hours(now);
        let saved = state.shadow_meter.map(|shadow| unit_hours - shadow.unit_hours(now));
        let profile = setting.profile_at(now).filter(|_| setting.enabled);
        Self {
            id: target.id.clone(),
            local: target.is_local(),
            setting: target.setting.clone(),
            mode,
            policy: *policy,
            units: state.sizes.now(),
            ladder: state.ladder.unwrap_or(Ladder::SERVICE_BUS),
            resizing_to: state.operation.as_ref().map(|operation| operation.change.to),
            profile: profile.map(|index| setting.profiles[index].name.clone()),
            reason: reason(brief, &state, mode),
            trouble,
            cpu: state.load.cpu,
            memory: state.load.memory,
            pause: target.orders.pause,
            pin: target.orders.pin_at(now),
            unit_hours,
            cost: unit_hours as f64 * price,
            forecast_saving: saved.map(|unit_hours| unit_hours as f64 * price),
            decision: state.latest,
        }
    }

    /// The running profile's name as people say it, without the JSON that Azure's tools wrap it in.
    pub fn profile_label(&self) -> Option<&str> {
        self.profile.as_deref().map(words::profile_label)
    }
}

fn reason(brief: &Brief, state: &State, mode: Mode) -> String {
    if let Some(trouble) = state.trouble() {
        return trouble.reason();
    }
    if let Some(operation) = &state.operation {
        return Happening::Started(operation.change.clone()).reason();
    }
    let pinned =
        state.latest.as_ref().is_some_and(|record| record.decision.reason == Reason::Pinned);
    match &state.latest {
        Some(record) if mode == Mode::Watching => format!("Watching only: {}", record.headline()),
        Some(record) if pinned || brief.setting.enabled => record.headline(),
        _ if brief.setting.enabled => "It has not been evaluated yet.".to_owned(),
        _ if brief.target.setting.is_some() => {
            "Manual scale: its setting is not enabled.".to_owned()
        }
        _ => "Manual scale: it has no autoscale setting.".to_owned(),
    }
}

impl Control {
    /// Every namespace, local or on Azure, by name.
    pub async fn overview(&self) -> Result<Vec<Overview>> {
        let mut all = self.overviews(Which::EditedAfter(0)).await?;
        all.sort_by_cached_key(|each| (each.id.name().to_lowercase(), each.id.key()));
        Ok(all)
    }

    /// One namespace, by its name or by its id.
    pub async fn namespace(&self, name: &str) -> Result<Overview> {
        let id = name.parse::<ResourceId>().ok();
        let mut found = self.overviews(id.as_ref().map_or(Which::Named(name), Which::Id)).await?;
        if let [first, second, ..] = &found[..] {
            let message = format!(
                "several namespaces are named `{name}`; give an id, such as {} or {}",
                first.id, second.id
            );
            return Err(Error::conflict("AmbiguousName", message));
        }
        found.pop().ok_or_else(|| unknown(name))
    }

    /// A namespace's run history, oldest first.
    pub async fn history(&self, id: &ResourceId, query: HistoryQuery) -> Result<Vec<Event>> {
        Ok(self.store.events(self.target(id).await?.uid, query).await?)
    }

    pub(crate) async fn target(&self, id: &ResourceId) -> Result<Target> {
        self.store.target(id).await?.ok_or_else(|| unknown(id.name()))
    }

    /// A target's brief and state: the pilot's own if it flies here, else as last saved.
    pub(crate) async fn brief(&self, id: &ResourceId) -> Result<(Brief, State)> {
        let mut found = None;
        let visit = |listed: Listed| {
            found = Some((Brief::new(&listed, self.options()), self.state_of(&listed)?));
            Ok(())
        };
        self.store.visit_targets(Which::Id(id), visit).await?;
        found.ok_or_else(|| unknown(id.name()))
    }

    fn state_of(&self, listed: &Listed) -> Result<State, crate::StoreError> {
        self.fleet.state(listed.target.uid).map_or_else(|| listed.state(), Ok)
    }

    async fn overviews(&self, which: Which<'_>) -> Result<Vec<Overview>> {
        let (now, mut found) = (Timestamp::now(), Vec::new());
        let visit = |listed: Listed| {
            let Target { uid, revision, deleted, setting, machine, .. } = &listed.target;
            // A namespace on Azure that was detached keeps its history, but is no longer ours.
            if !deleted && (machine.is_some() || setting.is_some()) {
                let flown = self.fleet.brief(*uid).filter(|b| b.target.revision == *revision);
                let brief = flown.unwrap_or_else(|| Brief::new(&listed, self.options()).into());
                found.push(Overview::new(
                    &brief,
                    self.state_of(&listed)?,
                    self.options().price,
                    now,
                ));
            }
            Ok(())
        };
        self.store.visit_targets(which, visit).await?;
        Ok(found)
    }
}

pub(crate) fn unknown(name: &str) -> Error {
    Error::not_found("ResourceNotFound", format!("there is no namespace `{name}`"))
}

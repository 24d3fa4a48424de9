//! How namespaces stand now, and what has happened to them.

use std::sync::Arc;

use autobus_arm::ResourceId;
use jiff::Timestamp;

use super::handle::Control;
use crate::error::{Error, Result};
use crate::fleet::Fleet;
use crate::model::{Event, HistoryQuery, State, Trouble, TroubleKind};
use crate::reconciler::TargetSpec;
use crate::status::{self, Overview};
use crate::store::{TargetRow, Which};

/// A target as its own task knows it, if that runs here, and else as it was last saved.
pub(super) struct Standing {
    pub(super) spec: Arc<TargetSpec>,
    pub(super) state: State,
    /// What the state itself cannot tell of.
    troubles: Vec<Trouble>,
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
        found.pop().ok_or_else(|| Error::no_namespace(name))
    }

    /// A namespace's run history, oldest first.
    pub async fn history(&self, id: &ResourceId, query: HistoryQuery) -> Result<Vec<Event>> {
        Ok(self.store.events(self.target(id).await?.uid, query).await?)
    }

    /// The history of every namespace, and of the controller itself, without the reasons for holding.
    pub async fn whole_history(
        &self,
        query: HistoryQuery,
    ) -> Result<Vec<(Option<ResourceId>, Event)>> {
        Ok(self.store.all_events(query).await?)
    }

    pub(super) async fn standing(&self, id: &ResourceId) -> Result<Standing> {
        let row = self.store.target_row(id).await?.ok_or_else(|| Error::no_namespace(id.name()))?;
        Ok(self.standing_of(&row, Timestamp::now()))
    }

    fn standing_of(&self, row: &TargetRow, now: Timestamp) -> Standing {
        let new_spec =
            |setting| Arc::new(TargetSpec::new(row.target.clone(), setting, self.options()));
        if let Some((spec, snapshot)) = self.fleet.running(row.target.uid) {
            let is_current = spec.target.revision == row.target.revision;
            let spec = if is_current { spec } else { new_spec(row.setting_alone()) };
            return Standing {
                troubles: status::task_troubles(&spec, &snapshot),
                spec,
                state: snapshot.state,
            };
        }
        match row.setting().and_then(|setting| Ok((new_spec(setting), row.state()?))) {
            Ok((spec, state)) => {
                Standing { troubles: status::saved_troubles(&spec, &state, now), spec, state }
            }
            Err(error) => Standing {
                spec: new_spec(row.setting_alone()),
                state: row.state().unwrap_or_default(),
                troubles: vec![Fleet::damaged(&error)],
            },
        }
    }

    async fn overviews(&self, which: Which<'_>) -> Result<Vec<Overview>> {
        let (now, shared, mut found) = (Timestamp::now(), self.shared_troubles(), Vec::new());
        let visit = |row: TargetRow| {
            let target = &row.target;
            // A namespace on Azure that was detached keeps its history, but is no longer ours.
            if target.deleted || !(target.is_local() || target.setting.is_some()) {
                return;
            }
            let Standing { spec, state, mut troubles } = self.standing_of(&row, now);
            let applies =
                |trouble: &&Trouble| trouble.kind != TroubleKind::NoLeader || !target.is_local();
            troubles.extend(shared.iter().filter(applies).cloned());
            found.push(Overview::new(&spec, &state, troubles, self.options().price, now));
        };
        self.store.visit_targets(which, visit).await?;
        Ok(found)
    }
}

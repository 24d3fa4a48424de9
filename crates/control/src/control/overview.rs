//! How namespaces stand now, and what has happened to them.

use std::collections::HashMap;
use std::sync::Arc;

use autobus_arm::ResourceId;
use jiff::Timestamp;

use super::handle::Control;
use crate::error::{Error, Result};
use crate::fleet::Fleet;
use crate::model::{Event, HistoryQuery, State, Trouble, TroubleKind, Uid};
use crate::reconciler::TargetSpec;
use crate::status::{self, Overview};
use crate::store::{Miss, TargetRow, Which};

/// With more targets than this running elsewhere, it is quicker to read all rows in one query.
const MOST_SINGLE_READS: usize = 200;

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
        let mut all = match self.fleet.beyond(MOST_SINGLE_READS) {
            Some((seen, others)) => self.overviews_beyond(seen, &others).await?,
            None => self.overviews(Which::EditedAfter(0)).await?,
        };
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
        let (moment, mut found) = (self.moment().await?, Vec::new());
        self.store
            .visit_targets(which, |row| found.extend(self.overview_of(&row, &moment)))
            .await?;
        Ok(found)
    }

    /// Takes what runs here from memory, and reads only the edits after `seen` and the `others`.
    /// Reading every row takes several times as long.
    async fn overviews_beyond(&self, seen: i64, others: &[ResourceId]) -> Result<Vec<Overview>> {
        let (moment, mut stored) = (self.moment().await?, HashMap::new());
        for which in others.iter().map(Which::Id).chain([Which::EditedAfter(seen)]) {
            let visit =
                |row: TargetRow| _ = stored.insert(row.target.uid, self.overview_of(&row, &moment));
            self.store.visit_targets(which, visit).await?;
        }
        let mut all = Vec::new();
        self.fleet.visit(|spec, snapshot| {
            if spec.target.is_listed() && !stored.contains_key(&spec.target.uid) {
                all.push(moment.overview(
                    spec,
                    &snapshot.state,
                    status::task_troubles(spec, snapshot),
                ));
            }
        });
        all.extend(stored.into_values().flatten());
        Ok(all)
    }

    fn overview_of(&self, row: &TargetRow, moment: &Moment) -> Option<Overview> {
        row.target.is_listed().then(|| {
            let Standing { spec, state, troubles } = self.standing_of(row, moment.now);
            moment.overview(&spec, &state, troubles)
        })
    }

    async fn moment(&self) -> Result<Moment> {
        let (misses, shared) = (self.store.misses().await?, self.shared_troubles());
        Ok(Moment { now: Timestamp::now(), price: self.options().price, shared, misses })
    }
}

/// What the overviews of one answer have in common.
struct Moment {
    now: Timestamp,
    price: f64,
    /// What is wrong with this replica as a whole.
    shared: Vec<Trouble>,
    misses: HashMap<Uid, Vec<Miss>>,
}

impl Moment {
    fn overview(&self, spec: &TargetSpec, state: &State, mut troubles: Vec<Trouble>) -> Overview {
        let applies = |it: &&Trouble| it.kind != TroubleKind::NoLeader || !spec.target.is_local();
        troubles.extend(self.shared.iter().filter(applies).cloned());
        // A recipient who has been taken out is no longer anyone's trouble.
        let misses = self.misses.get(&spec.target.uid).into_iter().flatten();
        for Miss { delivery, .. } in misses.filter(|it| spec.audience.includes(|to| it.is_for(to)))
        {
            let problem = delivery.problem.as_deref().unwrap_or_default().trim_end_matches('.');
            let text = format!("Notifications do not reach {}: {problem}.", delivery.to);
            troubles.push(Trouble::new(TroubleKind::Undelivered, text));
        }
        Overview::new(spec, state, troubles, self.price, self.now)
    }
}

//! Keeps the attached namespaces as a configuration file declares them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use autobus_arm::ResourceId;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::attachment::fresh_start;
use super::declaration::{Declaration, Estate, Selector};
use super::handle::Control;
use crate::error::Result;
use crate::model::{Author, Door, Happening, Trouble, TroubleKind};
use crate::notify::Audience;
use crate::registry;
use crate::store::Which;

/// How soon a tag that came or went is noticed, and what could not be done is tried again.
const ROUND_EVERY: Duration = Duration::from_secs(20);
/// How soon an edit of Azure's own setting is copied, where that is the one declared.
const REFRESH_EVERY: Duration = Duration::from_secs(10 * 60);
/// How soon a standby notices that it has become the leader.
const STANDBY_LOOK_EVERY: Duration = Duration::from_secs(1);

impl Control {
    /// Takes what the configuration file declares, or `None` if there is no such file. Whichever
    /// replica leads then attaches and detaches namespaces to match, in the background.
    pub async fn declare(&self, estate: Option<Estate>) {
        let Estate { namespaces, recipients } = estate.clone().unwrap_or_default();
        self.options().set_recipients(recipients);
        let was_started = self.declared.namespaces.receiver_count() > 0;
        let namespaces: Option<Arc<[Declaration]>> = estate.map(|_| namespaces.into());
        self.declared
            .namespaces
            .send_if_modified(|known| std::mem::replace(known, namespaces) != *known);
        if !was_started {
            let keeper = Keeper {
                control: self.by(Author::new("autobus", Door::Configuration)),
                declared: self.declared.namespaces.subscribe(),
                is_fresh_start: self.is_database_new,
                attached: HashMap::new(),
                announced: 0,
            };
            self.supervisor.keep_running("follows the configuration file", keeper, Keeper::run);
        }
        let was_refused = self.declared.problems.lock().unwrap().file.take().is_some();
        if was_refused {
            self.announce(Happening::Cleared(Trouble::new(
                TroubleKind::Configuration,
                "The configuration file is good again.",
            )))
            .await;
        }
    }

    /// Says that the configuration file has changed and cannot be used, so that the last one stands.
    pub async fn refuse_declaration(&self, problem: &str) {
        let text = format!(
            "The configuration file was refused, and the last good one stays in force: {problem}"
        );
        let before = self.declared.problems.lock().unwrap().file.replace(text.clone());
        if before.as_ref() != Some(&text) {
            self.announce(Happening::Alerted(Trouble::new(TroubleKind::Configuration, text))).await;
        }
    }

    /// Adds to the controller's own history, and tells those who hear of every namespace.
    async fn announce(&self, what: Happening) {
        let letters =
            Audience::new(&[], self.options()).alert_of_controller(&what, Timestamp::now());
        let store = async {
            let mut edit = self.store.edit(None).await?;
            edit.tell_of_controller(what, letters).await?;
            edit.commit().await
        };
        if let Err(error) = store.await {
            tracing::warn!(%error, "cannot save what happened");
        }
    }
}

#[derive(Clone)]
struct Keeper {
    control: Control,
    declared: watch::Receiver<Option<Arc<[Declaration]>>>,
    /// Whether the database was empty at the start, and people have not been told yet.
    is_fresh_start: bool,
    /// When each namespace was last brought in line with its declaration.
    attached: HashMap<ResourceId, Instant>,
    /// How many problems people have been told of.
    announced: usize,
}

impl Keeper {
    async fn run(mut self) {
        loop {
            let is_leader = self.control.fleet.services().lease.is_held();
            if is_leader {
                let declared = self.declared.borrow_and_update().clone();
                let problems = self
                    .round(declared.as_deref())
                    .await
                    .unwrap_or_else(|error| vec![error.message]);
                self.report(problems).await;
            } else {
                self.control.declared.problems.lock().unwrap().round.clear();
            }
            let wait = if is_leader { ROUND_EVERY } else { STANDBY_LOOK_EVERY };
            if timeout(wait, self.declared.changed()).await.is_ok() || !is_leader {
                self.attached.clear();
            }
        }
    }

    /// Returns what could not be done.
    async fn round(&mut self, declared: Option<&[Declaration]>) -> Result<Vec<String>> {
        let mut stored = HashMap::new();
        let keep_declared = |row: crate::store::TargetRow| {
            if row.target.orders.is_declared() {
                let is_sound = row.setting().is_ok() && row.state().is_ok();
                stored
                    .insert(row.target.id.clone(), (row.target.authority().may_write(), is_sound));
            }
        };
        self.control.store.visit_targets(Which::Declared, keep_declared).await?;
        let Some(declared) = declared else {
            return self.release(stored.keys()).await.map(|()| Vec::new());
        };

        let (wanted, mut problems) = self.find(declared).await?;
        let is_complete = problems.is_empty();
        let is_fresh_start = std::mem::take(&mut self.is_fresh_start) && !declared.is_empty();
        if is_fresh_start {
            self.control.announce(fresh_start()).await;
        }
        for (id, declaration) in &wanted {
            let is_recent =
                self.attached.get(id).is_some_and(|when| when.elapsed() < REFRESH_EVERY);
            if is_recent && stored.get(id) == Some(&(declaration.applies, true)) {
                continue;
            }
            match self.control.attach_declared(id, declaration, is_fresh_start).await {
                Ok(shortfall) => {
                    self.attached.insert(id.clone(), Instant::now());
                    problems.extend(shortfall);
                }
                Err(error) => problems.push(format!("`{}` cannot be attached: {error}", id.name())),
            }
        }
        // A list that could not be read says nothing of what has gone.
        for id in
            stored.keys().filter(|id| is_complete && wanted.iter().all(|(other, _)| other != *id))
        {
            self.attached.remove(id);
            self.control.detach(id).await?;
        }
        Ok(problems)
    }

    /// Each namespace with the declaration that applies to it, which is the one that names it, or
    /// else the first whose tag it has; and the tags that could not be looked up.
    async fn find<'a>(
        &self,
        declared: &'a [Declaration],
    ) -> Result<(Vec<(ResourceId, &'a Declaration)>, Vec<String>)> {
        let (mut wanted, mut problems) = (Vec::new(), Vec::new());
        for declaration in declared {
            if let Selector::Id(id) = &declaration.selector {
                wanted.push((id.clone(), declaration));
            }
        }
        for declaration in declared {
            let Selector::Tag { subscription, name, value } = &declaration.selector else {
                continue;
            };
            match self
                .control
                .fleet
                .services()
                .azure()?
                .tagged(subscription, name, value.as_deref())
                .await
            {
                Ok(mut found) => {
                    found.retain(|id| wanted.iter().all(|(known, _)| known != id));
                    wanted.extend(found.into_iter().map(|id| (id, declaration)));
                }
                Err(failure) => problems.push(format!(
                    "The namespaces tagged `{name}` in subscription {} cannot be listed: {}",
                    subscription.subscription(),
                    failure.for_command()
                )),
            }
        }
        Ok((wanted, problems))
    }

    /// Hands declared namespaces over to the other doors, as they are. Forgetting `--config` once
    /// must not stop their scaling.
    async fn release(&self, ids: impl Iterator<Item = &ResourceId>) -> Result<()> {
        for id in ids {
            let mut edit = self.control.edit().await?;
            let mut target = registry::target(&mut edit, id).await?;
            target.orders.attached.iter_mut().for_each(|attached| attached.declared = None);
            edit.put_target(&target).await?;
            let note =
                "There is no configuration file any more, so it stays as it is and can be edited.";
            edit.note(&target, note, Vec::new()).await?;
            self.control.commit(edit).await?;
        }
        Ok(())
    }

    /// Tells of problems once, and of their end. One that is gone by the next round wakes nobody.
    async fn report(&mut self, problems: Vec<String>) {
        let before = std::mem::replace(
            &mut self.control.declared.problems.lock().unwrap().round,
            problems.clone(),
        );
        let lasting = problems.len().min(before.len());
        let trouble = |text: &str| Trouble::new(TroubleKind::Configuration, text);
        if lasting > self.announced {
            self.control.announce(Happening::Alerted(trouble(&problems.join("\n")))).await;
        } else if problems.is_empty() && self.announced > 0 {
            self.control
                .announce(Happening::Cleared(trouble(
                    "Every namespace is as the configuration file declares it.",
                )))
                .await;
        }
        self.announced = lasting;
    }
}

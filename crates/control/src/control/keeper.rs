//! Keeps the attached namespaces as a configuration file declares them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use autobus_arm::ResourceId;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::attachment::fresh_start;
use super::declaration::{Declaration, Estate, Problem, Selector, configuration_trouble};
use super::handle::Control;
use crate::error::Result;
use crate::model::{Author, Channel, Door, Happening, Order};
use crate::registry;
use crate::store::{TargetRow, Which};

/// How soon a tag that came or went is noticed, and what could not be done is tried again.
const ROUND_EVERY: Duration = Duration::from_secs(20);
/// How soon an edit of Azure's own setting is copied, where that is the one declared.
const REFRESH_EVERY: Duration = Duration::from_secs(10 * 60);
/// How soon a standby notices that it has become the leader.
const STANDBY_LOOK_EVERY: Duration = Duration::from_secs(1);
/// The property that is `true` from the making of a database until its first round.
pub(super) const IS_FRESH_START: &str = "isFreshStart";

#[derive(Clone)]
pub(super) struct Keeper {
    control: Control,
    declared: watch::Receiver<Option<Arc<Estate>>>,
    attached: HashMap<ResourceId, Attached>,
    /// The subjects of the problems that people have been told of, and that are still there.
    announced: HashSet<String>,
    /// Whether they are to hear when no problem is left.
    owes_an_end: bool,
}

/// How a namespace was last brought in line with its table.
#[derive(Clone)]
struct Attached {
    selector: Selector,
    when: Instant,
    shortfall: Option<String>,
}

/// What the tables come to on Azure.
#[derive(Default)]
struct Found<'a> {
    /// Each namespace with the table that names it, or else the first whose tag it has.
    wanted: Vec<(ResourceId, &'a Declaration)>,
    /// The subscriptions that could not be listed.
    unlisted: HashSet<ResourceId>,
    problems: Vec<Problem>,
}

impl Keeper {
    pub(super) fn new(control: &Control) -> Self {
        Self {
            control: control.by(Author::new("autobus", Door::Configuration)),
            declared: control.declared.estate.subscribe(),
            attached: HashMap::new(),
            announced: HashSet::new(),
            owes_an_end: false,
        }
    }

    pub(super) async fn run(mut self) {
        loop {
            let estate = self.declared.borrow_and_update().clone();
            let is_leader = self.control.fleet.services().lease.is_held();
            if is_leader {
                let problems = self.round(estate.as_deref()).await;
                self.report(problems.unwrap_or_else(|it| vec![Problem::new("", it.message)])).await;
            } else {
                self.control.declared.problems.lock().unwrap().round.clear();
            }
            if let Some(estate) = estate.filter(|_| self.declared.has_changed().is_ok_and(|it| !it))
            {
                self.control.options().set_recipients(estate.recipients.clone());
            }
            let wait = if is_leader { ROUND_EVERY } else { STANDBY_LOOK_EVERY };
            if timeout(wait, self.declared.changed()).await.is_ok() || !is_leader {
                self.attached.clear();
            }
        }
    }

    /// Returns what could not be done.
    async fn round(&mut self, estate: Option<&Estate>) -> Result<Vec<Problem>> {
        let mut stored = HashMap::new();
        let keep_declared = |row: TargetRow| {
            if row.target.orders.is_declared() {
                let is_sound = row.setting().is_ok() && row.state().is_ok();
                stored
                    .insert(row.target.id.clone(), (row.target.authority().may_write(), is_sound));
            }
        };
        self.control.store.visit_targets(Which::Declared, keep_declared).await?;
        let is_fresh_start = self.tell_of_fresh_start(estate).await?;
        let Some(estate) = estate else {
            return self.release(stored.keys()).await.map(|()| Vec::new());
        };

        let Found { wanted, unlisted, mut problems } = self.find(&estate.namespaces).await?;
        problems.extend(self.lacks_a_mail_server(estate));
        for (id, declaration) in &wanted {
            let is_recent = self.attached.get(id).is_some_and(|last| {
                last.selector == declaration.selector && last.when.elapsed() < REFRESH_EVERY
            });
            if !is_recent || stored.get(id) != Some(&(declaration.applies, true)) {
                match self.control.attach_declared(id, declaration, is_fresh_start).await {
                    Ok(shortfall) => {
                        let (selector, when) = (declaration.selector.clone(), Instant::now());
                        self.attached.insert(id.clone(), Attached { selector, when, shortfall });
                    }
                    Err(error) => {
                        let was_applying = stored.get(id).is_some_and(|&(may_write, _)| may_write);
                        if was_applying && !declaration.applies {
                            self.watch(id).await?;
                        }
                        let text = format!("`{}` cannot be attached: {error}", id.name());
                        problems.push(Problem::new(id, text));
                        continue;
                    }
                }
            }
            let shortfall = self.attached[id].shortfall.as_ref();
            problems.extend(shortfall.map(|text| Problem::new(format!("short of {id}"), text)));
        }
        for id in stored.keys() {
            // A list that could not be read says nothing of what has gone.
            let is_known = !unlisted.contains(&ResourceId::of_subscription(id.subscription()));
            if is_known && wanted.iter().all(|(other, _)| other != id) {
                self.attached.remove(id);
                self.control.detach(id).await?;
            }
        }
        Ok(problems)
    }

    /// Says whether this is the first round on an empty database, with namespaces to take up.
    async fn tell_of_fresh_start(&self, estate: Option<&Estate>) -> Result<bool> {
        if self.control.property(IS_FRESH_START).await?.as_deref() != Some("true") {
            return Ok(false);
        }
        let matters = estate.is_some_and(|estate| !estate.namespaces.is_empty());
        if !matters || self.control.announce(fresh_start()).await {
            self.control.set_property(IS_FRESH_START, "false").await?;
        }
        Ok(matters)
    }

    async fn find<'a>(&self, declared: &'a [Declaration]) -> Result<Found<'a>> {
        let mut found = Found::default();
        for declaration in declared {
            if let Selector::Id(id) = &declaration.selector {
                found.wanted.push((id.clone(), declaration));
            }
        }
        for declaration in declared {
            let Selector::Tag { subscription, name, value } = &declaration.selector else {
                continue;
            };
            // A later table must not take what an earlier one would have had.
            if found.unlisted.contains(subscription) {
                continue;
            }
            let azure = self.control.fleet.services().azure()?;
            match azure.tagged(subscription, name, value.as_deref()).await {
                Ok(mut tagged) => {
                    tagged.retain(|id| found.wanted.iter().all(|(known, _)| known != id));
                    found.wanted.extend(tagged.into_iter().map(|id| (id, declaration)));
                }
                Err(failure) => {
                    let text = format!(
                        "The namespaces tagged `{name}` in subscription {} cannot be listed: {}",
                        subscription.subscription(),
                        failure.for_command()
                    );
                    found.problems.push(Problem::new(subscription, text));
                    found.unlisted.insert(subscription.clone());
                }
            }
        }
        Ok(found)
    }

    fn lacks_a_mail_server(&self, estate: &Estate) -> Option<Problem> {
        let has_addresses = estate.recipients.iter().any(|it| it.channel == Channel::Email);
        let text =
            "The e-mail addresses of [[notify]] will hear nothing: give `serve` an SMTP server.";
        (has_addresses && self.control.options().mail.smtp.is_none())
            .then(|| Problem::new("smtp", text))
    }

    /// Stops the resizing of a namespace whose table says to watch, whatever else is wrong with it.
    async fn watch(&self, id: &ResourceId) -> Result<()> {
        let mut edit = self.control.edit().await?;
        let mut target = registry::target(&mut edit, id).await?;
        registry::give_order(&mut edit, &mut target, Order::Watch).await?;
        self.control.commit(edit).await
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
    async fn report(&mut self, problems: Vec<Problem>) {
        let before = std::mem::replace(
            &mut self.control.declared.problems.lock().unwrap().round,
            problems.clone(),
        );
        self.announced.retain(|subject| problems.iter().any(|it| it.subject == *subject));
        let is_news = |problem: &Problem| {
            !self.announced.contains(&problem.subject)
                && before.iter().any(|earlier| earlier.subject == problem.subject)
        };
        if problems.iter().any(is_news) {
            let (subjects, texts): (Vec<_>, Vec<_>) =
                problems.into_iter().map(|it| (it.subject, it.text)).unzip();
            let trouble = configuration_trouble(&texts.join("\n"));
            if self.control.announce(Happening::Alerted(trouble)).await {
                (self.announced, self.owes_an_end) = (subjects.into_iter().collect(), true);
            }
        } else if problems.is_empty() && self.owes_an_end {
            let over =
                configuration_trouble("Every namespace is as the configuration file declares it.");
            self.owes_an_end = !self.control.announce(Happening::Cleared(over)).await;
        }
    }
}

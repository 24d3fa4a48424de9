//! Keeps the hourly figures of attached namespaces, and adds them up.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::Duration;

use autobus_advisor::History;
use autobus_advisor::backtest::Conditions;
use autobus_arm::ResourceId;
use autobus_azure::{UnitsSource, floor_for};
use autobus_engine::{CPU, Dimension, Ladder, Metric, Point, Setting, Signal};
use jiff::{SignedDuration, Timestamp};
use tokio::time::{Instant, sleep};

use super::handle::Control;
use super::metrics::MetricQuery;
use crate::error::{Error, Result};
use crate::model::{Account, Baseline, Uid, hour_of};
use crate::savings::{Alternative, Month, Saving, Savings, window};

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// A replay reads weeks of minutes, so it is not done often.
const SETTLE_EVERY: Duration = Duration::from_secs(30 * 60);
/// How soon a namespace is tried again that had no minutes yet, or failed.
const RETRY_AFTER: Duration = Duration::from_secs(60);
/// How long before a handover it counts that Azure's own setting was running.
const BEFORE_HANDOVER_SECS: i64 = 7 * 86_400;
/// An account is opened a moment after the handover, when the first resize may be under way.
const HANDOVER_SECS: i64 = 120;
/// How long after autobus let go its last resize may still land.
const LAST_RESIZE_SECS: i64 = 30 * 60;
const MINUTE: SignedDuration = SignedDuration::from_mins(1);

/// What a namespace's figures depend on. When it changes, they are settled at once.
#[derive(Clone, Copy, PartialEq)]
struct Terms {
    is_acting: bool,
    revision: i64,
    /// The second from which its minutes are stored.
    stored_from: i64,
}

impl Control {
    /// What autobus saved in a month, or would have: in the namespace with this name or id, or in all.
    pub async fn savings(&self, month: Month, name: Option<&str>) -> Result<Savings> {
        let price = self.options().price;
        let totals = self.store.totals(month.seconds()).await?.into_iter();
        let mut namespaces: Vec<_> = totals.filter_map(|total| Saving::new(total, price)).collect();
        if let Some(name) = name {
            namespaces.retain(|it| {
                [it.id.as_str(), &it.name].iter().any(|it| it.eq_ignore_ascii_case(name))
            });
            if namespaces.is_empty() {
                self.namespace(name).await?;
            }
        }
        Ok(Savings::new(month, namespaces, &self.conditions().describe()))
    }

    /// Settles each attached namespace in turn, for as long as this replica holds the lease.
    pub(super) async fn keep_accounts(self) {
        let mut due = HashMap::<Uid, (Terms, Instant)>::new();
        loop {
            sleep(LOOK_EVERY).await;
            let (mut attached, mut pending) = (HashSet::new(), Vec::new());
            if self.fleet.services().lease.is_held() {
                self.fleet.visit(|spec, snapshot| {
                    let Some(stored) =
                        snapshot.state.history.as_ref().filter(|_| spec.is_attached())
                    else {
                        return;
                    };
                    let (uid, is_acting) = (spec.target.uid, spec.authority().may_write());
                    let terms = Terms {
                        is_acting,
                        revision: spec.target.revision,
                        stored_from: stored.start,
                    };
                    attached.insert(uid);
                    if due.get(&uid).is_none_or(|&(last, at)| last != terms || at <= Instant::now())
                    {
                        pending.push((uid, spec.target.id.clone(), terms));
                    }
                });
            }
            let some_left = due.extract_if(|uid, _| !attached.contains(uid)).count() > 0;
            for (uid, id, terms) in &pending {
                let outcome = self.settle(id).await;
                let outcome = outcome.inspect_err(|error| tracing::warn!(%error, namespace = id.name(), "cannot work out the savings"));
                let wait = if matches!(outcome, Ok(true)) { SETTLE_EVERY } else { RETRY_AFTER };
                due.insert(*uid, (*terms, Instant::now() + wait));
            }
            if (some_left || !pending.is_empty())
                && let Err(error) = self.publish_savings().await
            {
                tracing::warn!(%error, "cannot add up the savings");
            }
        }
    }

    async fn publish_savings(&self) -> Result<()> {
        self.store.close_detached_accounts(Timestamp::now().as_second()).await?;
        let mut namespaces = Vec::new();
        if self.fleet.services().lease.is_held() {
            namespaces = self.savings(Month::of(Timestamp::now()), None).await?.namespaces;
        }
        *self.latest_savings.lock().unwrap() = namespaces;
        Ok(())
    }

    /// Brings a namespace's hours up to date, and answers whether it had any.
    async fn settle(&self, id: &ResourceId) -> Result<bool> {
        let standing = self.standing(id).await?;
        let (spec, state, now) = (&standing.spec, &standing.state, Timestamp::now().as_second());
        let Some(stored) = &state.history else { return Ok(false) };
        let uid = spec.target.uid;
        let mut account = self.open_account(uid, spec.authority().may_write(), now).await?;
        if account.is_acting && account.baseline.is_none() {
            account.baseline = self.baseline(id, &account).await?;
        }
        let alternative = match &account.baseline {
            Some(baseline) => Alternative::of(baseline),
            None if account.is_acting => return Ok(false),
            None => Alternative::Rules(spec.setting.clone(), spec.policy),
        };

        let from = window(&account, now);
        let Some(history) = self.recorded(id, alternative.setting(), from..now).await? else {
            return Ok(false);
        };
        // More of the past can be loaded later, when somebody vouches for its units.
        let first = hour_of(history.start.as_second());
        if account.start == 0 && self.store.simulated_units(uid, first..first + 1).await?.is_none()
        {
            account.settled_until = 0;
        }
        let carried =
            self.store.simulated_units(uid, from.max(account.start)..account.settled_until).await?;
        // A fixed size has been had, so its quota is enough. A count that fails only flatters a replay.
        let mut entities = None;
        if alternative.setting().is_some() {
            entities = self.fleet.services().azure()?.entities(id).await.ok();
        }
        let conditions = Conditions {
            start_units: carried
                .filter(|_| from >= account.start)
                .or(account.baseline.as_ref().map(|it| it.units)),
            ladder: state.ladder.unwrap_or(Ladder::SERVICE_BUS),
            floor: entities.map(floor_for),
            ..self.conditions()
        };
        // Minutes may yet be loaded into a hole, so nothing after one is final.
        let final_until = hour_of(stored.end.min(history.end().as_second()));
        let unsettled = account.clone();
        let replay = move || alternative.hours(&unsettled, &history, &conditions);
        let mut hours = tokio::task::spawn_blocking(replay)
            .await
            .map_err(Error::unavailable)?
            .map_err(Error::unavailable)?;
        for bill in hours.iter_mut().flat_map(|hour| [&mut hour.real, &mut hour.simulated]) {
            bill.unit_hours *= f64::from(1 + state.replicas);
        }
        account.settled_until = account.settled_until.max(final_until);
        self.store.save_account(uid, &account, &hours).await?;
        Ok(!hours.is_empty())
    }

    /// The account of the present stretch. The hour of a handover belongs to what follows it. A
    /// namespace that was never attached before is also watched over the past that was loaded.
    async fn open_account(&self, uid: Uid, is_acting: bool, now: i64) -> Result<Account> {
        let last = self.store.account(uid).await?;
        if let Some(open) = last.as_ref().filter(|it| !it.is_closed && it.is_acting == is_acting) {
            return Ok(open.clone());
        }
        let is_new = !is_acting && self.store.end_of_hours(uid).await? == 0;
        let start = if is_new { 0 } else { hour_of(now) };
        let former = last.and_then(|last| last.closed(now).former);
        let account = Account { former, ..Account::new(is_acting, now, start) };
        self.store.save_account(uid, &account, &[]).await?;
        Ok(account)
    }

    /// What sized a namespace before the handover. Azure's own setting is switched off by then, as is
    /// one that was given up long ago, so only its traces tell that it was running. After a short
    /// break in which nothing sized it, the size is autobus's own, and the former baseline goes on.
    async fn baseline(&self, id: &ResourceId, account: &Account) -> Result<Option<Baseline>> {
        let mut before = account.opened - BEFORE_HANDOVER_SECS..account.opened - HANDOVER_SECS;
        let former = account.former.as_ref().filter(|former| former.until > before.start);
        if let Some(former) = former {
            before.start = former.until + LAST_RESIZE_SECS;
            if before.is_empty() {
                return Ok(Some(former.baseline.clone()));
            }
        }
        let mut minutes =
            self.stored_minutes(id, CPU, before.start..Timestamp::now().as_second()).await?;
        minutes.retain(|minute| minute.second >= before.start);
        let (earlier, later) =
            minutes.split_at(minutes.partition_point(|it| it.second < before.end));
        let Some(units) = earlier.last().or(later.first()).map(|minute| minute.units) else {
            return Ok(None);
        };
        let was_resized = earlier.iter().any(|minute| minute.units != units);

        let azure = self.fleet.services().azure()?;
        if let Some(mut own) = azure.own_setting(id).await? {
            let was_running = was_resized || {
                let (present, seconds) =
                    (azure.namespace(id).await?, hour_of(before.start)..before.end);
                azure.past_sizes(id, Some(&own.id), &present, seconds).await?.source
                    == UnitsSource::ObservedCapacity
            };
            if was_running {
                let profiles = own.body.pointer_mut("/properties/profiles");
                return Ok(Some(Baseline {
                    units,
                    profiles: profiles.map(serde_json::Value::take),
                }));
            }
        }
        let former = former.filter(|_| !was_resized).map(|former| former.baseline.clone());
        Ok(former.or(Some(Baseline { units, profiles: None })))
    }

    /// A namespace's stored minutes, with whatever else the rules of `setting` read.
    async fn recorded(
        &self,
        id: &ResourceId,
        setting: Option<&Setting>,
        seconds: Range<i64>,
    ) -> Result<Option<History>> {
        let Some(mut history) =
            History::of_cpu(&self.stored_minutes(id, CPU, seconds.clone()).await?)
        else {
            return Ok(None);
        };
        let rules = setting.into_iter().flat_map(Setting::rules);
        let read: HashSet<_> =
            rules.map(|rule| &rule.trigger.metric).filter(|it| !it.is_cpu()).collect();
        for metric in &read {
            let points = self.rule_points(id, metric, history.start..history.end(), MINUTE).await?;
            // The points are filtered already. Any value that the filter lets through ties them to it.
            let passing = |it: &Dimension| {
                let value = it.values.iter().find(|value| it.matches(Some(value)));
                (it.name.clone(), value.cloned().unwrap_or_default())
            };
            history.add(metric, metric.dimensions.iter().map(passing).collect(), &points);
        }
        for name in [Signal::Memory, Signal::Requests, Signal::Throttled].map(Signal::name) {
            let is_read =
                |it: &&Metric| it.name.eq_ignore_ascii_case(name) && it.dimensions.is_empty();
            if !read.iter().any(is_read) {
                history.add(
                    &Metric::named(name),
                    Vec::new(),
                    &self.stored_minutes(id, name, seconds.clone()).await?,
                );
            }
        }
        Ok(Some(history))
    }

    async fn stored_minutes(
        &self,
        id: &ResourceId,
        name: &str,
        seconds: Range<i64>,
    ) -> Result<Vec<Point>> {
        let [from, to] = [hour_of(seconds.start), seconds.end]
            .map(|it| Timestamp::from_second(it).unwrap_or_default());
        let all = self
            .metrics(id, MetricQuery { name, from, to, interval: MINUTE, split: false })
            .await?;
        Ok(all.into_iter().flat_map(|series| series.points).collect())
    }

    /// What replays assume: the same as `backtest` does, at this controller's prices.
    fn conditions(&self) -> Conditions {
        let (options, usual) = (self.options(), Conditions::default());
        let whole_minutes = |time: SignedDuration| SignedDuration::from_mins(time.as_mins());
        Conditions {
            price: options.price,
            overload_price: options.overload_price,
            billing: options.billing,
            single_steps: options.single_steps,
            lag: whole_minutes(options.azure.lag).max(usual.lag),
            delay: whole_minutes(options.azure.delay),
            ..usual
        }
    }
}

//! The control loop as a pure function: a fact and the time go in, and the next action comes out.

use std::sync::Arc;

use autobus_arm::ResourceId;
use autobus_azure::{Failure, FailureKind, Observation};
use autobus_engine::{Limit, Reason, Record, Units};
use jiff::{SignedDuration, Timestamp};

use super::decision::{Demand, Plan};
use super::journal::{Attempt, Journal};
use super::protocol::{Action, Fact, Readings, Wake};
use super::spec::TargetSpec;
use super::{attendance, resizing};
use crate::model::{
    Cause, Change, Happening, Instruction, Load, Method, State, Trouble, TroubleKind,
};

/// A `Retry-After` up to this long is waited out before metrics count as missing.
const SHORT_WAIT: SignedDuration = SignedDuration::from_secs(30);
/// So many tries are made after a server error, which takes about a quarter of a minute.
const METRIC_RETRIES: u32 = 3;
const SAVE_AGAIN: SignedDuration = SignedDuration::from_secs(2);
/// A busy namespace is polled after half of the time that it has been busy, within these bounds.
const FIRST_POLL: SignedDuration = SignedDuration::from_secs(1);
const SLOWEST_POLL: SignedDuration = SignedDuration::from_secs(10);

/// Decides, one action at a time, how to keep a target at the right size.
pub(crate) struct Reconciler {
    journal: Journal,
    demand: Demand,
    stage: Stage,
    /// Whether the spec is new, so that nothing cached is believed and the next decision is news.
    is_spec_new: bool,
    /// Since when the namespace has been busy with an operation.
    busy_since: Option<Timestamp>,
    /// Whether a resize was sent whose side effects have not been looked for.
    owes_comparison: bool,
}

/// The point that an evaluation has reached, which is waiting for the outcome of one action.
#[derive(Default)]
enum Stage {
    #[default]
    Idle,
    Looking {
        purpose: Purpose,
        fresh: bool,
    },
    Measuring(Observation),
    CountingEntities(Box<Plan>),
    AwaitingTurn(Box<Plan>),
    StoringIntent(Units, Method),
    Sending,
    GivingWay,
    Comparing(Wake),
    Saving(Wake),
}

/// Why the namespace is being looked at.
enum Purpose {
    Decide,
    /// What was read before may be a minute old, and ARM has no way to write conditionally.
    Confirm(Box<Plan>),
    /// A 200 may mean still updating, so only the namespace itself can say how a resize stands.
    Follow,
}

impl Reconciler {
    pub(crate) fn new(spec: Arc<TargetSpec>, state: State) -> Self {
        Self {
            journal: Journal::new(spec, state),
            demand: Demand::default(),
            stage: Stage::Idle,
            is_spec_new: false,
            busy_since: None,
            owes_comparison: false,
        }
    }

    pub(crate) fn spec(&self) -> &Arc<TargetSpec> {
        &self.journal.spec
    }

    pub(crate) fn state(&self) -> &State {
        &self.journal.state
    }

    pub(crate) fn journal_mut(&mut self) -> &mut Journal {
        &mut self.journal
    }

    /// Takes new orders. Whoever gave them may have mended something, so no back-off stands.
    pub(crate) fn set_spec(&mut self, spec: Arc<TargetSpec>) {
        let was_watching = !self.journal.may_write();
        let state = &mut self.journal.state;
        if was_watching && spec.authority().may_write() {
            // A watcher tells nobody, so what is still wrong is news to them.
            state.metrics_missing = false;
            state.lessons.iter_mut().for_each(|lessons| lessons.retell());
            state.read_failures = None;
        }
        if let Some(failures) = &mut state.resize_failures {
            failures.retry_at = failures.since;
        }
        self.journal.state.suspects_a_rival &= spec.authority().may_write();
        self.journal.spec = spec;
        self.is_spec_new = true;
    }

    /// Says that older minutes have been stored, so the forecast must read them all again.
    pub(crate) fn forget_demand(&mut self) {
        self.demand = Demand::default();
    }

    /// Takes the outcome of the last action, and returns the next.
    pub(super) fn step(&mut self, fact: Fact, now: Timestamp) -> Action<'_> {
        match (std::mem::take(&mut self.stage), fact) {
            (_, Fact::Woken) => self.begin(now),
            (Stage::Looking { purpose, fresh }, Fact::Rival(rival)) => {
                self.handle_rival(purpose, fresh, rival, now)
            }
            (Stage::Looking { purpose, .. }, Fact::Seen(Ok(seen))) => {
                self.handle_seen(purpose, seen, now)
            }
            (Stage::Looking { .. }, Fact::Seen(Err(failure))) => self.fail_read(failure, now),
            (Stage::Measuring(seen), Fact::Measured(readings)) => {
                self.handle_readings(seen, readings, now)
            }
            (Stage::CountingEntities(plan), Fact::Floor(Ok(floor))) => {
                let Plan { seen, readings, .. } = *plan;
                let plan = Plan::new(&self.journal, &self.demand, seen, readings, Some(floor), now);
                self.queue_up(plan, now)
            }
            (Stage::AwaitingTurn(plan), Fact::Turn(Ok(()))) => {
                self.look(Purpose::Confirm(plan), now)
            }
            (Stage::CountingEntities(plan), Fact::Floor(Err(failure)))
            | (Stage::AwaitingTurn(plan), Fact::Turn(Err(failure))) => {
                self.fail_to_prepare(*plan, failure, now)
            }
            (Stage::StoringIntent(units, method), Fact::Saved(true)) => {
                self.journal.handle_saved(true);
                self.owes_comparison = true;
                self.enter(Stage::Sending, Action::Resize(units, method))
            }
            (Stage::StoringIntent(..), Fact::Saved(false)) => {
                self.journal.handle_saved(false);
                self.journal.state.resize = None;
                self.succeed(Some(now + SAVE_AGAIN), now)
            }
            (Stage::Sending, Fact::Answer(answer)) => {
                match resizing::handle_answer(&mut self.journal, answer, now) {
                    None => self.look(Purpose::Follow, now),
                    // The next evaluation works out whether a smaller step is left to try.
                    Some(_) if self.lacks_capacity() => self.succeed(Some(now), now),
                    Some(retry_at) => self.succeed(Some(retry_at), now),
                }
            }
            // The new orders come back as a spec. Until then every write would meet the same rival.
            (Stage::GivingWay, Fact::Saved(_)) => self.succeed(Some(now + SLOWEST_POLL), now),
            (Stage::Comparing(wake), Fact::SideEffects(found)) => {
                self.handle_side_effects(found, wake, now)
            }
            (Stage::Saving(wake), Fact::Saved(is_saved)) => {
                self.journal.handle_saved(is_saved);
                self.wait(wake, now)
            }
            _ => unreachable!("the executor answers each action with its own kind of fact"),
        }
    }

    fn enter<'a>(&mut self, stage: Stage, action: Action<'a>) -> Action<'a> {
        self.stage = stage;
        action
    }

    fn begin(&mut self, now: Timestamp) -> Action<'_> {
        let journal = &mut self.journal;
        journal.mend_times(now);
        journal.state.sizes.trim(now.as_second());
        // "Understand autoscale settings in Azure Monitor": an update clears the cooldown.
        if journal.state.setting_revision != journal.spec.setting_revision {
            journal.state.setting_revision = journal.spec.setting_revision;
            journal.state.last_change = None;
        }
        attendance::follow_pin(journal, now);
        if journal.may_write() {
            attendance::update(journal, None, now);
        } else {
            journal.drop_failed_resize(now);
        }
        self.look(Purpose::Decide, now)
    }

    /// The list of Azure's settings is the slower read, so the size is read after it.
    fn look(&mut self, purpose: Purpose, now: Timestamp) -> Action<'_> {
        let is_resizing = self.state().resize_in_flight().is_some();
        let (fresh, needs_rival) = match purpose {
            // A resize is followed, and an order hurried on, with no look for a rival until the
            // next write. A watcher always looks, to know whether anybody is scaling.
            Purpose::Decide => (
                self.is_spec_new || is_resizing,
                !self.journal.may_write() || !(is_resizing || self.is_order_waiting(now)),
            ),
            Purpose::Confirm(_) => (true, true),
            Purpose::Follow => (true, false),
        };
        let action = if needs_rival && self.spec().is_attached() {
            let urgent = matches!(purpose, Purpose::Confirm(_)) && self.may_write_unseen(now);
            Action::FindRival { fresh, urgent }
        } else {
            Action::Observe { fresh }
        };
        self.enter(Stage::Looking { purpose, fresh }, action)
    }

    fn handle_rival(
        &mut self,
        purpose: Purpose,
        fresh: bool,
        rival: Result<Option<ResourceId>, Failure>,
        now: Timestamp,
    ) -> Action<'_> {
        if let Ok(rival) = &rival {
            self.journal.state.suspects_a_rival = rival.is_some() && self.journal.may_write();
        }
        match rival {
            rival if !self.journal.may_write() => {
                attendance::update(&mut self.journal, rival.ok().map(|it| it.is_some()), now);
            }
            Ok(None) => {}
            // A list from before the hand-over still shows the setting that was just switched off.
            Ok(Some(_)) if !fresh => {
                let action = Action::FindRival { fresh: true, urgent: false };
                return self.enter(Stage::Looking { purpose, fresh: true }, action);
            }
            Ok(Some(rival)) => {
                let entry =
                    Box::new(self.journal.alerting_entry(Happening::Yielded(rival.clone()), now));
                let revision = self.spec().target.revision;
                return self.enter(Stage::GivingWay, Action::GiveWay { rival, entry, revision });
            }
            // An outage of Azure Monitor is just when a person needs their order carried out.
            Err(failure) if failure.kind.passes() && self.may_write_unseen(now) => {}
            Err(failure) => return self.fail_read(failure, now),
        }
        self.enter(Stage::Looking { purpose, fresh }, Action::Observe { fresh })
    }

    fn handle_seen(&mut self, purpose: Purpose, seen: Observation, now: Timestamp) -> Action<'_> {
        resizing::handle_observation(&mut self.journal, &seen, now);
        if !resizing::is_at_rest(self.state(), &seen) {
            return self.poll_later(now);
        }
        self.busy_since = None;
        match purpose {
            Purpose::Decide if self.is_order_waiting(now) => {
                let plan = Plan::new(&self.journal, &self.demand, seen, None, None, now);
                self.prepare(plan, now)
            }
            Purpose::Decide => {
                self.stage = Stage::Measuring(seen);
                Action::Measure(self.demand.metrics_wanted(&self.journal, now))
            }
            Purpose::Confirm(plan) if plan.seen.units == seen.units => {
                self.store_intent(*plan, now)
            }
            Purpose::Confirm(_) => self.succeed(Some(now), now),
            Purpose::Follow => {
                self.succeed(self.state().resize_failures.as_ref().map(|_| now), now)
            }
        }
    }

    /// Nothing is decided until an operation, ours or another's, has ended.
    fn poll_later(&mut self, now: Timestamp) -> Action<'_> {
        let since = self.busy_since.map_or(now, |since| since.min(now));
        self.busy_since = Some(since);
        let waited = now.duration_since(since);
        if waited > resizing::GIVE_UP_AFTER && self.state().resize_in_flight().is_none() {
            let detail = "the namespace has been updating for over 30 minutes";
            return self.fail_read(Failure::new(FailureKind::Busy, detail), now);
        }
        self.journal.record_success(Attempt::Read, now);
        self.save(Some(now + (waited / 2).clamp(FIRST_POLL, SLOWEST_POLL)), now)
    }

    fn handle_readings(
        &mut self,
        seen: Observation,
        mut readings: Readings,
        now: Timestamp,
    ) -> Action<'_> {
        self.demand.learn(&self.journal, &mut readings, now);
        if let Some(load) = readings.load {
            self.journal.state.load = load;
        }
        let failure = readings.failure.clone();
        let plan = Plan::new(&self.journal, &self.demand, seen, Some(readings), None, now);
        match failure {
            Some(failure)
                if self.is_worth_another_try(&failure, &plan.record) || plan.relies_on_guards() =>
            {
                self.fail_read(failure, now)
            }
            _ => self.prepare(plan, now),
        }
    }

    /// Whether a failed query for metrics should be repeated before they count as missing, which
    /// would raise the size to the default and tell people.
    fn is_worth_another_try(&self, failure: &Failure, record: &Record) -> bool {
        let streak = self.state().read_failures.as_ref().map_or(0, |failures| failures.streak) + 1;
        matches!(record.decision.reason, Reason::MetricsMissing { .. })
            && !self.state().metrics_missing
            && failure.kind.passes()
            && failure.backoff(streak, self.journal.jitter) <= SHORT_WAIT
            && (streak <= METRIC_RETRIES || failure.kind == FailureKind::RateLimited)
    }

    /// Begins all that may be slow about a resize, so that the last look at the namespace can be
    /// the last thing before it. A manual scale had its entities counted when it was ordered.
    fn prepare(&mut self, plan: Box<Plan>, now: Timestamp) -> Action<'_> {
        let decision = &plan.record.decision;
        let is_manual = matches!(self.journal.instruction(now), Instruction::Scale(_));
        if decision.to >= decision.from || is_manual {
            return self.queue_up(plan, now);
        }
        // A namespace that its quota holds would list thousands of queues every minute.
        let fresh = self.change_to_send(&plan, now).is_some() && !self.is_held_by_quota();
        self.enter(Stage::CountingEntities(plan), Action::CountEntities { fresh })
    }

    fn queue_up(&mut self, plan: Box<Plan>, now: Timestamp) -> Action<'_> {
        if self.change_to_send(&plan, now).is_some() {
            self.enter(Stage::AwaitingTurn(plan), Action::AwaitTurn)
        } else {
            self.stand_still(*plan, now)
        }
    }

    /// A crash after this can neither repeat nor forget the resize.
    fn store_intent(&mut self, plan: Plan, now: Timestamp) -> Action<'_> {
        let Some(change) = self.change_to_send(&plan, now) else {
            return self.stand_still(plan, now);
        };
        self.is_spec_new = false;
        plan.keep(&mut self.journal);
        let units = change.to;
        let method = resizing::intend(&mut self.journal, change, now);
        self.stage = Stage::StoringIntent(units, method);
        Action::Save(self.journal.saving(Some(self.journal.spec.target.revision)))
    }

    /// Ends an evaluation that sends nothing.
    fn stand_still(&mut self, plan: Plan, now: Timestamp) -> Action<'_> {
        let is_spec_new = std::mem::take(&mut self.is_spec_new);
        if let Some(wanted) = self.wanted_units(&plan, now) {
            let retry_at = resizing::attainable(self.state(), plan.seen.units, wanted, now).err();
            plan.keep(&mut self.journal);
            return self.succeed(retry_at, now);
        }
        let cooled = match plan.record.decision.reason {
            Reason::CoolingDown { until, .. } => Some(until),
            _ => None,
        };
        let failure = plan.readings.as_ref().and_then(|readings| readings.failure.as_ref());
        let measure_again =
            failure.map(|it| now + it.backoff(METRIC_RETRIES + 1, self.journal.jitter));
        plan.hold(&mut self.journal, is_spec_new);
        self.succeed(cooled.into_iter().chain(measure_again).min(), now)
    }

    fn fail_to_prepare(&mut self, plan: Plan, failure: Failure, now: Timestamp) -> Action<'_> {
        let Some(change) = self.change_to_send(&plan, now) else {
            return self.stand_still(plan, now);
        };
        self.is_spec_new = false;
        plan.keep(&mut self.journal);
        let retry_at = self.journal.record_failure(Attempt::Resize(change.to), failure, now);
        self.succeed(Some(retry_at), now)
    }

    fn fail_read(&mut self, failure: Failure, now: Timestamp) -> Action<'_> {
        self.journal.state.load = Load::default();
        let retry_at = self.journal.record_failure(Attempt::Read, failure, now);
        self.save(Some(retry_at), now)
    }

    /// Ends an evaluation in which the namespace could be read.
    fn succeed(&mut self, wake: Wake, now: Timestamp) -> Action<'_> {
        self.journal.record_success(Attempt::Read, now);
        if self.owes_comparison && self.state().resize_in_flight().is_none() {
            return self.enter(Stage::Comparing(wake), Action::CompareProperties);
        }
        self.save(wake, now)
    }

    fn handle_side_effects(
        &mut self,
        found: Result<Vec<String>, Failure>,
        wake: Wake,
        now: Timestamp,
    ) -> Action<'_> {
        self.owes_comparison = found.is_err();
        if let Some(changes) = found.ok().filter(|changes| !changes.is_empty()) {
            let text = format!(
                "Writing the whole namespace back changed more than its capacity: {}. Check these \
                 on Azure.",
                changes.join("; ")
            );
            self.journal.tell(Happening::Alerted(Trouble::new(TroubleKind::Altered, text)), now);
        }
        self.save(wake, now)
    }

    fn save(&mut self, wake: Wake, now: Timestamp) -> Action<'_> {
        self.journal.record_evaluation(now);
        if !self.journal.has_unsaved() {
            return self.wait(wake, now);
        }
        self.stage = Stage::Saving(wake);
        Action::Save(self.journal.saving(None))
    }

    fn wait(&self, wake: Wake, now: Timestamp) -> Action<'static> {
        let pin_ends = self.spec().authority().pin_at(now).map(|pin| pin.until);
        let profile_ends = self.spec().setting.next_switch(now);
        let save_again = self.journal.has_unsaved().then(|| now + SAVE_AGAIN);
        Action::Wait([wake, pin_ends, profile_ends, save_again].into_iter().flatten().min())
    }

    /// The size to go to, if it is another and the namespace may be written to.
    fn wanted_units(&self, plan: &Plan, now: Timestamp) -> Option<Units> {
        let wanted = match self.journal.instruction(now) {
            Instruction::Watch | Instruction::Leave => return None,
            Instruction::Scale(order) => order.units,
            Instruction::Hold(_) | Instruction::Autoscale => plan.record.decision.to,
        };
        (wanted != plan.seen.units).then_some(wanted)
    }

    /// The change to ask for now, which is what is wanted as far as earlier failures allow.
    fn change_to_send(&self, plan: &Plan, now: Timestamp) -> Option<Change> {
        let (from, wanted) = (plan.seen.units, self.wanted_units(plan, now)?);
        let to = resizing::attainable(self.state(), from, wanted, now).ok()?;
        let cause = match self.journal.instruction(now) {
            Instruction::Scale(_) => Cause::Manual,
            _ => Cause::Decision(Box::new(plan.record.clone())),
        };
        Some(Change { from, to, cause, instead_of: (to != wanted).then_some(wanted) })
    }

    /// Whether a write may go ahead with no answer about a rival: a person has ordered it, and the
    /// last answer showed none.
    fn may_write_unseen(&self, now: Timestamp) -> bool {
        self.journal.instruction(now).ordered_units().is_some() && !self.state().suspects_a_rival
    }

    /// Whether a person's order could be sent now. It then waits for no metrics.
    fn is_order_waiting(&self, now: Timestamp) -> bool {
        let ordered = self.journal.instruction(now).ordered_units();
        let Some((from, to)) = self.state().sizes.now().zip(ordered) else { return false };
        from != to
            && !self.is_held_by_quota()
            && resizing::attainable(self.state(), from, to, now).is_ok()
    }

    fn is_held_by_quota(&self) -> bool {
        let limit = self.state().latest.as_ref().and_then(|latest| latest.decision.limit);
        matches!(limit, Some(Limit::Floor { .. })) && !self.is_spec_new
    }

    fn lacks_capacity(&self) -> bool {
        let failures = self.state().resize_failures.as_ref();
        failures.is_some_and(|failures| failures.latest.kind == FailureKind::NoCapacity)
    }
}

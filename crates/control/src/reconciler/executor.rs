//! Carries out a reconciler's actions. It makes no choice of its own.

use std::pin::pin;

use autobus_arm::ResourceId;
use autobus_azure::{Failure, Observation, Receipt};
use autobus_engine::Units;
use jiff::Timestamp;

use super::protocol::{Action, Fact, MetricsWanted, Readings, Saving, Wake};
use super::step::Reconciler;
use crate::model::{Entry, Method};

/// A namespace that can be looked at and resized: a local one, one on Azure, or a simulated one.
/// [`Action`] says what each method does.
pub(crate) trait Namespace {
    async fn find_rival(
        &mut self,
        _fresh: bool,
        _urgent: bool,
    ) -> Result<Option<ResourceId>, Failure> {
        Ok(None)
    }

    async fn observe(&mut self, fresh: bool) -> Result<Observation, Failure>;

    async fn measure(&mut self, wanted: MetricsWanted<'_>) -> Readings;

    async fn floor(&mut self, fresh: bool) -> Result<Units, Failure>;

    async fn await_turn(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    async fn resize(&mut self, units: Units, method: Method) -> Result<Receipt, Failure>;

    async fn side_effects(&mut self) -> Result<Vec<String>, Failure> {
        Ok(Vec::new())
    }
}

/// The clock, and the place where things are stored. A write answers whether it is known to have
/// happened; it is refused if this replica may no longer act on the target.
pub(crate) trait Ledger {
    fn now(&self) -> Timestamp;

    async fn save(&mut self, saving: Saving<'_>) -> bool;

    async fn give_way(&mut self, rival: ResourceId, entry: Entry, revision: i64) -> bool;
}

/// Evaluates once, and returns when to do so again.
///
/// `overruled` ends the evaluation at the next read, however slow that read is, and it is then due
/// again at once. Being dropped at any other point is no different from a crash, and as safe.
pub(crate) async fn evaluate(
    reconciler: &mut Reconciler,
    namespace: &mut impl Namespace,
    ledger: &mut impl Ledger,
    overruled: impl Future<Output = ()>,
) -> Wake {
    let mut overruled = pin!(overruled);
    let mut fact = Fact::Woken;
    loop {
        let action = reconciler.step(fact, ledger.now());
        if let Action::Wait(wake) = action {
            return wake;
        }
        let may_interrupt = action.only_reads();
        fact = tokio::select! {
            biased;
            fact = perform(action, namespace, ledger) => fact,
            () = &mut overruled, if may_interrupt => break,
        };
    }
    Some(ledger.now())
}

/// Stores the state and any unsaved events, between evaluations.
pub(crate) async fn save(reconciler: &mut Reconciler, ledger: &mut impl Ledger) -> bool {
    let journal = reconciler.journal_mut();
    let is_saved = ledger.save(journal.saving(None)).await;
    journal.handle_saved(is_saved);
    is_saved
}

/// Each call is boxed: at a start thousands of evaluations wait for their turn at ARM, and each
/// should hold room only for what it is doing.
async fn perform(
    action: Action<'_>,
    namespace: &mut impl Namespace,
    ledger: &mut impl Ledger,
) -> Fact {
    match action {
        Action::FindRival { fresh, urgent } => {
            Fact::Rival(Box::pin(namespace.find_rival(fresh, urgent)).await)
        }
        Action::Observe { fresh } => Fact::Seen(Box::pin(namespace.observe(fresh)).await),
        Action::Measure(wanted) => Fact::Measured(Box::pin(namespace.measure(wanted)).await),
        Action::CountEntities { fresh } => Fact::Floor(Box::pin(namespace.floor(fresh)).await),
        Action::AwaitTurn => Fact::Turn(Box::pin(namespace.await_turn()).await),
        Action::Resize(units, method) => {
            Fact::Answer(Box::pin(namespace.resize(units, method)).await)
        }
        Action::CompareProperties => Fact::SideEffects(Box::pin(namespace.side_effects()).await),
        Action::Save(saving) => Fact::Saved(Box::pin(ledger.save(saving)).await),
        Action::GiveWay { rival, entry, revision } => {
            Fact::Saved(Box::pin(ledger.give_way(rival, *entry, revision)).await)
        }
        Action::Wait(_) => Fact::Woken,
    }
}

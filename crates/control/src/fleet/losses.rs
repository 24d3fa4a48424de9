//! Telling people of damage to a local namespace's messages, and of a folder that is missing.

use autobus_broker::{Damage, Expected, Report};
use jiff::Timestamp;

use super::worker::Worker;
use crate::model::{Finding, Happening, Trouble, TroubleKind};
use crate::namespace::LocalNamespace;

/// Writes new damage down, and once that is saved lets the namespace stop reporting it.
pub(super) async fn record_damage(
    worker: &mut Worker,
    namespace: &LocalNamespace,
    reported: &[Damage],
) {
    if reported.is_empty() {
        return;
    }
    let ids = reported.iter().map(|damage| damage.id).collect();
    let losses = &mut worker.reconciler.journal_mut().state.losses;
    let recorded = std::mem::replace(&mut losses.recorded, ids);
    for damage in reported.iter().filter(|damage| !recorded.contains(&damage.id)) {
        tell(worker, &damage.to_string(), damage.lost_messages());
    }
    worker.show_losses();
    if worker.save().await {
        namespace.acknowledge(reported).await;
    }
}

/// Notices when another store has taken the place of the namespace's own, as one does whose volume
/// is mounted after its loss was accepted.
pub(super) async fn record_store(worker: &mut Worker, report: &Report) {
    let before = worker.reconciler.journal_mut().state.losses.store.replace(report.store);
    if before == Some(report.store) {
        return;
    }
    // A store that has lost its manifests has a new id too, and says so itself.
    if before.is_some() && report.damage.is_empty() {
        let text = "Another store has taken the place of the one that it last ran on, whose \
                    messages are out of reach. If a volume was mounted over it, they are beneath.";
        tell(worker, text, 0);
        worker.show_losses();
    }
    worker.save().await;
}

fn tell(worker: &mut Worker, damage: &str, lost_messages: u64) {
    let target = &worker.spec().target;
    let text = format!("{damage} `autobus accept-loss {}` marks this as seen.", target.id.name());
    let (accepted, journal) = (target.orders.loss_accepted, worker.reconciler.journal_mut());
    journal.state.losses.add_damage(Finding::new(&text, lost_messages, accepted), accepted);
    journal.tell(Happening::Alerted(Trouble::new(TroubleKind::Damaged, text)), Timestamp::now());
}

/// Notes that the namespace has refused to start without its folder, or runs again.
pub(super) async fn record_folder(worker: &mut Worker, namespace: &LocalNamespace) {
    let target = &worker.spec().target;
    let (name, accepted) = (target.id.name().to_owned(), target.orders.loss_accepted);
    let (journal, now) = (worker.reconciler.journal_mut(), Timestamp::now());
    let trouble = |text| Trouble::new(TroubleKind::Damaged, text);
    match (namespace.missing_folder(), &journal.state.losses.missing_folder) {
        (Some(folder), None) => {
            let text = format!(
                "It will not start, because the folder of its messages, {}, is missing or empty. \
                 Mount it or restore all of it; or run `autobus accept-loss {name}` to start without them.",
                folder.display(),
            );
            let finding = Finding::new(&text, 0, accepted);
            journal.state.losses.missing_folder = Some(Box::new(finding));
            journal.tell(Happening::Alerted(trouble(text)), now);
        }
        (None, Some(_)) if namespace.is_running() => {
            let losses = &mut journal.state.losses;
            if losses.expected(accepted) == Expected::Anything {
                losses.store = None;
            }
            losses.missing_folder = None;
            journal.tell(Happening::Cleared(trouble("It runs again.".to_owned())), now);
        }
        _ => return,
    }
    worker.show_losses();
    worker.save().await;
}

//! Telling people of damage to a local namespace's messages, and of a folder that is missing.

use autobus_broker::Damage;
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
    let name = worker.spec().target.id.name().to_owned();
    let (journal, now) = (worker.reconciler.journal_mut(), Timestamp::now());
    let ids = reported.iter().map(|damage| damage.id).collect();
    let recorded = std::mem::replace(&mut journal.state.losses.recorded, ids);
    for damage in reported.iter().filter(|damage| !recorded.contains(&damage.id)) {
        let text = format!("{damage} `autobus accept-loss {name}` marks this as seen.");
        journal.state.losses.messages += damage.lost_messages();
        journal.state.losses.damage = Some(Box::new(Finding { found: now, text: text.clone() }));
        journal.tell(Happening::Alerted(Trouble::new(TroubleKind::Damaged, text)), now);
    }
    worker.show_losses();
    if worker.save().await {
        namespace.acknowledge(reported).await;
    }
}

/// Notes that the namespace has refused to start without its folder, or runs again.
pub(super) async fn record_folder(worker: &mut Worker, namespace: &LocalNamespace) {
    let name = worker.spec().target.id.name().to_owned();
    let (journal, now) = (worker.reconciler.journal_mut(), Timestamp::now());
    let trouble = |text| Trouble::new(TroubleKind::Damaged, text);
    match (namespace.missing_folder(), &journal.state.losses.missing_folder) {
        (Some(folder), None) => {
            let text = format!(
                "It will not start, because the folder of its messages, {}, is missing or empty. \
                 Mount or restore it; or run `autobus accept-loss {name}` to start without them.",
                folder.display(),
            );
            let finding = Finding { found: now, text: text.clone() };
            journal.state.losses.missing_folder = Some(Box::new(finding));
            journal.tell(Happening::Alerted(trouble(text)), now);
        }
        (None, Some(_)) if namespace.is_running() => {
            journal.state.losses.missing_folder = None;
            journal.tell(Happening::Cleared(trouble("It runs again.".to_owned())), now);
        }
        _ => return,
    }
    worker.show_losses();
    worker.save().await;
}

//! Sends and settlements, across entities, that happen together or not at all.
//!
//! Until it is committed a transaction is only a list in memory, so dropping it rolls it back. As
//! on Azure, its messages stay locked after that.

use super::Entities;
use super::routing::Planner;
use crate::amqp::Message;
use crate::ids::ConnectionId;
use crate::queue::Settling;
use crate::refusal::Refusal;
use crate::store::{EntityKey, Space};
use crate::time::Millis;

/// Limits from Microsoft's pages "Service Bus quotas" and "Service Bus transaction processing".
const MAX_SENDS: usize = 100;
const LIFETIME: Millis = 120_000;
/// Azure states no limit on the other operations.
const MAX_OPERATIONS: usize = 1000;

pub(crate) struct Transaction {
    operations: Vec<(EntityKey, Operation)>,
    pub(crate) expires_at: Millis,
}

pub(super) enum Operation {
    /// A scheduled message is told its sequence number at once.
    Send {
        message: Vec<u8>,
        sequence: Option<u64>,
    },
    Settle(Settling),
    Cancel(u64),
    SetState {
        session: String,
        holder: ConnectionId,
        state: Option<Vec<u8>>,
    },
}

impl Transaction {
    pub(crate) fn begin(now: Millis) -> Self {
        Self { operations: Vec::new(), expires_at: now + LIFETIME }
    }

    /// Adds all of the operations or none.
    pub(super) fn add(&mut self, key: EntityKey, more: Vec<Operation>) -> Result<(), Refusal> {
        let all = self.operations.iter().map(|(_, operation)| operation).chain(&more);
        if all.filter(|it| matches!(it, Operation::Send { .. })).count() > MAX_SENDS {
            return Err(Refusal::Limit("a transaction may send 100 messages at most"));
        }
        if self.operations.len() + more.len() > MAX_OPERATIONS {
            return Err(Refusal::Limit("a transaction is 1,000 operations at most"));
        }
        let is_repeat = |new: &Operation| {
            self.operations.iter().any(|(entity, old)| match (old, new) {
                (Operation::Settle(old), Operation::Settle(new)) => {
                    *entity == key && old.token == new.token
                }
                _ => false,
            })
        };
        if more.iter().any(is_repeat) {
            return Err(Refusal::NotAllowed("the transaction has settled that message already"));
        }
        self.operations.extend(more.into_iter().map(|operation| (key, operation)));
        Ok(())
    }
}

impl Entities {
    /// Adds sends to a transaction. Gives their sequence numbers, if they are to be `numbered`.
    pub(super) fn stage_sends(
        &mut self,
        key: EntityKey,
        messages: &[Message],
        numbered: bool,
        transaction: &mut Transaction,
    ) -> Result<Vec<Option<u64>>, Refusal> {
        let bytes = self.check_sends(key, messages)?;
        self.allowance.claim(bytes.max(1), &mut self.store)?;
        let queue = &mut self.change(key).queue;
        let sequences: Vec<_> =
            messages.iter().map(|_| numbered.then(|| queue.take_sequence())).collect();
        let sends = (messages.iter().zip(&sequences))
            .map(|(it, &sequence)| Operation::Send { message: it.encoded.to_vec(), sequence });
        transaction.add(key, sends.collect())?;
        Ok(sequences)
    }

    /// Does all that a transaction lists, in one commit, or else none of it.
    pub(crate) fn commit_transaction(&mut self, transaction: Transaction) -> Result<(), Refusal> {
        self.store_sends(&transaction).map_err(|cause| Refusal::RolledBack(Box::new(cause)))?;
        for (key, operation) in transaction.operations {
            let now = self.now;
            let outcome = match operation {
                Operation::Send { message, .. } => {
                    self.count_sends(key, 1, message.len());
                    Ok(())
                }
                Operation::Settle(settling) => self.queue(key).carry_out(&settling),
                Operation::Cancel(sequence) => {
                    // It may be named twice.
                    let _ = self.queue(key).cancel(&[sequence], None);
                    Ok(())
                }
                Operation::SetState { session, holder, state } => {
                    self.change(key);
                    let queue = &mut self.table.get_mut(&key).expect("it has just changed").queue;
                    queue.held_session(&session, holder, now).and_then(|lane| {
                        queue.set_session_state(lane, state.as_deref(), now, &mut self.store)
                    })
                }
            };
            outcome.expect("it was checked, and its space was reserved");
        }
        Ok(())
    }

    /// Checks every operation and reserves its space, and if all is well stores the messages.
    fn store_sends(&mut self, transaction: &Transaction) -> Result<(), Refusal> {
        let (mut planner, mut sent_bytes) = (Planner::new(self), 0);
        for (key, operation) in &transaction.operations {
            let entity = self.table.get(key).filter(|entity| entity.is_served);
            let queue = &entity.ok_or(Refusal::NotAllowed("one of its entities is gone"))?.queue;
            match operation {
                Operation::Send { .. } if !queue.config().can_send => {
                    return Err(Refusal::Disabled);
                }
                Operation::Send { message, sequence } => {
                    planner.add_sent(*key, &Message::skim(message)?, *sequence)?;
                    sent_bytes += message.len();
                }
                Operation::Settle(settling) => {
                    queue.check_lock(settling.token, self.now)?;
                    planner.plan.space += settling.space();
                }
                Operation::Cancel(sequence) => {
                    queue.check_scheduled(*sequence)?;
                    planner.plan.space += Space::changes(1);
                }
                Operation::SetState { session, holder, state } => {
                    let lane = queue.held_session(session, *holder, self.now)?;
                    let bytes = state.as_ref().map_or(0, Vec::len);
                    planner.plan.space += queue.check_session_state(lane, bytes)?;
                }
            }
        }
        let mut plan = planner.plan;
        self.allowance.claim_disk(sent_bytes)?;
        self.carry_out(&mut plan)
    }
}

//! Transactions on the wire, after part 4 of the AMQP specification.

use std::collections::BTreeMap;

use crate::amqp::{Descriptor, Message, Value};
use crate::entities::{Entities, Transaction};
use crate::ids::LinkId;
use crate::refusal::Refusal;
use crate::time::Millis;

const MAX_OPEN: usize = 1000;

/// The number of a connection, and then that of one of its transactions.
pub(super) type TransactionId = [u8; 16];

/// The transactions that a connection has open, each with the link that declared it.
#[derive(Default)]
pub(super) struct Coordinator {
    open: BTreeMap<TransactionId, (LinkId, Transaction)>,
    declared: u64,
}

/// The transaction that the state of a delivery names, if any, and the outcome within it.
pub(super) fn split_state(state: Value<'_>) -> (Option<&[u8]>, Value<'_>) {
    if state.descriptor() != Some(Descriptor::TransactionalState) {
        return (None, state);
    }
    let [id, outcome] = state.fields();
    (Some(id.body()), outcome)
}

impl Coordinator {
    /// Declares a transaction and gives its id, or discharges one.
    pub(super) fn handle(
        &mut self,
        link: LinkId,
        request: &Message,
        entities: &mut Entities,
    ) -> Result<Option<TransactionId>, Refusal> {
        // The request is a described value inside the described value of the body's section.
        let request = Value::skim(&mut request.value().split_descriptor().1)?;
        match request.descriptor() {
            Some(Descriptor::Declare) if self.open.len() == MAX_OPEN => {
                Err(Refusal::Limit("a connection may have 1,000 transactions open at most"))
            }
            Some(Descriptor::Declare) => {
                self.declared += 1;
                let id =
                    ((link.connection.0 as u128) << 64 | u128::from(self.declared)).to_be_bytes();
                self.open.insert(id, (link, Transaction::begin(entities.now)));
                Ok(Some(id))
            }
            Some(Descriptor::Discharge) => {
                let [id, fail] = request.fields();
                self.find(Some(id.body()), entities.now)?;
                let (_, transaction) = self.open.remove(id.body()).ok_or(Refusal::NoTransaction)?;
                if !fail.is_true() {
                    entities.commit_transaction(transaction)?;
                }
                Ok(None)
            }
            _ => Err(Refusal::NotAllowed("a coordinator takes only declare and discharge")),
        }
    }

    /// The transaction with this id, if an id is given.
    pub(super) fn find(
        &mut self,
        id: Option<&[u8]>,
        now: Millis,
    ) -> Result<Option<&mut Transaction>, Refusal> {
        let Some(id) = id else { return Ok(None) };
        match self.open.get_mut(id) {
            Some((_, transaction)) if now < transaction.expires_at => Ok(Some(transaction)),
            _ => Err(Refusal::NoTransaction),
        }
    }

    /// Rolls back what was declared on a link that has ended.
    pub(super) fn end_link(&mut self, link: LinkId) {
        self.open.retain(|_, (declared_on, _)| *declared_on != link);
    }

    pub(super) fn expire(&mut self, now: Millis) {
        self.open.retain(|_, (_, transaction)| now < transaction.expires_at);
    }
}

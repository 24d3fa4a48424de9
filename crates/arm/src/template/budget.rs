//! What keeps a small template from costing a lot: a few lines can double a value forty times.

use std::cell::Cell;

use crate::json::{self, Node};

/// Azure's own limit on a copy loop.
pub(super) const MAX_COPIES: usize = 800;
/// Azure allows 800 resources in each template, and templates nest.
const MAX_RESOURCES: usize = 10_000;
/// The size of one value, as [`unshared_size`] counts it.
pub(super) const MAX_VALUE_BYTES: usize = 8 << 20;
/// All work together, in about the bytes that it touches.
const MAX_WORK: usize = 256 << 20;
/// How many values, calls, variables and deployments may be in evaluation, one inside another.
const MAX_NESTING: usize = 256;
/// What a value weighs apart from its text.
pub(super) const NODE_BYTES: usize = 16;

/// The work of comparing a misspelled name with one that may have been meant.
pub(super) const SUGGESTION_COST: usize = 256;
/// How many levels of nesting a deployment counts for. It takes far more stack than an expression does.
pub(super) const DEPLOYMENT_LEVELS: usize = 8;
/// How many times cheaper it is to read a value, and to search it for one text, than to make it.
const READING_DISCOUNT: usize = 4;
const SEARCHING_DISCOUNT: usize = 16;

/// A limit on the evaluation of a template.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    /// A loop is too long.
    #[error("a copy loop may run at most {MAX_COPIES} times")]
    Copies,
    /// There are too many resources.
    #[error("the template makes more than {MAX_RESOURCES} resources, which is the limit")]
    Resources,
    /// One value is too large.
    #[error("a value grows past {} MiB, which is the limit", MAX_VALUE_BYTES >> 20)]
    Size,
    /// Values, calls or variables lie too deep inside each other.
    #[error("expressions, variables and values are nested deeper than the limit")]
    Nesting,
    /// There is too much to evaluate.
    #[error("the expressions work through more than {} MiB in all, which is the limit", MAX_WORK >> 20)]
    Work,
}

/// What one evaluation has used so far.
#[derive(Default)]
pub(super) struct Budget {
    work: Cell<usize>,
    nesting: Cell<usize>,
    resources: Cell<usize>,
}

/// One level of nesting, which ends when this is dropped.
pub(super) struct Level<'a>(&'a Cell<usize>);

impl Drop for Level<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() - 1);
    }
}

impl Budget {
    pub(super) fn charge(&self, work: usize) -> Result<(), Limit> {
        add(&self.work, work, MAX_WORK, Limit::Work)
    }

    pub(super) fn add_resource(&self) -> Result<(), Limit> {
        add(&self.resources, 1, MAX_RESOURCES, Limit::Resources)
    }

    pub(super) fn enter_level(&self) -> Result<Level<'_>, Limit> {
        self.charge(4 * NODE_BYTES)?;
        add(&self.nesting, 1, MAX_NESTING, Limit::Nesting)?;
        Ok(Level(&self.nesting))
    }

    /// Pays for a value that was made, and hands it back.
    pub(super) fn charge_for_making(&self, value: Node) -> Result<Node, Limit> {
        self.charge(unshared_size(std::slice::from_ref(&value))?)?;
        Ok(value)
    }

    /// Pays for reading values, which is cheaper than making them.
    pub(super) fn charge_for_reading(&self, values: &[Node]) -> Result<(), Limit> {
        self.charge(unshared_size(values)? / READING_DISCOUNT)
    }

    /// Pays for looking through values for so many texts.
    pub(super) fn charge_for_searching(&self, values: &[Node], texts: usize) -> Result<(), Limit> {
        self.charge(unshared_size(values)?.saturating_mul(texts) / SEARCHING_DISCOUNT)
    }
}

fn add(counter: &Cell<usize>, amount: usize, most: usize, limit: Limit) -> Result<(), Limit> {
    counter.set(counter.get().saturating_add(amount));
    if counter.get() > most { Err(limit) } else { Ok(()) }
}

/// Refuses a size before a value of it is built.
pub(super) fn check_size(size: usize) -> Result<(), Limit> {
    if size > MAX_VALUE_BYTES { Err(Limit::Size) } else { Ok(()) }
}

/// The size that values would have if none of their parts were shared.
fn unshared_size(values: &[Node]) -> Result<usize, Limit> {
    fn visit(node: &Node, depth: usize, total: &mut usize) -> Result<(), Limit> {
        let keys: usize = node.members().iter().map(|(key, _)| key.len()).sum();
        *total += NODE_BYTES + keys + node.as_str().map_or(0, str::len);
        *total += node.unknown().map_or(0, |unknown| unknown.sketch.weight());
        check_size(*total)?;
        if depth > json::MAX_DEPTH {
            return Err(Limit::Nesting);
        }
        node.children().try_for_each(|child| visit(child, depth + 1, total))
    }
    let mut total = 0;
    values.iter().try_for_each(|value| visit(value, 0, &mut total))?;
    Ok(total)
}

//! What keeps a small module from costing a lot, and the two ways in which evaluation fails.

use std::cell::Cell;

use autobus_arm::json::{MAX_DEPTH, Span};

use super::value::Value;

/// The instances of resources and modules that a setting needs, all together.
pub(super) const MAX_INSTANCES: usize = 20_000;
/// How deep modules may call each other.
pub(super) const MAX_MODULE_DEPTH: usize = 32;
/// The weight of one value.
const MAX_VALUE: usize = 16 << 20;
/// All work together, in about the bytes that it touches.
const MAX_WORK: usize = 256 << 20;
/// How many expressions may be in evaluation, one inside another, through locals and modules too.
const MAX_NESTING: usize = 256;
/// The work of evaluating one expression.
const STEP: usize = 128;

/// A limit on the evaluation of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Limit {
    #[error(
        "there are more than {MAX_INSTANCES} instances of resources and modules, which is the limit"
    )]
    Instances,
    #[error("modules call each other more than {MAX_MODULE_DEPTH} deep, which is the limit")]
    Modules,
    #[error("a value grows past {} MiB, which is the limit", MAX_VALUE >> 20)]
    Size,
    #[error("expressions, locals and values are nested deeper than the limit")]
    Nesting,
    #[error("the expressions work through more than {} MiB in all, which is the limit", MAX_WORK >> 20)]
    Work,
}

/// Why an expression has no value. Its span is that of the innermost expression that knows one.
#[derive(Clone, Debug)]
pub(crate) enum Fault {
    /// The expression is wrong. `try` catches that, and else it spoils only what depends on it.
    Wrong {
        message: String,
        span: Span,
        /// Where the values that it could not use were written.
        operands: Vec<Span>,
    },
    /// A limit was passed, which ends the evaluation.
    Limit(Limit, Span),
}

pub(crate) type Outcome<T = Value> = Result<T, Fault>;

impl Fault {
    pub(crate) fn wrong<'a>(
        message: impl Into<String>,
        operands: impl IntoIterator<Item = &'a Value>,
    ) -> Self {
        let operands = operands.into_iter().map(|operand| operand.span).collect();
        Self::Wrong { message: message.into(), span: Span::default(), operands }
    }

    /// The same fault, at `place` unless it has one already.
    pub(crate) fn or_at(mut self, place: Span) -> Self {
        let (Self::Wrong { span, .. } | Self::Limit(_, span)) = &mut self;
        *span = span.or(place);
        self
    }
}

impl From<Limit> for Fault {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit, Span::default())
    }
}

/// What one evaluation has used so far.
#[derive(Default)]
pub(crate) struct Budget {
    work: Cell<usize>,
    nesting: Cell<usize>,
    instances: Cell<usize>,
}

/// One level of nesting, which ends when this is dropped.
pub(crate) struct Level<'a>(&'a Cell<usize>);

impl Drop for Level<'_> {
    fn drop(&mut self) {
        self.0.update(|nesting| nesting - 1);
    }
}

impl Budget {
    pub(crate) fn spend(&self, work: usize) -> Result<(), Limit> {
        add(&self.work, work, MAX_WORK, Limit::Work)
    }

    pub(crate) fn add_instances(&self, count: usize) -> Result<(), Limit> {
        add(&self.instances, count, MAX_INSTANCES, Limit::Instances)
    }

    pub(crate) fn descend(&self) -> Result<Level<'_>, Limit> {
        self.spend(STEP)?;
        add(&self.nesting, 1, MAX_NESTING, Limit::Nesting)?;
        Ok(Level(&self.nesting))
    }
}

fn add(counter: &Cell<usize>, amount: usize, most: usize, limit: Limit) -> Result<(), Limit> {
    counter.update(|count| count.saturating_add(amount));
    if counter.get() > most { Err(limit) } else { Ok(()) }
}

/// Refuses a weight before a value of it is built.
pub(crate) fn fits(weight: usize) -> Result<(), Limit> {
    if weight > MAX_VALUE { Err(Limit::Size) } else { Ok(()) }
}

/// Refuses a value that is too large or too deep.
pub(crate) fn admit(value: Value) -> Outcome {
    fits(value.weight())?;
    if value.depth() > MAX_DEPTH { Err(Limit::Nesting.into()) } else { Ok(value) }
}

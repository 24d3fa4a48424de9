//! The rules of all of a topic's subscriptions, ready to be run.

use super::error::{Failure, FilterError};
use super::properties::Properties;
use super::syntax::{Predicate, Statement};
use super::{action, correlation, parse};
use crate::amqp::Message;
use crate::time::Millis;
use crate::{Filter, RuleConfig};

/// Azure's limits for one topic.
const MAX_SQL_FILTERS: usize = 2000;
const MAX_CORRELATION_FILTERS: usize = 100_000;
/// Our limit on one correlation filter. It bounds the depth of the index.
const MAX_CORRELATION_PROPERTIES: usize = 256;

/// What a subscription gets of a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Selection {
    /// The message as it was sent, once for all of the subscription's rules that have no action.
    Unchanged,
    /// The whole encoded copy that one rule's action made.
    Changed(Vec<u8>),
    /// Why a rule failed on the message. A subscription gets at most one, and none beside `Unchanged`.
    Failed(String),
}

pub(crate) struct Router {
    /// In the order of their subscriptions.
    rules: Vec<Rule>,
    /// The rules that are tried on every message, by index. One with no predicate always matches.
    tried_in_turn: Vec<(usize, Option<Predicate>)>,
    correlated: correlation::Index,
}

struct Rule {
    subscription: usize,
    name: String,
    /// Empty if it has no action.
    statements: Vec<Statement>,
}

/// The index of a rule that matched or failed, and which of the two.
type Outcome = (usize, Result<(), Failure>);

impl Router {
    /// Takes the rules of each subscription.
    pub(crate) fn new(subscriptions: &[&[RuleConfig]]) -> Result<Self, FilterError> {
        check_counts(subscriptions)?;
        let correlated = correlation::Index::new();
        let mut router = Self { rules: Vec::new(), tried_in_turn: Vec::new(), correlated };
        for (subscription, rules) in subscriptions.iter().enumerate() {
            rules.iter().try_for_each(|rule| router.add(subscription, rule))?;
        }
        Ok(router)
    }

    fn add(&mut self, subscription: usize, rule: &RuleConfig) -> Result<(), FilterError> {
        let (index, name) = (self.rules.len(), rule.name.clone());
        match &rule.filter {
            Filter::False => {}
            Filter::True => self.tried_in_turn.push((index, None)),
            Filter::Sql(sql) => {
                let predicate = parse::filter(sql)
                    .map_err(|it| it.in_rule(&name, "filter", &sql.expression))?;
                self.tried_in_turn.push((index, Some(predicate)));
            }
            Filter::Correlation(filter) if filter.properties.len() > MAX_CORRELATION_PROPERTIES => {
                let limit = MAX_CORRELATION_PROPERTIES;
                return Err(FilterError::TooManyProperties { rule: name, limit });
            }
            Filter::Correlation(filter) => self.correlated.add(filter, index),
        }
        let statements = match &rule.action {
            Some(sql) => {
                parse::action(sql).map_err(|it| it.in_rule(&name, "action", &sql.expression))?
            }
            None => Vec::new(),
        };
        self.rules.push(Rule { subscription, name, statements });
        Ok(())
    }

    /// Gives `take` what each subscription gets, with its index, in the order of the subscriptions.
    /// No copy is made before the last has been taken.
    pub(crate) fn route<E>(
        &self,
        message: &Message,
        enqueued_at: Millis,
        mut take: impl FnMut(usize, Selection) -> Result<(), E>,
    ) -> Result<(), E> {
        let outcomes = self.outcomes(&Properties::new(message, enqueued_at));
        let subscription_of = |outcome: &Outcome| self.rules[outcome.0].subscription;
        for outcomes in outcomes.chunk_by(|a, b| subscription_of(a) == subscription_of(b)) {
            let subscription = subscription_of(&outcomes[0]);
            let (mut gets_original, mut failure) = (false, None);
            for (index, matched) in outcomes {
                let Rule { name, statements, .. } = &self.rules[*index];
                let mut fail = |part: &str, Failure(why): &Failure| {
                    failure.get_or_insert_with(|| {
                        format!("the {part} of the rule `{name}` failed: {why}")
                    });
                };
                match matched {
                    Err(why) => fail("filter", why),
                    Ok(()) if statements.is_empty() => gets_original = true,
                    Ok(()) => match action::run(name, statements, message, enqueued_at) {
                        Ok(copy) => take(subscription, Selection::Changed(copy))?,
                        Err(why) => fail("action", &why),
                    },
                }
            }
            if gets_original {
                take(subscription, Selection::Unchanged)?;
            } else if let Some(failure) = failure {
                take(subscription, Selection::Failed(failure))?;
            }
        }
        Ok(())
    }

    /// In the order of the rules.
    fn outcomes(&self, properties: &Properties) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        for (index, predicate) in &self.tried_in_turn {
            match predicate.as_ref().map_or(Ok(Some(true)), |it| it.evaluate(properties)) {
                Ok(Some(true)) => outcomes.push((*index, Ok(()))),
                Ok(Some(false) | None) => {}
                Err(failure) => outcomes.push((*index, Err(failure))),
            }
        }
        self.correlated.find(properties.message, &mut |index| outcomes.push((index, Ok(()))));
        outcomes.sort_unstable_by_key(|&(index, _)| index);
        outcomes
    }
}

fn check_counts(subscriptions: &[&[RuleConfig]]) -> Result<(), FilterError> {
    let filters = || subscriptions.iter().copied().flatten().map(|rule| &rule.filter);
    if filters().filter(|it| matches!(it, Filter::Sql(_))).count() > MAX_SQL_FILTERS {
        return Err(FilterError::TooMany { kind: "SQL", limit: MAX_SQL_FILTERS });
    }
    if filters().filter(|it| matches!(it, Filter::Correlation(_))).count() > MAX_CORRELATION_FILTERS
    {
        return Err(FilterError::TooMany { kind: "correlation", limit: MAX_CORRELATION_FILTERS });
    }
    Ok(())
}

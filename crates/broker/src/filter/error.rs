//! Why a rule is refused, or fails on a message.

/// Why a rule is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FilterError {
    /// A filter or an action is not in Service Bus's SQL, or passes a limit.
    #[error("the {part} of the rule `{rule}` is refused at character {position}: {problem}")]
    Sql {
        /// The rule's name.
        rule: String,
        /// `filter` or `action`.
        part: &'static str,
        /// Where the problem is, in characters from 1.
        position: usize,
        /// What is wrong there.
        problem: String,
    },
    /// A topic has too many rules of one kind.
    #[error("a topic may have at most {limit} {kind} filters")]
    TooMany {
        /// `SQL` or `correlation`.
        kind: &'static str,
        /// How many it may have.
        limit: usize,
    },
    /// A correlation filter names more properties than a message would have.
    #[error("the correlation filter of the rule `{rule}` has more than {limit} properties")]
    TooManyProperties {
        /// The rule's name.
        rule: String,
        /// How many it may have.
        limit: usize,
    },
}

/// What is wrong with the text of a filter or an action.
#[derive(Debug)]
pub(super) struct SyntaxError {
    /// The byte at which it is.
    pub(super) offset: usize,
    pub(super) problem: String,
}

impl SyntaxError {
    pub(super) fn new(offset: usize, problem: impl Into<String>) -> Self {
        Self { offset, problem: problem.into() }
    }

    pub(super) fn in_rule(self, rule: &str, part: &'static str, text: &str) -> FilterError {
        let position = 1 + text[..self.offset].chars().count();
        FilterError::Sql { rule: rule.to_owned(), part, position, problem: self.problem }
    }
}

/// Why a filter or an action could not be evaluated for one message, such as a division by zero.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Failure(pub(super) String);

//! What a configuration file declares.

use std::sync::{Arc, Mutex};

use autobus_arm::ResourceId;
use autobus_engine::{Policy, Units};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::model::{Recipient, Trouble, TroubleKind};

/// The namespaces on Azure that autobus is to look after, and who hears of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Estate {
    /// One that names a namespace outranks any tag, and an earlier tag outranks a later one.
    pub namespaces: Vec<Declaration>,
    /// They hear of every namespace, declared or not.
    pub recipients: Vec<Recipient>,
}

/// How one namespace, or each with some tag, is to be run.
#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    /// Which namespaces.
    pub selector: Selector,
    /// By default Azure's own, or else a starter.
    pub setting: Option<Value>,
    /// The least and the most units of a starter.
    pub bounds: Option<(Units, Units)>,
    /// By default the controller's, or the setting's own.
    pub policy: Option<Policy>,
    /// The units that they had wherever nothing records them.
    pub recorded_units: Option<Units>,
    /// Whether to resize them, and not only watch.
    pub applies: bool,
}

/// Which namespaces a [`Declaration`] is for.
#[derive(Clone, Debug, PartialEq)]
pub enum Selector {
    /// This one.
    Id(ResourceId),
    /// Every Premium namespace in a subscription that has a tag.
    Tag {
        /// The subscription.
        subscription: ResourceId,
        /// The tag's name.
        name: String,
        /// Its value, if not any will do.
        value: Option<String>,
    },
}

impl Declaration {
    /// Whoever may tag a namespace must not thereby set it moving over all of its sizes.
    pub(super) fn may_apply_a_starter(&self) -> bool {
        matches!(self.selector, Selector::Id(_)) || self.bounds.is_some()
    }

    /// Stands for the starter that it asks for, which is made once and not at each new size.
    pub(super) fn starter_key(&self) -> String {
        json!({"starter": self.bounds}).to_string()
    }
}

/// What was last declared, and what has come of it.
#[derive(Default)]
pub(super) struct Declared {
    /// `None` while there is no configuration file.
    pub(super) estate: watch::Sender<Option<Arc<Estate>>>,
    pub(super) problems: Mutex<Problems>,
}

#[derive(Default)]
pub(super) struct Problems {
    /// Why the file as it is now was refused.
    pub(super) file: Option<String>,
    /// What could not be done in the last round.
    pub(super) round: Vec<Problem>,
}

#[derive(Clone)]
pub(super) struct Problem {
    /// What it is about, which stays the same when Azure's words do not.
    pub(super) subject: String,
    pub(super) text: String,
}

impl Problem {
    pub(super) fn new(subject: impl ToString, text: impl ToString) -> Self {
        Self { subject: subject.to_string(), text: text.to_string() }
    }
}

impl Declared {
    pub(super) fn troubles(&self) -> Vec<Trouble> {
        let problems = self.problems.lock().unwrap();
        problems
            .file
            .iter()
            .chain(problems.round.iter().map(|problem| &problem.text))
            .map(|text| configuration_trouble(text))
            .collect()
    }
}

pub(super) fn configuration_trouble(text: &str) -> Trouble {
    Trouble::new(TroubleKind::Configuration, text)
}

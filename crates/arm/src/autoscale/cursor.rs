//! Walks a setting's JSON, and notes every value that is not what it should be.

use std::cell::RefCell;
use std::fmt::Display;

use jiff::SignedDuration;

use super::{Error, ErrorKind};
use crate::duration;
use crate::json::{Data, Gap, Lookup, Node, Sketch, Span, Unknown};
use crate::words::{closest, list};

/// What reading has found wrong so far.
#[derive(Default)]
pub(super) struct Log {
    pub(super) problems: RefCell<Vec<Error>>,
    pub(super) refused_by_azure: RefCell<Vec<Error>>,
    pub(super) unsettled: RefCell<Vec<Error>>,
}

impl Error {
    /// Offers a string in the value's place.
    pub(super) fn suggesting(self, text: Option<impl Display>) -> Self {
        Self { replacement: text.map(|text| format!("\"{text}\"").into()), ..self }
    }
}

/// A place in a setting, where there may or may not be a value.
#[derive(Clone)]
pub(super) struct Cursor<'a> {
    log: &'a Log,
    node: Option<&'a Node>,
    path: String,
    span: Span,
    /// Whether something that holds this place is unusable, which has been noted already.
    spoiled: bool,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(log: &'a Log, root: &'a Node) -> Self {
        Self { log, node: Some(root), path: String::new(), span: root.span, spoiled: false }
    }

    pub(super) fn node(&self) -> Option<&'a Node> {
        self.node
    }

    pub(super) fn is_absent(&self) -> bool {
        self.node.is_none() && !self.spoiled
    }

    /// Insists on an object here, so that its members can be asked for.
    pub(super) fn object(self) -> Self {
        let found =
            self.read("an object", |node| matches!(node.data, Data::Object(_)).then_some(()));
        if found.is_some() { self } else { Self { node: None, spoiled: true, ..self } }
    }

    pub(super) fn get(&self, key: &str) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        self.step(format!("{}{dot}{key}", self.path), self.node.and_then(|node| node.member(key)))
    }

    fn step(&self, path: String, node: Option<&'a Node>) -> Self {
        let span = node.map_or(self.span, |node| node.span.or(self.span));
        Self { log: self.log, node, path, span, spoiled: self.spoiled }
    }

    /// The elements of the array here. An unusable array has one element, which is unusable too, so
    /// that nobody takes it for an empty one.
    pub(super) fn items(&self) -> Vec<Self> {
        /// Far more than Azure takes in any list of a setting.
        const MAX_ITEMS: usize = 1000;
        let is_list =
            |node: &Node| matches!(&node.data, Data::Array(items) if items.len() <= MAX_ITEMS);
        match self.read("an array of at most 1,000", |node| is_list(node).then(|| node.elements()))
        {
            Some(items) => {
                let item = |(index, node)| self.step(format!("{}[{index}]", self.path), Some(node));
                items.iter().enumerate().map(item).collect()
            }
            None => vec![Self { node: None, spoiled: true, ..self.clone() }],
        }
    }

    /// The elements of an array that may be left out.
    pub(super) fn optional_items(&self) -> Vec<Self> {
        if self.is_absent() { Vec::new() } else { self.items() }
    }

    /// A value that may be left out.
    pub(super) fn or<T>(&self, default: T, read: impl FnOnce(&Self) -> Option<T>) -> Option<T> {
        if self.is_absent() { Some(default) } else { read(self) }
    }

    /// The value here as `convert` makes it; or else nothing, and a note that it must be `wanted`.
    pub(super) fn read<T>(
        &self,
        wanted: &str,
        convert: impl FnOnce(&'a Node) -> Option<T>,
    ) -> Option<T> {
        self.node.and_then(convert).or_else(|| {
            self.complain(wanted, None);
            None
        })
    }

    fn complain(&self, wanted: &str, meant: Option<&str>) {
        let name = self.name();
        match self.node {
            None if self.spoiled => {}
            None => self.invalid(format!("`{name}` is missing; it must be {wanted}")),
            Some(Node { data: Data::Unknown(unknown), .. }) => {
                let mut error =
                    self.error(ErrorKind::Unknown(unknown.gap.clone()), unknown.gap.to_string());
                if let Gap::Failed { span, .. } = unknown.gap {
                    error.span = span.or(error.span);
                }
                self.note(error);
            }
            Some(node) => {
                let found = match node.data {
                    Data::Array(_) | Data::Object(_) => node.kind().to_owned(),
                    _ => format!("{:.80}", node.to_value().to_string()),
                };
                let message = format!("`{name}` must be {wanted}, not {found}");
                self.note(self.error(ErrorKind::Invalid, message).suggesting(meant));
            }
        }
    }

    pub(super) fn text(&self) -> Option<&'a str> {
        self.read("a string", Node::as_str)
    }

    /// A string that only names something, so that its sketch will do if it is unknown.
    pub(super) fn label(&self) -> Option<Sketch> {
        let is_wrong = |node: &Node| node.unknown().is_some_and(|unknown| unknown.gap.is_mistake());
        self.read("a string", |node| node.sketch().filter(|_| !is_wrong(node)))
    }

    pub(super) fn flag(&self) -> Option<bool> {
        self.read("true or false", Node::as_flag)
    }

    pub(super) fn integer(&self, least: u32, most: u32) -> Option<u32> {
        let convert = |node: &Node| {
            node.as_integer()?.try_into().ok().filter(|number| (least..=most).contains(number))
        };
        self.read(&format!("a whole number from {least} to {most}"), convert)
    }

    pub(super) fn duration(&self) -> Option<SignedDuration> {
        self.read("a duration such as \"PT5M\"", |node| duration::parse(node.as_str()?).ok())
    }

    /// One of an enum's values, in any letter case.
    pub(super) fn choice<T: Copy + Display>(&self, all: &[T]) -> Option<T> {
        let names: Vec<_> = all.iter().map(T::to_string).collect();
        let text = self.node.and_then(Node::as_str).unwrap_or_default().trim();
        let found = names.iter().position(|name| name.eq_ignore_ascii_case(text));
        if found.is_none() {
            let meant = closest(text, names.iter().map(String::as_str));
            self.complain(&list(&names, "or"), meant);
        }
        found.map(|index| all[index])
    }

    /// The last part of the path.
    pub(super) fn name(&self) -> &str {
        self.path.rsplit('.').next().filter(|name| !name.is_empty()).unwrap_or("the setting")
    }

    pub(super) fn error(&self, kind: ErrorKind, message: String) -> Error {
        Error {
            path: self.path.clone(),
            span: self.span,
            kind,
            message: message.into(),
            replacement: None,
        }
    }

    pub(super) fn invalid(&self, message: impl Into<String>) {
        self.note(self.error(ErrorKind::Invalid, message.into()));
    }

    pub(super) fn note(&self, error: Error) {
        self.log.problems.borrow_mut().push(error);
    }

    /// Notes that a live run needs the value here, if it is unknown.
    pub(super) fn needed_live(&self) {
        if let Some(Unknown { gap, .. }) = self.node.and_then(Node::unknown) {
            let error = self.error(ErrorKind::Unknown(gap.clone()), gap.to_string());
            self.log.unsettled.borrow_mut().push(error);
        }
    }

    pub(super) fn note_for_azure(&self, error: Error) {
        self.log.refused_by_azure.borrow_mut().push(error);
    }

    /// Notes that Azure insists on a value here, if there is none.
    pub(super) fn required_by_azure(self) -> Self {
        if self.is_absent() {
            self.note_for_azure(self.error(
                ErrorKind::Invalid,
                format!("`{}` is missing, and Azure requires it", self.name()),
            ));
        }
        self
    }
}

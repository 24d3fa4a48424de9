//! Forms that the server keeps up to date, and their fields.
//!
//! A form carries its whole state, so any replica can answer it. The browser posts that state with
//! the edits made since, and gets the form back as it should now look. A field that nobody touched
//! is never sent, which is why opening and saving a setting cannot change it.

use std::fmt::Display;

use maud::{Markup, Render, html};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Error, Result, layout};

/// What the browser posts.
#[derive(Deserialize)]
pub(super) struct Posted {
    state: String,
    /// The name and value of each field changed or button pressed, oldest first.
    #[serde(default)]
    pub(super) edits: Vec<(String, String)>,
}

impl Posted {
    pub(super) fn state<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.state).map_err(Error::bad_request)
    }
}

/// A form that the browser keeps in step with the server.
pub(super) struct Form<'a, S> {
    /// Where it posts to.
    pub(super) action: &'a str,
    pub(super) state: &'a S,
    /// Whether the browser should ask before leaving it.
    pub(super) is_dirty: bool,
    /// The id of the element to which the last button sends the keyboard.
    pub(super) focus: Option<&'a str>,
}

impl<S: Serialize> Form<'_, S> {
    pub(super) fn around(self, content: Markup) -> Markup {
        let state = serde_json::to_string(self.state).expect("a state has only text for keys");
        html! {
            form #form action=(self.action) data-state=(state) data-dirty[self.is_dirty]
                data-focus=[self.focus] novalidate autocomplete="off" tabindex="-1" { (content) }
        }
    }
}

/// What came of pressing a button.
pub(super) enum Notice {
    Done(String),
    /// It was done, and there is something to look at.
    Warned(String),
    Refused(String),
}

impl Render for Notice {
    fn render(&self) -> Markup {
        match self {
            Self::Done(text) => html! { p.notice.good role="status" { (layout::prose(text)) } },
            Self::Warned(text) => {
                html! { p.notice.warning role="status" { (layout::prose(text)) } }
            }
            Self::Refused(text) => html! { p.notice.error role="alert" { (layout::prose(text)) } },
        }
    }
}

/// The place for what came of a button. An edit that is made while the button works does not clear it.
///
/// Every form has one with the id `said`, where the browser also tells of a request that failed.
pub(super) fn results(id: &str, content: Markup) -> Markup {
    html! { div.results id=(id) data-results tabindex="-1" { (content) } }
}

/// Why a field's value cannot be saved.
pub(super) struct Problem {
    /// The id of the element that says so.
    pub(super) id: String,
    pub(super) message: String,
}

/// A labelled control, whose name is the edit that it makes.
pub(super) struct Field<'a> {
    name: String,
    label: &'a str,
    problem: Option<Problem>,
}

impl<'a> Field<'a> {
    pub(super) fn new(name: impl ToString, label: &'a str) -> Self {
        Self { name: name.to_string(), label, problem: None }
    }

    pub(super) fn with(self, problem: Option<Problem>) -> Self {
        Self { problem, ..self }
    }

    /// An `<input>` of the given `type`.
    pub(super) fn input(&self, kind: &str, value: &str) -> Markup {
        // Otherwise a year takes six digits, and swallows the hour that is typed after it.
        let max = (kind == "datetime-local").then_some("9999-12-31T23:59");
        self.labelled(html! {
            input id=(self.name) name=(self.name) type=(kind) value=(value) max=[max]
                aria-invalid=[self.invalid()] aria-describedby=[self.problem_id()];
        })
    }

    /// A number. It is typed as text, since a browser keeps a mistyped `type="number"` to itself.
    pub(super) fn number(&self, value: &str) -> Markup {
        self.labelled(html! {
            input id=(self.name) name=(self.name) type="text" inputmode="decimal" value=(value)
                aria-invalid=[self.invalid()] aria-describedby=[self.problem_id()];
        })
    }

    /// Text, with suggestions from the `<datalist>` whose id is `list`.
    pub(super) fn suggesting(&self, list: &str, placeholder: &str, value: &str) -> Markup {
        self.labelled(html! {
            input id=(self.name) name=(self.name) type="text" list=(list) placeholder=(placeholder) value=(value)
                aria-invalid=[self.invalid()] aria-describedby=[self.problem_id()];
        })
    }

    /// A choice among values with their labels. A current value that is none of them is kept.
    pub(super) fn select<V: Display, L: Display>(
        &self,
        current: &str,
        options: impl IntoIterator<Item = (V, L)>,
    ) -> Markup {
        let mut options: Vec<_> = options
            .into_iter()
            .map(|(value, label)| (value.to_string(), label.to_string()))
            .collect();
        let chosen = options.iter().position(|(value, _)| value.eq_ignore_ascii_case(current));
        if chosen.is_none() {
            options.insert(0, (current.to_owned(), current.to_owned()));
        }
        self.labelled(html! {
            select id=(self.name) name=(self.name) aria-invalid=[self.invalid()] aria-describedby=[self.problem_id()] {
                @for (index, (value, label)) in options.iter().enumerate() {
                    option value=(value) selected[index == chosen.unwrap_or(0)] { (label) }
                }
            }
        })
    }

    /// A checkbox, which sends `true` or `false`.
    pub(super) fn checkbox(&self, checked: bool) -> Markup {
        html! { label.check { input type="checkbox" name=(self.name) checked[checked]; (self.label) } }
    }

    /// A checkbox that acts at once, as a button does.
    pub(super) fn switch(&self, on: bool) -> Markup {
        html! { label.check { input type="checkbox" name=(self.name) checked[on] data-acts; (self.label) } }
    }

    /// Radio buttons side by side.
    pub(super) fn radios<V: Display, L: Display>(
        &self,
        current: &str,
        options: impl IntoIterator<Item = (V, L)>,
    ) -> Markup {
        html! {
            fieldset.segments id=(self.name) {
                legend { (self.label) }
                div {
                    @for (value, label) in options {
                        @let value = value.to_string();
                        label {
                            input type="radio" name=(self.name) value=(value) checked[value == current];
                            (label)
                        }
                    }
                }
            }
        }
    }

    fn labelled(&self, control: Markup) -> Markup {
        html! {
            div.field id={ "field/" (self.name) } { label for=(self.name) { (self.label) } (control) }
            @if let Some(Problem { id, message }) = &self.problem {
                p.finding.error id=(id) { strong { "Error" } " " (layout::prose(message)) }
            }
        }
    }

    fn invalid(&self) -> Option<&str> {
        self.problem.as_ref().map(|_| "true")
    }

    fn problem_id(&self) -> Option<&str> {
        self.problem.as_ref().map(|problem| problem.id.as_str())
    }
}

/// A button, whose name is the edit that it makes.
pub(super) struct Button<'a> {
    name: String,
    class: &'a str,
    label: &'a str,
    subject: Option<String>,
    moves: bool,
    doing: Option<&'a str>,
}

impl<'a> Button<'a> {
    pub(super) fn new(name: impl ToString, class: &'a str, label: &'a str) -> Self {
        Self { name: name.to_string(), class, label, subject: None, moves: false, doing: None }
    }

    /// Tells a screen reader what it acts on.
    pub(super) fn on(self, subject: String) -> Self {
        Self { subject: Some(subject), ..self }
    }

    /// It moves or replaces fields. Their names are positions, so none can be edited while it works.
    pub(super) fn moving(self) -> Self {
        Self { moves: true, ..self }
    }

    /// It can take a while, for which `doing` is shown beside it.
    pub(super) fn slow(self, doing: &'a str) -> Self {
        Self { doing: Some(doing), ..self }
    }
}

impl Render for Button<'_> {
    fn render(&self) -> Markup {
        html! {
            button type="button" id=(self.name) name=(self.name) class=(self.class) data-moves[self.moves] {
                (self.label)
                @if let Some(subject) = &self.subject { span.unseen { " " (subject) } }
            }
            @if let Some(doing) = self.doing { span.doing role="status" { progress aria-label=(self.label) {} (doing) } }
        }
    }
}

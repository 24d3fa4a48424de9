//! The text of secure parameters, and of what expressions make of it.

use std::collections::HashSet;

use serde_json::Value;

use crate::json::Node;

/// What stands in for a secret.
const HIDDEN: &str = "***";
/// A shorter secret is hidden only where it stands alone: `1` would garble every `1.2`.
const SHORTEST_PART: usize = 4;

/// Texts to keep out of messages and replies. It has no `Debug`, to stay out of logs.
#[derive(Clone, Default)]
pub struct Secrets {
    /// Longest first, so that hiding one leaves no piece of another.
    texts: Vec<String>,
}

impl Secrets {
    pub(super) fn len(&self) -> usize {
        self.texts.len()
    }

    /// Takes every text in a value for a secret.
    pub(super) fn add(&mut self, value: &Node) {
        self.extend(texts(value));
    }

    /// Follows a secret through a function: what `uriComponent` or `split` makes of one is secret
    /// too. A result that still holds the secret as it was, as `concat`'s does, needs no entry.
    pub(super) fn add_derived(&mut self, arguments: &[Node], result: &Node) {
        if arguments.iter().any(|argument| self.occur_in(argument)) {
            let given: HashSet<_> = arguments.iter().flat_map(texts).collect();
            let mut made = texts(result);
            made.retain(|text| !given.contains(text) && !self.occur_in_text(text));
            self.extend(made);
        }
    }

    pub(super) fn occur_in(&self, value: &Node) -> bool {
        texts(value).into_iter().any(|text| self.occur_in_text(text))
    }

    /// The text without its secrets.
    pub fn hidden(&self, text: &str) -> String {
        self.texts.iter().fold(text.to_owned(), |text, secret| match secret.len() {
            SHORTEST_PART.. => text.replace(secret, HIDDEN),
            _ if text == *secret => HIDDEN.to_owned(),
            _ => text.replace(&format!("`{secret}`"), &format!("`{HIDDEN}`")),
        })
    }

    /// Takes the secrets out of every string in a value.
    pub fn hide(&self, value: &mut Value) {
        match value {
            _ if self.texts.is_empty() => {}
            Value::String(text) => *text = self.hidden(text),
            Value::Array(elements) => elements.iter_mut().for_each(|element| self.hide(element)),
            Value::Object(members) => members.values_mut().for_each(|member| self.hide(member)),
            _ => {}
        }
    }

    fn occur_in_text(&self, text: &str) -> bool {
        let is_in = |secret: &String| match secret.len() {
            SHORTEST_PART.. => text.contains(secret),
            _ => text == secret,
        };
        self.texts.iter().any(is_in)
    }

    /// Messages quote with escapes, Rust's or JSON's, so those spellings are secret too.
    fn extend(&mut self, texts: Vec<&str>) {
        for text in texts {
            let json = Value::from(text).to_string();
            let spellings = [text, &text.escape_debug().to_string(), &json[1..json.len() - 1]];
            self.texts.extend(spellings.map(str::to_owned));
        }
        self.texts.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
        self.texts.dedup();
    }
}

/// The strings in a value that are not empty.
fn texts(value: &Node) -> Vec<&str> {
    let own = value.as_str().filter(|text| !text.is_empty());
    own.into_iter().chain(value.children().flat_map(texts)).collect()
}

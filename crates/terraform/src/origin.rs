//! What is kept of a setting's Terraform, so that a new version can be written in its words.

use autobus_arm::json::{Node, Sketch};

/// The `resource` block that a setting came from.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The block as written.
    pub(crate) block: String,
    /// What it came to.
    pub(crate) resource: Node,
    pub(crate) references: Vec<Reference>,
}

/// An expression in the block that is more than a literal, and that means the same anywhere in it.
#[derive(Clone, Debug)]
pub(crate) struct Reference {
    /// Azure's name for the value.
    pub(crate) name: String,
    pub(crate) value: Node,
    /// The expression, with later lines indented as if the first were not.
    pub(crate) text: String,
}

impl Origin {
    /// The user's own expression for a value that Azure calls `name`, if the block has one.
    pub(crate) fn reference(&self, name: &str, value: &Node) -> Option<&str> {
        let is_id = |name: &str| name.ends_with("ResourceUri");
        let wanted = comparable(value, is_id(name))?;
        let fits = |reference: &&Reference| {
            (reference.name.eq_ignore_ascii_case(name) || is_id(name) && is_id(&reference.name))
                && comparable(&reference.value, is_id(name)).as_ref() == Some(&wanted)
        };
        self.references.iter().find(fits).map(|reference| reference.text.as_str())
    }
}

/// A form in which `4` equals `"4"`, and an id equals its other spellings.
fn comparable(value: &Node, is_id: bool) -> Option<Sketch> {
    match value.sketch() {
        Some(sketch) if is_id => Some(sketch.key()),
        Some(sketch) => Some(sketch),
        None if value.first_unknown().is_some() => None,
        None => Some(value.to_value().to_string().as_str().into()),
    }
}

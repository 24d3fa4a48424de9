//! A setting as an ARM resource.

use super::portable::{Portable, in_own_group};
use crate::json::{Hole, Node, Piece, Sketch};

/// The resource as JSON. What is unknown is written as an expression, ready for a template's `resources`.
pub fn json(resource: &Node) -> String {
    let Portable { resource, .. } = Portable::new(resource, true);
    let has_expressions = resource.first_unknown().is_some();
    let resource = resource.replacing(&mut |_, value| match (value.unknown(), value.as_str()) {
        (Some(unknown), _) => Some(format!("[{}]", expression(&unknown.sketch)).into()),
        (_, Some(text)) if has_expressions && text.starts_with('[') && text.ends_with(']') => {
            Some(format!("[{text}").into())
        }
        _ => None,
    });
    format!("{:#}\n", resource.to_value())
}

fn expression(sketch: &Sketch) -> String {
    if let Some((kind, name)) = in_own_group(sketch) {
        return format!("resourceId({}, {})", quoted(&kind), expression(&name));
    }
    let piece = |piece: &Piece| match piece {
        Piece::Text(text) => quoted(text),
        Piece::Hole(Hole::Input(name)) => format!("parameters({})", quoted(name)),
        Piece::Hole(hole) => scope(hole).to_owned(),
    };
    match sketch.pieces() {
        [only] => piece(only),
        pieces => format!("concat({})", pieces.iter().map(piece).collect::<Vec<_>>().join(", ")),
    }
}

/// How ARM and Bicep ask for a part of the place that is deployed to.
pub(super) fn scope(hole: &Hole) -> &'static str {
    match hole {
        Hole::Subscription => "subscription().subscriptionId",
        Hole::Group => "resourceGroup().name",
        _ => "resourceGroup().location",
    }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

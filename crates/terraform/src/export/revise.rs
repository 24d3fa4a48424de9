//! A new version of a setting, as its own `resource` block with only what changed replaced.

use std::ops::Range;

use autobus_arm::autoscale::export::{Portable, completed};
use autobus_arm::json::{Data, Lookup, Node};
use hcl_edit::Span as _;
use hcl_edit::structure::Block;

use super::ExportError;
use super::layout::{self, Item};
use super::terraform::{self, Writer, for_provider};
use crate::Origin;
use crate::provider::{AZAPI, PROPERTIES};
use crate::syntax::made_by;

/// The values for which the user's own expression is kept, if it still gives the same. That a new
/// threshold or window equals a variable's value is only chance.
const KEPT: &[&str] = &[
    "targetResourceUri",
    "metricResourceUri",
    "metricNamespace",
    "name",
    "minimum",
    "maximum",
    "default",
    "timeZone",
    "Values",
    "notifications",
    "customEmails",
    "serviceUri",
];

pub(super) fn block(resource: &Node, origin: &Origin) -> Result<String, ExportError> {
    let parsed = hcl_edit::parser::parse_body(&origin.block).ok();
    let Some(block) = parsed.as_ref().and_then(|body| body.blocks().next()) else {
        return terraform::file(resource);
    };
    let is_azapi = block.has_labels(&[AZAPI]);
    let [new, old] = [resource, &origin.resource].map(completed);
    let is_changed = |key: &str| {
        let [new, old] =
            [&new, &old].map(|it| it.at(&format!("properties.{key}")).map(Node::to_value));
        new != old
    };
    let properties = match new.member("properties") {
        Some(properties) if is_azapi => properties.clone(),
        // The rest of the block stays as it is, so nothing is needed for it.
        _ => for_provider(&new)?.with("notifications", None).with("targetResourceUri", None),
    };
    let mut writer = Writer::default();
    let properties = with_references("", &properties, origin, &mut writer);
    let Portable { resource, inputs } =
        Portable::new(&Node::default().with("properties", Some(properties)), false);

    let mut edits = Vec::new();
    if is_azapi {
        edits.extend(block.body.get_attribute("body").and_then(|body| {
            let object = layout::indented(&writer.expression(&resource)).trim_start().to_owned();
            let is_encoded =
                body.value.as_func_call().is_some_and(|it| it.name.name.as_str() == "jsonencode");
            Some((
                body.value.span()?,
                if is_encoded { format!("jsonencode({object})") } else { object },
            ))
        }));
    } else {
        let properties = resource.member("properties").cloned().unwrap_or_default();
        for field in PROPERTIES {
            match field.name {
                // An expression whose value is unknown may be right as it is.
                "enabled"
                    if old.at("properties.enabled").is_some_and(|it| it.unknown().is_none())
                        && is_changed("enabled") =>
                {
                    let written =
                        block.body.get_attribute("enabled").and_then(|it| it.value.span());
                    edits.extend(
                        written.zip(properties.member("enabled").map(|it| writer.expression(it))),
                    );
                }
                "predictiveAutoscalePolicy" if !is_changed(field.name) => {}
                "profiles" | "predictiveAutoscalePolicy" => {
                    let items = writer.fields(std::slice::from_ref(field), &properties)?;
                    edits.extend(replace_blocks(&origin.block, block, field.own_name(), &items));
                }
                _ => {}
            }
        }
    }
    let mut text = origin.block.clone();
    edits.sort_by_key(|(range, _)| range.start);
    for (range, replacement) in edits.into_iter().rev() {
        text.replace_range(range, &replacement);
    }
    let variables = layout::body(&writer.variables(&inputs));
    Ok(if variables.is_empty() { format!("{text}\n") } else { format!("{variables}\n{text}\n") })
}

fn with_references(key: &str, value: &Node, origin: &Origin, writer: &mut Writer) -> Node {
    if let Some(expression) = origin.reference(key, value).filter(|_| KEPT.contains(&key)) {
        return writer.verbatim(expression);
    }
    match &value.data {
        Data::Array(elements) => {
            elements.iter().map(|it| with_references(key, it, origin, writer)).collect()
        }
        Data::Object(members) => members
            .iter()
            .map(|(key, it)| (key.clone(), with_references(key, it, origin, writer)))
            .collect(),
        _ => value.clone(),
    }
}

/// The edits that put `items` where the first block of a kind stands, and take the others out.
fn replace_blocks(
    text: &str,
    holder: &Block,
    kind: &str,
    items: &[Item],
) -> Vec<(Range<usize>, String)> {
    let spans = holder.body.blocks().filter(|inner| made_by(inner) == kind).filter_map(Block::span);
    // Each goes with the white space before it.
    let mut edits: Vec<_> =
        spans.map(|span| (text[..span.start].trim_end().len()..span.end, String::new())).collect();
    if !items.is_empty() {
        let end = text.trim_end_matches('}').trim_end().len();
        let place = if edits.is_empty() { end..end } else { edits.remove(0).0 };
        edits.push((place, format!("\n\n{}", layout::indented(&layout::body(items)).trim_end())));
    }
    edits
}

//! `azurerm_monitor_autoscale_setting`, after version 4 of the provider. The fields have Azure's names,
//! and [`Dialect::name`] gives the provider's.

use autobus_arm::autoscale::Dialect;
use autobus_arm::json::{Data, Lookup, Node, Unknown};

/// An argument or a kind of block.
pub(crate) struct Field {
    pub(crate) name: &'static str,
    pub(crate) shape: Shape,
    pub(crate) need: Need,
}

pub(crate) enum Shape {
    Argument,
    /// One block, which is an object for Azure.
    Block(&'static [Field]),
    /// Any number of blocks, which are an array for Azure.
    Blocks(&'static [Field]),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    Required,
    Optional,
    /// The provider sends `true` if it is left out.
    TrueByDefault,
    /// The provider sends `UTC` if it is left out.
    UtcByDefault,
}

impl Field {
    /// The provider's name for it.
    pub(crate) fn own_name(&self) -> &'static str {
        Dialect::Azurerm.name(self.name)
    }
}

use Need::{Optional, Required, TrueByDefault, UtcByDefault};

const fn argument(name: &'static str, need: Need) -> Field {
    Field { name, shape: Shape::Argument, need }
}

const fn block(name: &'static str, need: Need, fields: &'static [Field]) -> Field {
    Field { name, shape: Shape::Block(fields), need }
}

const fn blocks(name: &'static str, need: Need, fields: &'static [Field]) -> Field {
    Field { name, shape: Shape::Blocks(fields), need }
}

/// What becomes the setting's `properties`.
pub(crate) const PROPERTIES: &[Field] = &[
    argument("enabled", TrueByDefault),
    argument("targetResourceUri", Required),
    blocks("profiles", Required, PROFILE),
    block(
        "predictiveAutoscalePolicy",
        Optional,
        &[argument("scaleMode", Required), argument("scaleLookAheadTime", Optional)],
    ),
    blocks("notifications", Optional, NOTIFICATION),
];

const PROFILE: &[Field] = &[
    argument("name", Required),
    block(
        "capacity",
        Required,
        &[
            argument("minimum", Required),
            argument("maximum", Required),
            argument("default", Required),
        ],
    ),
    blocks(
        "rules",
        Optional,
        &[block("metricTrigger", Required, TRIGGER), block("scaleAction", Required, ACTION)],
    ),
    block(
        "fixedDate",
        Optional,
        &[
            argument("timeZone", UtcByDefault),
            argument("start", Required),
            argument("end", Required),
        ],
    ),
    // For Azure these stand one level down, in a `schedule`.
    block(
        "recurrence",
        Optional,
        &[
            argument("timeZone", UtcByDefault),
            argument("days", Required),
            argument("hours", Required),
            argument("minutes", Required),
        ],
    ),
];

const TRIGGER: &[Field] = &[
    argument("metricName", Required),
    argument("metricNamespace", Optional),
    argument("metricResourceUri", Required),
    argument("timeGrain", Required),
    argument("statistic", Required),
    argument("timeWindow", Required),
    argument("timeAggregation", Required),
    argument("operator", Required),
    argument("threshold", Required),
    argument("dividePerInstance", Optional),
    blocks(
        "dimensions",
        Optional,
        &[
            argument("DimensionName", Required),
            argument("Operator", Required),
            argument("Values", Required),
        ],
    ),
];

const ACTION: &[Field] = &[
    argument("direction", Required),
    argument("type", Required),
    argument("value", Required),
    argument("cooldown", Required),
];

const NOTIFICATION: &[Field] = &[
    block(
        "email",
        Optional,
        &[
            argument("sendToSubscriptionAdministrator", Optional),
            argument("sendToSubscriptionCoAdministrators", Optional),
            argument("customEmails", Optional),
        ],
    ),
    blocks(
        "webhooks",
        Optional,
        &[argument("serviceUri", Required), argument("properties", Optional)],
    ),
];

/// What the provider sends for a block that has these fields.
pub(super) fn to_azure(fields: &[Field], block: &Node) -> Node {
    if !matches!(block.data, Data::Object(_)) {
        return block.clone();
    }
    let member = |field: &Field| {
        // A state has "" for an optional string that was left out.
        let is_given = |value: &&Node| field.need == Required || value.as_str() != Some("");
        Some((field.name.into(), value(field, block.member(field.own_name()).filter(is_given))?))
    };
    Node { span: block.span, ..fields.iter().filter_map(member).collect() }
}

fn value(field: &Field, given: Option<&Node>) -> Option<Node> {
    let Some(given) = given else {
        return match (field.need, &field.shape) {
            (TrueByDefault, _) => Some(true.into()),
            (UtcByDefault, _) => Some("UTC".into()),
            (Optional, Shape::Blocks(_)) => Some(Vec::<Node>::new().into_iter().collect()),
            _ => None,
        };
    };
    match (&field.shape, &given.data) {
        (Shape::Blocks(fields), Data::Array(blocks)) => {
            let blocks = blocks.iter().map(|block| with_implied(field, to_azure(fields, block)));
            Some(Node { span: given.span, ..blocks.collect() })
        }
        (Shape::Block(fields), Data::Array(blocks)) => match &**blocks {
            [] => None,
            [only] => Some(with_implied(field, to_azure(fields, only))),
            [_, second, ..] => {
                let message = format!("there may be only one `{}` block here", field.own_name());
                let surplus =
                    Node { span: second.span, ..Unknown::failed(second.span, &message).into() };
                Some(
                    blocks
                        .iter()
                        .find(|block| block.unknown().is_some())
                        .cloned()
                        .unwrap_or(surplus),
                )
            }
        },
        _ => Some(given.clone()),
    }
}

/// Adds what Azure wants and the provider has no argument for.
fn with_implied(field: &Field, object: Node) -> Node {
    match field.name {
        _ if object.unknown().is_some() => object,
        "recurrence" => Node { span: object.span, ..Node::default() }
            .with("frequency", Some("Week".into()))
            .with("schedule", Some(object)),
        "notifications" => object.with("operation", Some("Scale".into())),
        _ => object,
    }
}

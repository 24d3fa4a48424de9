//! What the azurerm and azapi providers make of their resources: the one place that knows their schemas.

mod ids;
mod schema;

use autobus_arm::autoscale::Dialect;
use autobus_arm::json::{self, Data, Lookup, Node, Span};
use autobus_arm::{NAMESPACE_TYPE, SETTING_TYPE};

pub(crate) use self::ids::id_of;
pub(crate) use self::schema::{Field, Need, PROPERTIES, Shape};

/// The azurerm provider's type for an autoscale setting.
pub(crate) const AZURERM_SETTING: &str = "azurerm_monitor_autoscale_setting";
/// The azapi provider's one type, whose `type` argument says what it makes.
pub(crate) const AZAPI: &str = "azapi_resource";
/// The azurerm provider's type for a namespace.
pub(crate) const AZURERM_NAMESPACE: &str = "azurerm_servicebus_namespace";

/// The dialect of a resource that is an autoscale setting. `argument` gives one of its arguments.
pub(crate) fn setting_dialect(
    kind: &str,
    argument: impl FnOnce(&str) -> Option<Node>,
) -> Option<Dialect> {
    match kind {
        // The second is its name before version 2 of the provider.
        AZURERM_SETTING | "azurerm_autoscale_setting" => Some(Dialect::Azurerm),
        AZAPI if is_azapi_type(&argument("type")?, SETTING_TYPE) => Some(Dialect::Azapi),
        _ => None,
    }
}

/// Whether an azapi `type`, such as `Microsoft.Insights/autoscaleSettings@2022-10-01`, is `wanted`.
fn is_azapi_type(kind: &Node, wanted: &str) -> bool {
    let kind = kind.as_str().and_then(|kind| kind.split('@').next());
    kind.is_some_and(|kind| kind.eq_ignore_ascii_case(wanted))
}

/// A setting as Azure would get it, from the resource's arguments, in which a block is a list of objects.
pub(crate) fn setting(dialect: Dialect, arguments: &Node) -> Node {
    let properties = match dialect {
        Dialect::Azurerm => Some(schema::to_azure(PROPERTIES, arguments)),
        _ => member(&azapi_body(arguments.member("body")), "properties"),
    };
    let mut resource = Node { span: arguments.span, ..Node::default() };
    for key in ["name", "location", "tags"] {
        resource = resource.with(key, arguments.member(key).cloned());
    }
    resource.with("type", Some(SETTING_TYPE.into())).with("properties", properties)
}

/// The argument that holds the size of a resource, if it is one that can be autoscaled.
pub(crate) fn size_argument(kind: &str) -> Option<&'static str> {
    match kind {
        AZURERM_NAMESPACE | AZAPI => Some("capacity"),
        "azurerm_service_plan" => Some("worker_count"),
        "azurerm_linux_virtual_machine_scale_set"
        | "azurerm_windows_virtual_machine_scale_set"
        | "azurerm_orchestrated_virtual_machine_scale_set" => Some("instances"),
        _ => None,
    }
}

/// What the checks need of a resource that a setting is for, in Azure's names.
pub(crate) fn target(
    kind: &str,
    span: Span,
    mut argument: impl FnMut(&str) -> Option<Node>,
) -> Option<Node> {
    let empty = Node { span, ..Node::default() };
    let size = size_argument(kind)?;
    let target = match kind {
        AZURERM_NAMESPACE => {
            let sku = empty.with("name", argument("sku")).with("capacity", argument(size));
            let partitions = argument("premium_messaging_partitions");
            let properties = empty.with("premiumMessagingPartitions", partitions);
            empty.with("sku", Some(sku)).with("properties", Some(properties))
        }
        AZAPI if is_azapi_type(&argument("type")?, NAMESPACE_TYPE) => {
            azapi_body(argument("body").as_ref()).with("apiVersion", argument("type"))
        }
        AZAPI => return None,
        _ => empty.with("sku", Some(empty.with("capacity", argument(size)))),
    };
    Some(target.with("name", argument("name")).with("tags", argument("tags")))
}

/// A target whose size Terraform leaves alone.
pub(crate) fn without_capacity(target: &Node) -> Node {
    target.with("sku", target.member("sku").map(|sku| sku.with("capacity", None)))
}

/// A target whose `capacity` is reported at `place`, if there is one, and not at its value.
pub(crate) fn with_capacity_at(target: &Node, place: Option<Span>) -> Node {
    let moved = place.zip(target.member("sku")).and_then(|(span, sku)| {
        Some(sku.with("capacity", Some(Node { span, ..sku.member("capacity")?.clone() })))
    });
    target.with("sku", moved.or_else(|| target.member("sku").cloned()))
}

/// Before version 2 of the provider, a `body` was JSON in a string.
fn azapi_body(body: Option<&Node>) -> Node {
    let Some(body) = body else { return Node::default() };
    match body.as_str().map(json::parse_value) {
        Some(Ok(parsed)) => Node { span: body.span, ..Node::from(&parsed) },
        _ => body.clone(),
    }
}

/// A member of an object, or of an unknown, which is that unknown.
fn member(object: &Node, key: &str) -> Option<Node> {
    match object.data {
        Data::Unknown(_) => Some(object.clone()),
        _ => object.member(key).cloned(),
    }
}

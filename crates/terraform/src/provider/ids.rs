//! The id that a resource will have, as far as its arguments tell.

use autobus_arm::NAMESPACE_TYPE;
use autobus_arm::json::{Hole, Sketch};

use super::AZAPI;

const SCALE_SET: &str = "Microsoft.Compute/virtualMachineScaleSets";
const PLAN: &str = "Microsoft.Web/serverFarms";
const SITE: &str = "Microsoft.Web/sites";

/// What is scaled, and what rules read, by the provider's type without its `azurerm_`.
const TOP_LEVEL: &[(&str, &str)] = &[
    ("servicebus_namespace", NAMESPACE_TYPE),
    ("api_management", "Microsoft.ApiManagement/service"),
    ("app_service", SITE),
    ("app_service_plan", PLAN),
    ("application_gateway", "Microsoft.Network/applicationGateways"),
    ("application_insights", "Microsoft.Insights/components"),
    ("eventhub_namespace", "Microsoft.EventHub/namespaces"),
    ("function_app", SITE),
    ("kusto_cluster", "Microsoft.Kusto/clusters"),
    ("lb", "Microsoft.Network/loadBalancers"),
    ("linux_function_app", SITE),
    ("linux_virtual_machine_scale_set", SCALE_SET),
    ("linux_web_app", SITE),
    ("orchestrated_virtual_machine_scale_set", SCALE_SET),
    ("service_plan", PLAN),
    ("signalr_service", "Microsoft.SignalRService/signalR"),
    ("storage_account", "Microsoft.Storage/storageAccounts"),
    ("stream_analytics_job", "Microsoft.StreamAnalytics/streamingJobs"),
    ("virtual_machine_scale_set", SCALE_SET),
    ("web_pubsub", "Microsoft.SignalRService/webPubSub"),
    ("windows_function_app", SITE),
    ("windows_virtual_machine_scale_set", SCALE_SET),
    ("windows_web_app", SITE),
];

/// The provider's type, the argument with the parent's id, and the segment below that.
const CHILDREN: &[(&str, &str, &str)] = &[
    ("servicebus_queue", "namespace_id", "queues"),
    ("servicebus_topic", "namespace_id", "topics"),
    ("servicebus_subscription", "topic_id", "subscriptions"),
];

/// The id of a resource of the provider's type `kind`, if we know how those are made. `argument` gives
/// as much as is known of an argument, and a hole for one that is absent.
pub(crate) fn id_of(
    kind: &str,
    subscription: Hole,
    mut argument: impl FnMut(&str) -> Sketch,
) -> Option<Sketch> {
    let group = |name: Sketch| -> Sketch {
        let parts =
            ["/subscriptions/".into(), subscription.into(), "/resourceGroups/".into(), name];
        parts.into_iter().collect()
    };
    let below = |parent: Sketch, segments: &str, name: Sketch| -> Sketch {
        [parent, format!("/{segments}/").as_str().into(), name].into_iter().collect()
    };
    if kind == AZAPI {
        let kind = argument("type");
        let (kind, _version) = kind.known()?.split_once('@')?;
        let parent = argument("parent_id");
        return Some(match kind.split('/').collect::<Vec<_>>()[..] {
            [_, last] if last.eq_ignore_ascii_case("resourceGroups") => group(argument("name")),
            [_, _] => {
                // What holds a top-level resource is a group, even if its id is unknown.
                let parent = if parent.as_hole().is_some() { group(parent) } else { parent };
                below(parent, &format!("providers/{kind}"), argument("name"))
            }
            [.., last] => below(parent, last, argument("name")),
            [] => return None,
        });
    }
    let kind = kind.strip_prefix("azurerm_")?;
    if kind == "resource_group" {
        return Some(group(argument("name")));
    }
    if let Some((_, parent, segment)) = CHILDREN.iter().find(|(own, ..)| *own == kind) {
        return Some(below(argument(parent), segment, argument("name")));
    }
    let (_, azure) = TOP_LEVEL.iter().find(|(own, _)| *own == kind)?;
    let group = group(argument("resource_group_name"));
    Some(below(group, &format!("providers/{azure}"), argument("name")))
}

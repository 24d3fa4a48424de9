//! ARM's paths. A router cannot match them: their case is free, and an id can come before anything.

use autobus_arm::ResourceId;
use autobus_control::Kind;
use percent_encoding::percent_decode_str;

use crate::api::error::{Error, Result};

/// What a path names.
#[derive(Debug, PartialEq)]
pub(super) enum Route {
    Tenants,
    Subscriptions,
    /// Something in a subscription, and the id of what it is or belongs to.
    Scoped(ResourceId, Endpoint),
}

#[derive(Debug, PartialEq)]
pub(super) enum Endpoint {
    Subscription,
    Providers,
    Provider(String),
    ActivityLog,
    /// Every top-level resource.
    Resources,
    Collection(Kind),
    Item(Kind),
    NetworkRules,
    /// A namespace's Geo-DR aliases, which Terraform lists after it writes an authorization rule.
    Aliases,
    ListKeys,
    RegenerateKeys,
    Validate,
    WhatIf,
    Operations,
    Metrics,
    MetricDefinitions,
    PredictiveMetrics,
}

impl Route {
    pub(super) fn parse(path: &str) -> Result<Self> {
        let decode = |segment| percent_decode_str(segment).decode_utf8_lossy().replace('/', "~");
        let segments: Vec<_> =
            path.split('/').filter(|segment| !segment.is_empty()).map(decode).collect();
        let lower: Vec<_> = segments.iter().map(|segment| segment.to_lowercase()).collect();
        let lower: Vec<_> = lower.iter().map(String::as_str).collect();
        let id_without = |tail: usize| {
            let id = segments[..segments.len() - tail].join("/").parse::<ResourceId>();
            id.map_err(|_| Error::no_route())
        };
        let (tail, endpoint) = match lower[..] {
            ["tenants"] => return Ok(Self::Tenants),
            ["subscriptions"] => return Ok(Self::Subscriptions),
            ["subscriptions", _] => (0, Endpoint::Subscription),
            ["subscriptions", _, "resourcegroups"] => (1, Endpoint::Collection(Kind::Group)),
            ["subscriptions", _, "providers"] => (1, Endpoint::Providers),
            ["subscriptions", _, "providers", name] => (2, Endpoint::Provider(name.to_owned())),
            ["subscriptions", _, "providers", name, "register"] => {
                (3, Endpoint::Provider(name.to_owned()))
            }
            [.., "providers", "microsoft.insights", "eventtypes", "management", "values"] => {
                (5, Endpoint::ActivityLog)
            }
            ["subscriptions", _, "resourcegroups", _, "deployments", name, "operations"] => {
                // This one route leaves the provider out.
                let deployment = Kind::Deployment.id(&id_without(3)?, name);
                return Ok(Self::Scoped(deployment, Endpoint::Operations));
            }
            // Ids come in pairs, so from here on a name is never taken for a fixed word.
            [.., "networkrulesets", "default"] if lower.len() % 2 == 0 => {
                (2, Endpoint::NetworkRules)
            }
            _ if lower.len() % 2 == 0 => (0, Endpoint::Item(Kind::of(&id_without(0)?)?)),
            [.., "providers", "microsoft.insights", "metrics"] => (3, Endpoint::Metrics),
            [.., "providers", "microsoft.insights", "metricdefinitions"] => {
                (3, Endpoint::MetricDefinitions)
            }
            [_, _, .., "providers", _, _] => {
                id_without(3)?;
                (3, Endpoint::Collection(Kind::named(&segments[segments.len() - 2..].join("/"))?))
            }
            [_, _, "resources"] | [_, _, _, _, "resources"] => (1, Endpoint::Resources),
            [.., "authorizationrules", _, "listkeys"] => (1, Endpoint::ListKeys),
            [.., "authorizationrules", _, "regeneratekeys"] => (1, Endpoint::RegenerateKeys),
            [.., "namespaces", _, "disasterrecoveryconfigs"] => (1, Endpoint::Aliases),
            [.., "deployments", _, "validate"] => (1, Endpoint::Validate),
            [.., "deployments", _, "whatif"] => (1, Endpoint::WhatIf),
            [.., "autoscalesettings", _, "predictivemetrics"] => (1, Endpoint::PredictiveMetrics),
            _ => {
                let parent = id_without(1)?.resource_type();
                (
                    1,
                    Endpoint::Collection(Kind::named(&format!(
                        "{parent}/{}",
                        segments[segments.len() - 1]
                    ))?),
                )
            }
        };
        Ok(Self::Scoped(id_without(tail)?, endpoint))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GROUP: &str = "/subscriptions/s/resourceGroups/g";

    fn scoped(id: &str, endpoint: Endpoint) -> Route {
        Route::Scoped(format!("{GROUP}{id}").parse().unwrap(), endpoint)
    }

    #[test]
    fn case_and_doubled_slashes_do_not_matter() {
        let path = "/SUBSCRIPTIONS/s/resourcegroups/G/providers/microsoft.servicebus//Namespaces/n/AuthorizationRules/r/listKeys";
        let rule = "/providers/Microsoft.ServiceBus/namespaces/n/authorizationRules/r";
        assert_eq!(Route::parse(path).unwrap(), scoped(rule, Endpoint::ListKeys));
    }

    #[test]
    fn a_name_may_be_a_fixed_word_or_hold_a_slash() {
        for (written, name) in
            [("listKeys", "listKeys"), ("providers", "providers"), ("eu%2Fnew", "eu~new")]
        {
            let queues = "/providers/Microsoft.ServiceBus/namespaces/metrics/queues";
            let route = Route::parse(&format!("{GROUP}{queues}/{written}")).unwrap();
            assert_eq!(route, scoped(&format!("{queues}/{name}"), Endpoint::Item(Kind::Queue)));
        }
    }

    #[test]
    fn other_paths_are_refused() {
        for path in [
            "",
            "/",
            "/x",
            "/x/y/z",
            "/providers/a/b",
            &format!("{GROUP}/providers/Microsoft.Web/sites"),
        ] {
            assert!(Route::parse(path).is_err(), "{path}");
        }
    }
}

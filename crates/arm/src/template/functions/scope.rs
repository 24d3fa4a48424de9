//! Functions on where a template is deployed and on the resources there.

use jiff::Timestamp;
use serde_json::json;

use super::{Call, Function, MANY, Needs, encodings, object, text_or_sketch, unknown_result};
use crate::json::{Gap, Hole, Lookup, Node, Unknown};
use crate::template::evaluate::Outcome;
use crate::template::resources::Entry;
use crate::template::{Request, Scope};

/// Any function whose name starts with `list`.
pub(super) const LIST: Function = Function("list", 1..=3, Needs::Nothing, |call| {
    let id = entry(call).map_or_else(|| call.values[0].clone(), |entry| entry.id);
    let answer = id
        .as_str()
        .and_then(|id| (call.frame.session.runtime)(Request::Action(&id.parse().ok()?, call.name)));
    answer.map_or_else(|| unknown_until_deployed(call), |answer| Ok(Node::from(&answer)))
});

pub(super) const ALL: &[Function] = &[
    Function("resourceId", 2..=MANY, Needs::Nothing, |call| {
        // What stands before the type says where the resource is.
        let is_type = |value: &Node| value.sketch().is_some_and(|text| text.contains("/"));
        let (before, rest) =
            call.values.split_at(call.values.iter().take(3).position(is_type).unwrap_or(0));
        let mut before = before.iter().rev().cloned();
        let group = before.next();
        id_in(call.frame.destination.moved(before.next(), group).group_id()?, rest)
    }),
    Function("subscriptionResourceId", 2..=MANY, Needs::Nothing, |call| {
        let starts_with_type = call.values[0].sketch().is_some_and(|text| text.contains("/"));
        let (subscription, rest) = if starts_with_type {
            (None, &call.values[..])
        } else {
            (Some(call.values[0].clone()), &call.values[1..])
        };
        id_in(call.frame.destination.moved(subscription, None).subscription_id()?, rest)
    }),
    Function("tenantResourceId", 2..=MANY, Needs::Nothing, |call| id_in("".into(), &call.values)),
    Function("extensionResourceId", 3..=MANY, Needs::Nothing, |call| {
        id_in(call.values[0].clone(), &call.values[1..])
    }),
    Function("resourceGroup", 0..=0, Needs::Shape, |call| {
        let destination = &call.frame.destination;
        let known = [
            ("id", destination.group_id()?),
            ("name", destination.group.clone()),
            ("type", "Microsoft.Resources/resourceGroups".into()),
            ("location", destination.location.clone()),
            (
                "tags",
                if destination.now.is_some() { object([]) } else { unknown_until_deployed(call)? },
            ),
            ("properties", object([("provisioningState", "Succeeded".into())])),
        ];
        partly_known(call, known, &["managedBy"])
    }),
    Function("subscription", 0..=0, Needs::Shape, |call| {
        let destination = &call.frame.destination;
        let known = [
            ("id", destination.subscription_id()?),
            ("subscriptionId", destination.subscription.clone()),
            ("tenantId", destination.tenant.clone()),
            ("displayName", destination.subscription.clone()),
        ];
        partly_known(
            call,
            known,
            &["authorizationSource", "managedByTenants", "state", "subscriptionPolicies", "tags"],
        )
    }),
    Function("tenant", 0..=0, Needs::Shape, |call| {
        let tenant = &call.frame.destination.tenant;
        let id = text_or_sketch(std::slice::from_ref(tenant), |parts| {
            Ok(format!("/tenants/{}", parts[0]))
        })?;
        let known = [("id", id), ("tenantId", tenant.clone()), ("displayName", tenant.clone())];
        partly_known(
            call,
            known,
            &["country", "countryCode", "defaultDomain", "domains", "tenantCategory", "tenantType"],
        )
    }),
    Function("deployment", 0..=0, Needs::Shape, |call| {
        let written = ["$schema", "contentVersion", "metadata"]
            .map(|key| (key, call.frame.template.member(key).cloned().unwrap_or_default()));
        let template =
            partly_known(call, written, &["parameters", "variables", "resources", "outputs"])?;
        let known = [
            ("template", template),
            ("templateLink", unknown_until_deployed(call)?),
            ("mode", "Incremental".into()),
        ];
        let destination = &call.frame.destination;
        Ok(object([
            ("name", destination.deployment.clone()),
            ("location", destination.location.clone()),
            (
                "properties",
                partly_known(call, known, &["templateHash", "parameters", "provisioningState"])?,
            ),
        ]))
    }),
    // The public cloud, after "Deployment functions for ARM templates".
    Function("environment", 0..=0, Needs::Shape, |_| {
        Ok(Node::from(&json!({
            "name": "AzureCloud",
            "gallery": "https://gallery.azure.com/",
            "graph": "https://graph.windows.net/",
            "portal": "https://portal.azure.com",
            "graphAudience": "https://graph.windows.net/",
            "activeDirectoryDataLake": "https://datalake.azure.net/",
            "batch": "https://batch.core.windows.net/",
            "media": "https://rest.media.azure.net",
            "sqlManagement": "https://management.core.windows.net:8443/",
            "vmImageAliasDoc": "https://raw.githubusercontent.com/Azure/azure-rest-api-specs/master/arm-compute/quickstart-templates/aliases.json",
            "resourceManager": "https://management.azure.com/",
            "authentication": {
                "loginEndpoint": "https://login.microsoftonline.com/",
                "audiences": ["https://management.core.windows.net/", "https://management.azure.com/"],
                "tenant": "common",
                "identityProvider": "AAD",
            },
            "suffixes": {
                "acrLoginServer": ".azurecr.io",
                "azureDatalakeAnalyticsCatalogAndJob": "azuredatalakeanalytics.net",
                "azureDatalakeStoreFileSystem": "azuredatalakestore.net",
                "azureFrontDoorEndpointSuffix": "azurefd.net",
                "keyvaultDns": ".vault.azure.net",
                "sqlServerHostname": ".database.windows.net",
                "storage": "core.windows.net",
            },
        })))
    }),
    Function("newGuid", 0..=0, Needs::Shape, |call| match call.frame.destination.now {
        // Not random, so that the outputs, which are evaluated afresh, see the same one.
        Some(now) => {
            call.frame.session.guid_count.update(|guid_count| guid_count + 1);
            Ok(encodings::guid(&format!("{now}-{}", call.frame.session.guid_count.get())).into())
        }
        None => unknown_until_deployed(call),
    }),
    Function("reference", 1..=3, Needs::Nothing, |call| {
        let is_full = call
            .values
            .get(2)
            .and_then(Node::as_str)
            .is_some_and(|mode| mode.eq_ignore_ascii_case("full"));
        reference(call, entry(call), is_full)
    }),
    Function("references", 1..=2, Needs::Shape, |call| {
        let is_full =
            call.optional(1, Call::text)?.is_some_and(|mode| mode.eq_ignore_ascii_case("full"));
        let entries: Option<Vec<_>> = call
            .frame
            .resource_index
            .borrow()
            .find(&call.text(0)?.into())
            .map(|found| found.cloned().collect());
        let entries = entries.ok_or_else(|| call.wrong("needs the symbolic name of a loop"))?;
        entries.into_iter().map(|entry| reference(call, Some(entry), is_full)).collect()
    }),
    Function("resourceInfo", 1..=1, Needs::Shape, |call| {
        let Entry { id, kind, name, .. } =
            entry(call).ok_or_else(|| call.wrong("needs a resource's symbolic name"))?;
        Ok(object([("id", id), ("type", kind), ("name", name)]))
    }),
    Function("deployer", 0..=0, Needs::Shape, unknown_until_deployed),
    Function("managementGroup", 0..=1, Needs::Shape, unknown_until_deployed),
    Function("managementGroupResourceId", 2..=MANY, Needs::Shape, unknown_until_deployed),
    Function("pickZones", 3..=5, Needs::Shape, unknown_until_deployed),
    Function("providers", 1..=2, Needs::Shape, unknown_until_deployed),
    // Network arithmetic has no bearing on a namespace or a setting.
    Function("parseCidr", 1..=1, Needs::Shape, unknown_until_deployed),
    Function("cidrSubnet", 3..=3, Needs::Shape, unknown_until_deployed),
    Function("cidrHost", 2..=2, Needs::Shape, unknown_until_deployed),
];

/// A [`Scope`] whose parts may be unknown.
#[derive(Clone)]
pub(in crate::template) struct Destination {
    subscription: Node,
    tenant: Node,
    group: Node,
    location: Node,
    deployment: Node,
    pub(super) now: Option<Timestamp>,
}

impl Destination {
    pub(in crate::template) fn of(scope: &Scope) -> Self {
        let part = |value: &str, hole: Hole, function: &str| match value {
            "" => Unknown::new(hole, Gap::Runtime(function.to_owned())).into(),
            value => Node::from(value),
        };
        Self {
            subscription: part(&scope.subscription, Hole::Subscription, "subscription"),
            tenant: part(&scope.tenant, Hole::Named("tenant".into()), "tenant"),
            group: part(&scope.group, Hole::Group, "resourceGroup"),
            location: part(&scope.location, Hole::Location, "resourceGroup"),
            deployment: part(&scope.deployment, Hole::Named("deployment".into()), "deployment"),
            now: scope.now,
        }
    }

    /// The same place but for the subscription and the group, where those are given.
    pub(in crate::template) fn moved(
        &self,
        subscription: Option<Node>,
        group: Option<Node>,
    ) -> Self {
        let given = |part: Option<Node>, own: &Node| {
            part.filter(|part| part.sketch().is_some_and(|text| !text.is_empty()))
                .unwrap_or_else(|| own.clone())
        };
        Self {
            subscription: given(subscription, &self.subscription),
            group: given(group, &self.group),
            ..self.clone()
        }
    }

    pub(in crate::template) fn for_deployment(&self, name: Node) -> Self {
        Self { deployment: name, ..self.clone() }
    }

    fn subscription_id(&self) -> Outcome {
        text_or_sketch(std::slice::from_ref(&self.subscription), |parts| {
            Ok(format!("/subscriptions/{}", parts[0]))
        })
    }

    pub(in crate::template) fn group_id(&self) -> Outcome {
        text_or_sketch(&[self.subscription_id()?, self.group.clone()], |parts| {
            Ok(parts.join("/resourceGroups/"))
        })
    }
}

/// The id below `container` of the resource with a type and names.
fn id_in(container: Node, type_and_names: &[Node]) -> Outcome {
    let parts: Vec<_> = std::iter::once(container).chain(type_and_names.iter().cloned()).collect();
    text_or_sketch(&parts, |parts| Ok(parts[0].to_owned() + &provider_path(parts[1], &parts[2..])?))
}

/// `/providers/Microsoft.X/type/name/type/name`, from a whole type and the names that go with it.
pub(in crate::template) fn provider_path(kind: &str, names: &[&str]) -> Outcome<String> {
    let mut types = kind.split('/').filter(|part| !part.is_empty());
    let provider = types.next().unwrap_or_default();
    let types: Vec<_> = types.collect();
    let names: Vec<_> = names.iter().flat_map(|name| name.split('/')).collect();
    if types.is_empty() {
        return Err(format!(
            "`{kind}` is not a resource type; one looks like Microsoft.ServiceBus/namespaces"
        )
        .into());
    }
    if names.len() != types.len() || names.contains(&"") {
        let form = vec!["NAME"; types.len()].join("/");
        return Err(
            format!("the name of a {kind} must have the form {form}, with no part empty").into()
        );
    }
    let pairs = types.iter().zip(names).flat_map(|(kind, name)| ["/", kind, "/", name]);
    Ok(["/providers/", provider].into_iter().chain(pairs).collect())
}

/// The result of a function that only Azure, or a finished deployment, could answer.
pub(super) fn unknown_until_deployed(call: &Call<'_>) -> Outcome {
    let mistake =
        super::first_gap(call.values.iter()).filter(|gap| matches!(gap, Gap::Failed { .. }));
    Ok(unknown_result(
        call.name,
        &call.values,
        mistake.unwrap_or_else(|| Gap::Runtime(call.name.to_owned())),
    ))
}

/// An object that on Azure may have `more` members. Those are unknown, and a deployment here has none.
fn partly_known<'a>(
    call: &Call<'_>,
    known: impl IntoIterator<Item = (&'a str, Node)>,
    more: &[&'a str],
) -> Outcome {
    let unknown = unknown_until_deployed(call)?;
    let is_deploying = call.frame.destination.now.is_some();
    let more = if is_deploying { &[] } else { more };
    Ok(object(known.into_iter().chain(more.iter().map(|&key| (key, unknown.clone())))))
}

/// The resource of this template that the first argument names.
fn entry(call: &Call<'_>) -> Option<Entry> {
    let resource_index = call.frame.resource_index.borrow();
    // Two resources may share a name if the condition of one is false.
    resource_index
        .find(&call.values[0].sketch()?)?
        .take(8)
        .min_by_key(|entry| entry.body.is_none())
        .cloned()
}

fn reference(call: &Call<'_>, entry: Option<Entry>, is_full: bool) -> Outcome {
    let id = entry.as_ref().map_or(&call.values[0], |entry| &entry.id);
    let declared = entry.as_ref().and_then(|entry| entry.body.as_ref());
    let deployed = || {
        id.as_str()
            .and_then(|id| (call.frame.session.runtime)(Request::Resource(&id.parse().ok()?)))
    };
    let is_nested_deployment = |body: &&Node| body.member("type").is_none();
    let resource = match declared
        .filter(is_nested_deployment)
        .cloned()
        .or_else(|| Some(Node::from(&deployed()?)))
    {
        Some(resource) => resource,
        // What was declared of these will be so; the rest is Azure's to fill in.
        None => {
            let later = unknown_until_deployed(call)?;
            let settled = ["location", "tags", "kind"].map(|key| {
                (key, declared.and_then(|body| body.member(key)).unwrap_or(&later).clone())
            });
            let open = ["properties", "sku", "identity", "apiVersion", "plan", "zones"]
                .map(|key| (key, later.clone()));
            object(settled.into_iter().chain(open).chain([("resourceId", id.clone())]))
        }
    };
    Ok(if is_full {
        resource
    } else {
        resource.member("properties").cloned().unwrap_or_else(|| object([]))
    })
}

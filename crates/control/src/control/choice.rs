//! Which setting an attached namespace is to run.

use autobus_arm::json::Lookup;
use autobus_arm::{ResourceId, autoscale};
use autobus_azure::{Observation, OwnSetting};
use autobus_engine::Units;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::error::Result;
use crate::model::Target;
use crate::registry;
use crate::store::Edit;

pub(super) struct Choice {
    pub(super) body: Value,
    pub(super) source: Source,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Given,
    Azure,
    /// What is stored here already.
    Held,
    /// Our copy of a setting that has been deleted on Azure.
    Kept,
    Starter,
}

impl Source {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Given => "the setting given",
            Self::Azure => "a copy of Azure's own setting",
            Self::Held => "the setting that was given or edited here",
            Self::Kept => "its last copy of Azure's own setting",
            Self::Starter => "the starter, since it has no setting on Azure",
        }
    }
}

impl Choice {
    /// For `attach`. What was given or edited here is what has been watched, so Azure's own
    /// setting does not replace it.
    pub(super) fn by_hand(
        target: &Target,
        seen: &Observation,
        given: Option<Value>,
        own: Option<&OwnSetting>,
        held: Option<Value>,
    ) -> Self {
        let copied = target.orders.attached.as_ref().and_then(|attached| attached.copied.as_ref());
        let is_edited = held.as_ref().is_some_and(|held| Some(&fingerprint(held)) != copied);
        match (given, own, held) {
            (Some(body), ..) => Self { body, source: Source::Given },
            (None, Some(own), _) if !is_edited => {
                Self { body: own.body.clone(), source: Source::Azure }
            }
            (None, None, Some(body)) if !is_edited && target.orders.origin().is_none() => {
                Self { body, source: Source::Starter }
            }
            (None, _, Some(body)) => Self { body, source: Source::Held },
            (None, _, None) => Self::starter(&target.id, seen, None),
        }
    }

    /// A starter over all of the namespace's sizes, or within `bounds`.
    pub(super) fn starter(
        id: &ResourceId,
        seen: &Observation,
        bounds: Option<(Units, Units)>,
    ) -> Self {
        let mut setting = autoscale::starter(seen.ladder, Some(seen.units));
        if let Some((minimum, maximum)) = bounds {
            for profile in &mut setting.profiles {
                let capacity = &mut profile.capacity;
                (capacity.minimum, capacity.maximum) = (minimum, maximum);
                capacity.default = capacity.default.clamp(minimum, maximum);
            }
        }
        Self {
            body: autoscale::resource(&setting, id, Some(&seen.region)),
            source: Source::Starter,
        }
    }
}

/// Our setting for a namespace, unless it has none or that can no longer be run.
pub(super) async fn held_setting(edit: &mut Edit, target: &Target) -> Result<Option<Value>> {
    let Some(id) = &target.setting else { return Ok(None) };
    Ok(edit.resource(id).await?.map(|held| held.body).filter(|held| autoscale::parse(held).is_ok()))
}

/// Our copy of a setting: aimed at `namespace`, and enabled whatever Azure's flag says, since the
/// hand-over switches that flag off and must not leave nobody scaling.
pub(super) fn aim(setting: &Value, namespace: &ResourceId, region: &str) -> Value {
    let setting = autoscale::normalize(setting);
    let mut properties = setting.member("properties").unwrap_or(&setting).clone();
    if properties.is_object() {
        registry::retarget(&mut properties, namespace);
        properties["enabled"] = true.into();
    }
    json!({"location": region, "properties": properties})
}

/// Tells versions of a setting apart, but not by whether they are switched on.
pub(super) fn fingerprint(setting: &Value) -> String {
    let mut properties = setting["properties"].clone();
    properties["enabled"].take();
    let digest = ring::digest::digest(&ring::digest::SHA256, properties.to_string().as_bytes());
    BASE64_STANDARD.encode(digest)
}

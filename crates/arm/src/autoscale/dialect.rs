//! The names that a setting's values have in the user's own file.

/// Which names a setting was written with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// Azure's, in JSON or Bicep.
    #[default]
    Arm,
    /// Azure's, in the `body` of Terraform's `azapi_resource`.
    Azapi,
    /// Those of Terraform's `azurerm_monitor_autoscale_setting`.
    Azurerm,
}

/// Azure's names beside the azurerm provider's, where they differ.
const AZURERM_NAMES: &[(&str, &str)] = &[
    ("targetResourceUri", "target_resource_id"),
    ("profiles", "profile"),
    ("rules", "rule"),
    ("metricTrigger", "metric_trigger"),
    ("metricName", "metric_name"),
    ("metricNamespace", "metric_namespace"),
    ("metricResourceUri", "metric_resource_id"),
    ("timeGrain", "time_grain"),
    ("timeWindow", "time_window"),
    ("timeAggregation", "time_aggregation"),
    ("dividePerInstance", "divide_by_instance_count"),
    ("DimensionName", "name"),
    ("Operator", "operator"),
    ("Values", "values"),
    ("scaleAction", "scale_action"),
    ("fixedDate", "fixed_date"),
    ("timeZone", "timezone"),
    ("predictiveAutoscalePolicy", "predictive"),
    ("scaleMode", "scale_mode"),
    ("scaleLookAheadTime", "look_ahead_time"),
    ("notifications", "notification"),
    ("sendToSubscriptionAdministrator", "send_to_subscription_administrator"),
    ("sendToSubscriptionCoAdministrators", "send_to_subscription_co_administrator"),
    ("customEmails", "custom_emails"),
    ("webhooks", "webhook"),
    ("serviceUri", "service_uri"),
    ("sku.capacity", "capacity"),
];

impl Dialect {
    /// Whether the file is Terraform.
    pub fn is_terraform(self) -> bool {
        self != Self::Arm
    }

    /// The name of what Azure calls `name`.
    pub fn name(self, name: &str) -> &str {
        match AZURERM_NAMES.iter().find(|(azure, _)| *azure == name) {
            Some((_, own)) if self == Self::Azurerm => own,
            _ => name,
        }
    }

    /// A message with each of Azure's names that it has in backticks as this dialect has it.
    pub fn respell(self, message: &str) -> String {
        let mut parts = Vec::from_iter(message.split('`').map(str::to_owned));
        for index in (1..parts.len()).step_by(2) {
            // A name of the user's own may equal one of Azure's, and `rules` is also a policy.
            let is_own = ["ariable ", "rofile ", "map has no "]
                .iter()
                .any(|it| parts[index - 1].ends_with(it));
            if !is_own && parts.get(index + 1).is_some_and(|next| !next.starts_with(" policy")) {
                let part = &parts[index];
                let (name, element) = part.split_at(part.find('[').unwrap_or(part.len()));
                parts[index] = [self.name(name), element].concat();
            }
        }
        parts.join("`")
    }

    /// A name with its value, as the user would write it: `"enabled": true`, `enabled = true`.
    pub fn assignment(self, name: &str, value: &str) -> String {
        match self {
            Self::Arm => format!("\"{name}\": {value}"),
            Self::Azapi | Self::Azurerm => format!("{} = {value}", self.name(name)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_azures_own_names_are_respelled() {
        let message =
            "variable `profiles` gives `profiles[0]` no `timeWindow`; try the `rules` policy";
        assert_eq!(
            Dialect::Azurerm.respell(message),
            "variable `profiles` gives `profile[0]` no `time_window`; try the `rules` policy"
        );
        assert_eq!(Dialect::Azapi.respell(message), message);
    }
}

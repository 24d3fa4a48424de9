//! What the identity may do, as Azure's role assignments say.

use autobus_arm::ResourceId;
use serde::Deserialize;

use crate::client::{Azure, Read};
use crate::failure::Failure;

/// The identity's roles at one scope.
pub(crate) struct Rights(Vec<Role>);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Role {
    #[serde(default)]
    actions: Vec<String>,
    #[serde(default)]
    not_actions: Vec<String>,
}

impl Rights {
    /// "Understand Azure role definitions": a role's `notActions` take away only from that role.
    pub(crate) fn allow(&self, action: &str) -> bool {
        let lists = |patterns: &[String]| patterns.iter().any(|pattern| matches(pattern, action));
        self.0.iter().any(|role| lists(&role.actions) && !lists(&role.not_actions))
    }
}

impl Azure {
    pub(crate) async fn rights(&self, scope: &ResourceId) -> Result<Rights, Failure> {
        let read = Read::new(scope, "providers/Microsoft.Authorization/permissions", "2022-04-01");
        self.list(read).await.map(Rights)
    }
}

/// A `*` stands for any text, and letter case does not count.
fn matches(pattern: &str, action: &str) -> bool {
    let (pattern, action) = (pattern.to_lowercase(), action.to_lowercase());
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == action };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = action.strip_prefix(head).and_then(|rest| rest.strip_suffix(tail));
    between
        .and_then(|text| {
            middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_role_allows_what_it_lists_and_does_not_take_back() {
        let allows = |roles| {
            let rights = Rights(serde_json::from_value(roles).unwrap());
            rights.allow("Microsoft.Insights/autoscalesettings/read")
        };
        for pattern in ["*", "*/read", "microsoft.insights/*", "Microsoft.*/AutoscaleSettings/*"] {
            assert!(allows(json!([{"actions": [pattern]}])), "{pattern}");
        }
        for pattern in ["Microsoft.ServiceBus/*", "*/write", "Microsoft.*/metrics/*", ""] {
            assert!(!allows(json!([{"actions": [pattern]}])), "{pattern}");
        }
        let all_but = json!({"actions": ["*"], "notActions": ["Microsoft.Insights/*"]});
        assert!(!allows(json!([all_but])));
        assert!(allows(json!([all_but, {"actions": ["*/read"]}])));
    }
}

//! A rule's step is wider than its profile's range.

use autobus_engine::{Direction, ScaleType};

use super::step_off_ladder::steps_off_ladder;
use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "step-exceeds-range",
    severity: Severity::Warning,
    title: "A rule's step is wider than its profile's range",
    about: "A `ChangeCount` is more than the maximum less the minimum. Azure has been seen to \
            refuse that.",
    run: check,
};

fn check(context: &Context<'_>) {
    let steps = context
        .rules()
        .filter(|rule| rule.kind == Some(ScaleType::ChangeCount) && !rule.goes(Direction::None));
    for rule in
        steps.filter(|&rule| !rule.profile.is_fixed() && steps_off_ladder(context, rule).is_none())
    {
        let (Some(minimum), Some(maximum), Some(value)) =
            (rule.profile.minimum, rule.profile.maximum, rule.value)
        else {
            continue;
        };
        let range = maximum.0 - minimum.0;
        if value > range {
            let problem = format!(
                "{rule} changes the count by {value}, but the profile only spans {minimum} to \
                 {maximum}"
            );
            context
                .report(rule.action_path("value"), problem)
                .remedy(format!("Use {range} or less."))
                .replace_text(range);
        }
    }
}

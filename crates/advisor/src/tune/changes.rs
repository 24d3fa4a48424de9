//! What tuning did to a setting, for its owner to approve.

use autobus_engine::words;
use autobus_engine::{Profile, Setting};

/// Each difference between two settings, as a sentence.
pub(super) fn between(old: &Setting, new: &Setting) -> Vec<String> {
    let is_same = |a: &Profile, b: &Profile| {
        // Tuning respells a zone for Azure, which changes no time.
        let without_zone = |it: &Profile| std::mem::discriminant(&it.schedule);
        a.name == b.name && without_zone(a) == without_zone(b)
    };
    let mut changes = Vec::new();
    for profile in old.profiles.iter().filter(|it| !new.profiles.iter().any(|new| is_same(it, new)))
    {
        changes.push(format!(
            "Removes profile \"{}\": {}.",
            profile.label(),
            words::profile(profile)
        ));
    }
    for profile in &new.profiles {
        let name = profile.label();
        let Some(before) = old.profiles.iter().find(|it| is_same(it, profile)) else {
            changes.push(format!("Adds profile \"{name}\": {}.", words::profile(profile)));
            continue;
        };
        let (then, now) = (before.capacity, profile.capacity);
        for (bound, then, now) in [
            ("minimum", then.minimum, now.minimum),
            ("maximum", then.maximum, now.maximum),
            ("default", then.default, now.default),
        ] {
            if then != now {
                let verb = if now > then { "Raises" } else { "Lowers" };
                changes.push(format!("{verb} the {bound} of \"{name}\" from {then} to {now:#}."));
            }
        }
        if days(before) != days(profile) {
            changes.push(format!("Profile \"{name}\" now allows {}.", words::profile(profile)));
        }
    }
    changes.extend(rules_only_in(old, new).map(|rule| format!("Removes the rule: {rule}.")));
    changes.extend(rules_only_in(new, old).map(|rule| format!("Adds the rule: {rule}.")));
    changes
}

fn days(profile: &Profile) -> &[jiff::civil::Weekday] {
    match &profile.schedule {
        autobus_engine::Schedule::Recurrence(weekly) => &weekly.days,
        _ => &[],
    }
}

/// The rules that a profile of `one` has and its namesake in `other` lacks, each told once. Where
/// there is no namesake, a rule that `other` has anywhere is no change.
fn rules_only_in(one: &Setting, other: &Setting) -> impl Iterator<Item = String> {
    let mut rules: Vec<String> = Vec::new();
    for profile in &one.profiles {
        let namesake = other.profiles.iter().find(|it| it.name == profile.name);
        for rule in &profile.rules {
            let is_kept = match namesake {
                Some(namesake) => namesake.rules.contains(rule),
                None => other.rules().any(|it| it == rule),
            };
            let told = words::rule(rule);
            if !is_kept && !rules.contains(&told) {
                rules.push(told);
            }
        }
    }
    rules.into_iter()
}

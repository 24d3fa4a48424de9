//! Messages that were written for a file, put into the words of the form.

use autobus_arm::metrics;

use super::rule::OPERATORS;
use crate::portal::layout::without_commands;

/// What the form calls a member of the JSON, or one of its values.
const LABELS: [(&str, &str); 26] = [
    ("ChangeCount", "count by"),
    ("ExactCount", "count to"),
    ("PercentChangeCount", "percent by"),
    ("ServiceAllowedNextValue", "to the next size"),
    ("cooldown", "Cool down"),
    ("customEmails", "Additional email addresses"),
    ("days", "Repeat every"),
    ("default", "Default"),
    ("dividePerInstance", "Divide the metric by the number of units"),
    ("end", "End date"),
    ("fixedDate", "Specify start/end dates"),
    ("maximum", "Maximum"),
    ("metricName", "Metric"),
    ("minimum", "Minimum"),
    ("recurrence", "Repeat specific days"),
    ("scaleMode", "Predictive autoscale"),
    ("sendToSubscriptionAdministrator", "Email administrators"),
    ("sendToSubscriptionCoAdministrators", "Email co-administrators"),
    ("start", "Start date"),
    ("statistic", "Time grain statistic"),
    ("threshold", "Threshold"),
    ("timeAggregation", "Time aggregation"),
    ("timeGrain", "Time grain"),
    ("timeWindow", "Duration"),
    ("timeZone", "Time zone"),
    ("value", "Amount"),
];

/// Words that stand outside backticks.
const WORDS: [(&str, &str); 12] = [
    ("profile", "condition"),
    ("profiles", "conditions"),
    ("Profile", "Condition"),
    ("Profiles", "Conditions"),
    ("recurrence", "weekly schedule"),
    ("Enabled", "“On”"),
    ("Disabled", "“Off”"),
    ("ForecastOnly", "“Forecast only”"),
    ("NamespaceCpuUsage", "CPU"),
    ("ChangeCount", "“count by”"),
    ("ExactCount", "“count to”"),
    ("PercentChangeCount", "“percent by”"),
];

/// `message` with labels for members and values. The `names` of conditions stay as they are.
pub(super) fn in_form_words(message: &str, names: &[String]) -> String {
    let part = |(index, part): (usize, &str)| {
        if index % 2 == 0 {
            return part.split_inclusive(|it: char| !it.is_alphabetic()).map(word).collect();
        }
        match label(part) {
            Some(label) if !names.iter().any(|name| name == part) => format!("“{label}”"),
            _ => format!("`{part}`"),
        }
    };
    without_commands(message).split('`').enumerate().map(part).collect()
}

/// One word, with the mark that follows it.
fn word(text: &str) -> String {
    let letters = text.trim_end_matches(|it: char| !it.is_alphabetic());
    let better = WORDS.iter().find(|(word, _)| *word == letters).map_or(letters, |it| it.1);
    format!("{better}{}", &text[letters.len()..])
}

fn label(code: &str) -> Option<&'static str> {
    // Of a whole path, the last member says which field is meant.
    let key = match code.strip_prefix("properties.") {
        Some(path) => path.rsplit('.').next()?.split('[').next()?,
        None => code,
    };
    let known = LABELS.iter().chain(&OPERATORS).find(|(name, _)| *name == key);
    known.map(|it| it.1).or_else(|| Some(metrics::find(key)?.display_name.trim_end_matches('.')))
}

#[cfg(test)]
mod tests {
    use super::in_form_words;

    #[test]
    fn members_become_labels_and_names_stay() {
        let names = ["end".to_owned(), "my profile".to_owned()];
        assert_eq!(
            in_form_words("In profile `my profile`, `timeWindow` is long. Use `LessThan`.", &names),
            "In condition `my profile`, “Duration” is long. Use “Less than”."
        );
        assert_eq!(in_form_words("Profile `end` never runs", &names), "Condition `end` never runs");
        assert_eq!(
            in_form_words("Azure would refuse it; `autobus check` says why", &[]),
            "Azure would refuse it"
        );
    }
}

//! Messages that were written for a file or a terminal, put into the words of the portal.

use autobus_arm::json::Node;
use autobus_arm::{autoscale, metrics};
use autobus_engine::Rule;
use serde_json::{Value, json};

pub(super) const OPERATORS: [(&str, &str); 6] = [
    ("GreaterThan", "Greater than"),
    ("GreaterThanOrEqual", "Greater than or equal to"),
    ("LessThan", "Less than"),
    ("LessThanOrEqual", "Less than or equal to"),
    ("Equals", "Equal to"),
    ("NotEquals", "Not equal to"),
];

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

/// A message without its last clauses, if those send the reader to a command or one of its flags.
pub(super) fn without_commands(message: &str) -> String {
    let is_command =
        |clause: &str| ["`autobus ", "`az ", " --"].iter().any(|it| clause.contains(it));
    let mut ends =
        message.match_indices("; ").chain(message.match_indices(". ")).collect::<Vec<_>>();
    ends.sort_unstable();
    let stops = ends.iter().skip(1).map(|&(at, _)| at).chain([message.len()]);
    match ends.iter().zip(stops).find(|&(&(start, _), stop)| is_command(&message[start..stop])) {
        Some((&(start, _), _)) if message.ends_with('.') => format!("{}.", &message[..start]),
        Some((&(start, _), _)) => message[..start].to_owned(),
        None => message.to_owned(),
    }
}

/// A message with the Attach page's choices in the place of flags. A command for Azure in it stays,
/// since that is the way on.
pub(super) fn without_flags(message: &str) -> String {
    const CHOICES: [(&str, &str); 3] =
        [("--apply", "“Scale it”"), ("--watch", "“Only watch”"), ("; see --smtp", "")];
    CHOICES.iter().fold(message.to_owned(), |text, (flag, choice)| text.replace(flag, choice))
}

/// One rule in the engine's terms, whatever is wrong with the rest of its setting.
pub(super) fn read_rule(rule: &Value, target: &str) -> Option<Rule> {
    let alone = json!({"targetResourceUri": target, "profiles": [{"rules": [rule]}]});
    autoscale::Draft::read(&Node::from(&alone)).profiles.first()?.rules.first()?.complete()
}

/// One word, with the mark that follows it.
fn word(text: &str) -> String {
    let letters = text.trim_end_matches(|it: char| !it.is_alphabetic());
    let better = WORDS.iter().find(|(word, _)| *word == letters).map_or(letters, |it| it.1);
    format!("{better}{}", &text[letters.len()..])
}

/// What the form calls a member, an operator or a metric.
pub(super) fn label(code: &str) -> Option<&'static str> {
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

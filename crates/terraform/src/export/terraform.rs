//! A setting as an `azurerm_monitor_autoscale_setting`.

use std::collections::HashMap;
use std::sync::Arc;

use autobus_arm::NAMESPACE_TYPE;
use autobus_arm::autoscale::Draft;
use autobus_arm::autoscale::export::{Input, InputKind, Portable, completed};
use autobus_arm::json::{Data, Gap, Hole, Lookup, Node, Piece, Sketch, Unknown};
use autobus_engine::{Schedule, Zone};

use super::ExportError;
use super::layout::{self, Item};
use crate::provider::{AZURERM_SETTING, Field, Need, PROPERTIES, Shape};

/// A file with the setting, and the variables and locals that it needs.
pub(super) fn file(resource: &Node) -> Result<String, ExportError> {
    let resource = completed(resource);
    let target =
        resource.at("properties.targetResourceUri").and_then(Node::sketch).unwrap_or_default();
    let group = target.id_part(|id| id.resource_group().map(str::to_owned));
    let group = match group.as_ref().map(|group| (group.known(), group.as_hole())) {
        Some((Some(name), _)) => name.into(),
        Some((_, Some(Hole::Input(name)))) => input(name),
        _ => input("resource_group_name"),
    };
    let resource = resource.with("resource_group_name", Some(group));
    let label = label(&resource, &target);

    // Every rule repeats the target's id, so it gets a name.
    let mut writer = Writer::default();
    let mut items = Vec::new();
    let mut resource = resource;
    if let Some(id) = target.known() {
        let name = format!(
            "{label}_{}_id",
            if target.is_type(NAMESPACE_TYPE) { "namespace" } else { "target" }
        );
        let local = Item::Argument(name.clone(), writer.string(&target));
        items.push(Item::Block("locals".to_owned(), vec![local]));
        resource = resource.replacing(&mut |key, value| {
            let is_target = key.ends_with("ResourceUri") && value.as_str() == Some(id);
            is_target.then(|| writer.verbatim(&format!("local.{name}")))
        });
    }

    let Portable { resource, inputs } = Portable::new(&resource, false);
    let argument = |name: &str| {
        Some(Item::Argument(name.to_owned(), writer.expression(resource.member(name)?)))
    };
    let mut body = Vec::from_iter(
        ["name", "resource_group_name", "location"].into_iter().filter_map(argument),
    );
    body.extend(writer.fields(PROPERTIES, &for_provider(&resource)?)?);
    body.extend(argument("tags"));
    items.push(Item::Block(format!("resource \"{AZURERM_SETTING}\" \"{label}\""), body));
    Ok(layout::body(&writer.variables(&inputs).into_iter().chain(items).collect::<Vec<_>>()))
}

fn input(name: &str) -> Node {
    Unknown::new(Hole::Input(name.into()), Gap::Variable(name.to_owned())).into()
}

/// The resource's name in Terraform: its target's, so that the files of several can share a folder.
fn label(resource: &Node, target: &Sketch) -> String {
    let name = target.resource_name();
    let name =
        name.as_ref().and_then(Sketch::known).or(resource.member("name").and_then(Node::as_str));
    snake_case(name.unwrap_or("this"))
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    let mut previous = '_';
    for letter in name.chars() {
        let letter = if letter.is_ascii_alphanumeric() { letter } else { '_' };
        if letter.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
        previous = letter;
    }
    // Terraform keeps some names for the arguments of a `module` block.
    let is_reserved = [
        "source",
        "version",
        "providers",
        "count",
        "for_each",
        "lifecycle",
        "depends_on",
        "locals",
    ]
    .contains(&&*snake);
    if snake.starts_with(|first: char| !first.is_ascii_digit()) && !is_reserved {
        snake
    } else {
        format!("_{snake}")
    }
}

/// The setting's properties, in the narrower forms that the provider takes.
pub(super) fn for_provider(resource: &Node) -> Result<Node, ExportError> {
    let mut properties = resource.member("properties").cloned().unwrap_or_default();
    if properties.at("predictiveAutoscalePolicy.scaleMode").and_then(Node::as_str)
        == Some("Disabled")
    {
        properties = properties.with("predictiveAutoscalePolicy", None);
    }
    let draft = Draft::read(&properties);
    let written = properties.member("profiles").map_or(&[][..], Node::elements);
    let mut profiles = Vec::new();
    for (profile, read) in written.iter().zip(&draft.profiles) {
        let profile = profile
            .with("name", profile.member("name").cloned().or(Some(read.name.as_str().into())));
        match &read.schedule {
            Some(Schedule::FixedDate(date)) => {
                // The provider insists on an offset, and Azure takes `Z` for the zone's own clock.
                let time = |time| Node::from(format!("{}Z", date.zone.local(time)));
                let dates = Node::default()
                    .with("timeZone", Some(windows_zone(&date.zone)?))
                    .with("start", Some(time(date.start)))
                    .with("end", Some(time(date.end)));
                profiles.push(profile.with("fixedDate", Some(dates)));
            }
            // The provider takes one hour and one minute, so each time of day is a profile.
            Some(Schedule::Recurrence(weekly)) => {
                let schedule = profile.at("recurrence.schedule").cloned().unwrap_or_default();
                let schedule = schedule.with("timeZone", Some(windows_zone(&weekly.zone)?));
                let only = |number| Some([Node::from(i64::from(number))].into_iter().collect());
                for (&hour, &minute) in weekly
                    .hours
                    .iter()
                    .flat_map(|hour| weekly.minutes.iter().map(move |minute| (hour, minute)))
                {
                    let schedule = schedule.with("hours", only(hour)).with("minutes", only(minute));
                    profiles.push(profile.with("recurrence", Some(schedule)));
                }
            }
            _ => profiles
                .push(profile.with("recurrence", profile.at("recurrence.schedule").cloned())),
        }
    }
    if profiles.len() > autobus_arm::autoscale::MAX_PROFILES {
        return Err(ExportError::Inexpressible("so many times of day in 20 profiles".to_owned()));
    }
    Ok(one_notification(&properties).with("profiles", Some(profiles.into_iter().collect())))
}

fn windows_zone(zone: &Zone) -> Result<Node, ExportError> {
    let unnamed = || ExportError::Inexpressible(format!("the time zone `{}`", zone.name()));
    zone.windows_id().map(Node::from).ok_or_else(unnamed)
}

/// The provider takes one `notification`, and none that is empty.
fn one_notification(properties: &Node) -> Node {
    let Some(Node { data: Data::Array(all), .. }) = properties.member("notifications") else {
        return properties.clone();
    };
    if all.iter().any(|notification| notification.unknown().is_some()) {
        return properties.clone();
    }
    let gathered = |path: &str| {
        let lists: Vec<_> = all.iter().filter_map(|notification| notification.at(path)).collect();
        let unknown = lists.iter().find(|list| list.unknown().is_some());
        let joined: Node = lists.iter().flat_map(|list| list.elements()).cloned().collect();
        unknown.map(|&list| list.clone()).or(Some(joined).filter(|it| !it.elements().is_empty()))
    };
    let mut email = Node::default().with("customEmails", gathered("email.customEmails"));
    for flag in ["sendToSubscriptionAdministrator", "sendToSubscriptionCoAdministrators"] {
        let mut flags =
            all.iter().filter_map(|notification| notification.member("email")?.member(flag));
        email = email.with(flag, flags.find(|flag| flag.as_flag() != Some(false)).cloned());
    }
    let unless_empty = |object: Node| Some(object).filter(|it| !it.members().is_empty());
    let one =
        Node::default().with("email", unless_empty(email)).with("webhooks", gathered("webhooks"));
    properties.with("notifications", unless_empty(one).map(|one| [one].into_iter().collect()))
}

/// Turns values into expressions.
#[derive(Default)]
pub(super) struct Writer {
    /// The expressions that are ready made, by the name of the input that stands for each.
    verbatim: HashMap<Arc<str>, String>,
}

impl Writer {
    /// A value that will be written as this expression.
    pub(super) fn verbatim(&mut self, expression: &str) -> Node {
        // No parameter or variable has such a name.
        let name = format!("= {expression}");
        self.verbatim.insert(name.as_str().into(), expression.to_owned());
        input(&name)
    }

    /// The declarations of the inputs that are variables.
    pub(super) fn variables(&self, inputs: &[Input]) -> Vec<Item> {
        let declare = |Input { name, kind }: &Input| {
            let argument =
                |name: &str, value: &str| Item::Argument(name.to_owned(), value.to_owned());
            let body = match kind {
                InputKind::Text => vec![argument("type", "string")],
                InputKind::SecretText => {
                    vec![argument("type", "string"), argument("sensitive", "true")]
                }
                InputKind::Flag => vec![argument("type", "bool")],
                InputKind::List => vec![argument("type", "list(string)")],
                InputKind::Map => vec![argument("type", "map(string)")],
            };
            Item::Block(format!("variable \"{}\"", snake_case(name)), body)
        };
        let mut inputs: Vec<_> =
            inputs.iter().filter(|it| !self.verbatim.contains_key(&it.name)).collect();
        inputs.sort_by_key(|input| snake_case(&input.name));
        inputs.dedup_by_key(|input| snake_case(&input.name));
        inputs.into_iter().map(declare).collect()
    }

    /// The body of a block, from an object in Azure's names.
    pub(super) fn fields(&self, fields: &[Field], object: &Node) -> Result<Vec<Item>, ExportError> {
        let mut items = Vec::new();
        for field in fields {
            let name = field.own_name().to_owned();
            let Some(value) = object.member(field.name).cloned().or_else(|| implied(field)) else {
                continue;
            };
            let (inner, blocks) = match field.shape {
                Shape::Argument
                    if field.need == Need::TrueByDefault && value.as_flag() == Some(true) =>
                {
                    continue;
                }
                Shape::Argument => {
                    items.push(Item::Argument(name, self.argument(field, &value)?));
                    continue;
                }
                Shape::Blocks(inner) if value.unknown().is_none() => (inner, value.elements()),
                Shape::Block(inner) | Shape::Blocks(inner) => (inner, std::slice::from_ref(&value)),
            };
            for block in blocks {
                if let Some(Unknown { gap, .. }) = block.unknown() {
                    return Err(ExportError::Inexpressible(format!("`{name}` blocks while {gap}")));
                }
                items.push(Item::Block(name.clone(), self.fields(inner, block)?));
            }
        }
        Ok(items)
    }

    fn argument(&self, field: &Field, value: &Node) -> Result<String, ExportError> {
        match (field.name, value.as_str(), value.as_integer()) {
            ("statistic", Some(refused @ "Count"), _)
            | ("direction", Some(refused @ "None"), _) => Err(ExportError::Inexpressible(format!(
                "a rule whose `{}` is {refused}",
                field.name
            ))),
            ("minimum" | "maximum" | "default" | "value", _, Some(count)) => Ok(count.to_string()),
            _ => Ok(self.expression(value)),
        }
    }

    pub(super) fn expression(&self, value: &Node) -> String {
        match &value.data {
            Data::Null | Data::Bool(_) | Data::Number(_) => match value.as_integer() {
                Some(whole) => whole.to_string(),
                None => value.to_value().to_string(),
            },
            Data::String(_) | Data::Unknown(_) => self.string(&value.sketch().unwrap_or_default()),
            Data::Array(elements) => {
                layout::list(&Vec::from_iter(elements.iter().map(|it| self.expression(it))))
            }
            Data::Object(members) => layout::object(
                members.iter().map(|(key, value)| (key.to_string(), self.expression(value))),
            ),
        }
    }

    fn string(&self, sketch: &Sketch) -> String {
        let hole = |hole: &Hole| match hole {
            Hole::Input(name) => self
                .verbatim
                .get(name)
                .cloned()
                .unwrap_or_else(|| format!("var.{}", snake_case(name))),
            // `Portable` leaves no other kind.
            _ => "null".to_owned(),
        };
        if let Some(only) = sketch.as_hole() {
            return hole(only);
        }
        let piece = |piece: &Piece| match piece {
            // A `$` before a hole would turn its `${` into text.
            Piece::Text(text) => {
                match text.strip_suffix('$').filter(|_| sketch.known().is_none()) {
                    Some(start) => layout::escaped(start) + "\\u0024",
                    None => layout::escaped(text),
                }
            }
            Piece::Hole(inner) => format!("${{{}}}", hole(inner)),
        };
        format!("\"{}\"", sketch.pieces().iter().map(piece).collect::<String>())
    }
}

/// What Azure or autobus takes for a value that is left out, where the provider insists on one.
fn implied(field: &Field) -> Option<Node> {
    match field.name {
        "statistic" | "timeAggregation" => Some("Average".into()),
        "value" => Some(1.into()),
        _ => None,
    }
}

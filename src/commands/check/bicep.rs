//! From a line of compiled JSON back to the Bicep that it came from.
//!
//! `bicep` tells nothing of where its output came from, but it keeps names, literals and their order. So
//! the second `threshold: 50` in one is the second in the other, provided that both have equally many.

use std::ops::Range;

/// The named values of a Bicep file and of its JSON.
pub(super) struct SourceMap<'a> {
    written: Vec<Value<'a>>,
    compiled: Vec<Value<'a>>,
}

/// The value of a property, a variable or a parameter, as far as it is on its first line.
pub(super) struct Value<'a> {
    name: &'a str,
    pub(super) line: &'a str,
    /// The line's number, from 1.
    pub(super) number: usize,
    pub(super) range: Range<usize>,
}

impl<'a> SourceMap<'a> {
    pub(super) fn new(bicep: &'a str, json: &'a str) -> Self {
        let written = bicep.lines().zip(1..).flat_map(|(line, number)| written(line, number));
        Self { written: written.collect(), compiled: compiled(json) }
    }

    /// Where the value on this line of the JSON was written, if that is certain.
    pub(super) fn find(&self, number: usize) -> Option<&Value<'a>> {
        let wanted = self.compiled.iter().find(|value| value.number == number)?;
        let literal = wanted.literal();
        let is_alike = |value: &&Value<'_>| {
            value.name == wanted.name && (literal.is_none() || value.literal() == literal)
        };
        let [written, compiled] =
            [&self.written, &self.compiled].map(|all| Vec::from_iter(all.iter().filter(is_alike)));
        let index = compiled.iter().position(|value| value.number == number)?;
        (written.len() == compiled.len()).then(|| written[index])
    }
}

impl Value<'_> {
    /// Its text in Bicep's quotes, unless it is a container or an ARM expression.
    fn literal(&self) -> Option<String> {
        let text = self.line[self.range.clone()].replace('"', "'");
        (!text.trim_start_matches('\'').starts_with(['{', '['])).then_some(text)
    }
}

/// `bicep` writes one member to a line, indented by two spaces for each level.
fn compiled(json: &str) -> Vec<Value<'_>> {
    let mut path = Vec::new();
    let values = json.lines().zip(1..).filter_map(|(line, number)| {
        let text = line.trim_start();
        path.resize((line.len() - text.len()) / 2, "");
        let (key, rest) = text.strip_prefix('"')?.split_once("\": ")?;
        path.push(key);
        let name = match path[..] {
            [.., "parameters", name, "defaultValue" | "value"] => name,
            [.., "parameters", _] | [.., "parameters", _, _] => return None,
            _ => key,
        };
        let range = line.len() - rest.len()..line.trim_end_matches(',').len();
        Some(Value { name, line, number, range })
    });
    values.collect()
}

/// The values that start on a line of Bicep: `var name = 1`, `param name int = 1`, `{ name: 1, ... }`.
fn written(line: &str, number: usize) -> Vec<Value<'_>> {
    let code = code(line);
    let declared = || {
        let name = line.strip_prefix("param ").or(line.strip_prefix("var "))?;
        Some((name.split([' ', '=']).next()?, code.find('=')?))
    };
    let properties = code.match_indices(':').map(|(colon, _)| {
        let start = code[..colon].rfind(['{', ',']).map_or(0, |before| before + 1);
        (line[start..colon].trim(), colon)
    });
    let value = |(name, mark): (_, usize)| {
        let rest = code[mark + 1..].trim_start();
        let start = code.len() - rest.len();
        Value { name, line, number, range: start..start + first_value(rest).len() }
    };
    declared().into_iter().chain(properties).map(value).collect()
}

/// A line without its comment, and with its strings blotted out, byte for byte.
fn code(line: &str) -> String {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let blot = |byte: u8| {
        is_quoted ^= byte == b'\'' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        if is_quoted || !byte.is_ascii() { '_' } else { char::from(byte) }
    };
    let mut code: String = line.bytes().map(blot).collect();
    code.truncate(code.find("//").unwrap_or(code.len()));
    code
}

/// The code up to the comma or the bracket that ends its first value.
fn first_value(code: &str) -> &str {
    let mut depth = 0;
    let end = code.find(|letter| {
        depth += i32::from("([{".contains(letter)) - i32::from(")]}".contains(letter));
        depth < 0 || (depth == 0 && letter == ',')
    });
    code[..end.unwrap_or(code.len())].trim_end()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_found_wherever_they_stand_on_a_line() {
        let bicep = "param units int = 2 // most: '10'
type rule = { limit: int }
var rules = [{ note: 'é, limit: 50', limit: 70 }, { limit: 50 }]
var size = { least: string(min(units, 4)), most: '10' }";
        let json = json!({
            "parameters": {"units": {"type": "int", "defaultValue": 2}},
            "variables": {
                "rules": [{"note": "é, limit: 50", "limit": 70}, {"limit": 50}],
                "size": {"least": "[string(min(parameters('units'), 4))]", "most": "10"},
                "ofModule": {"limit": 70},
            },
        });
        let json = format!("{json:#}");
        let map = SourceMap::new(bicep, &json);
        let find = |member: &str| {
            let value = map.find(json.lines().position(|line| line.contains(member))? + 1)?;
            Some((value.number, &value.line[value.range.clone()]))
        };
        assert_eq!(find("\"defaultValue\""), Some((1, "2")));
        assert_eq!(find("\"limit\": 50"), Some((3, "50")));
        assert_eq!(find("\"least\""), Some((4, "string(min(units, 4))")));
        assert_eq!(find("\"most\""), Some((4, "'10'")));
        assert_eq!(find("\"limit\": 70"), None, "one of the two is from another file");
    }
}

//! HCL, laid out as `terraform fmt` does.

/// A part of a block's body.
pub(super) enum Item {
    /// A name, and an expression whose later lines are indented as if the first were not.
    Argument(String, String),
    /// The words before the brace, and the body.
    Block(String, Vec<Item>),
}

/// A body with no indent: runs of arguments with their `=` in line, and a blank line around each block.
pub(super) fn body(items: &[Item]) -> String {
    let width = |item: &Item| match item {
        Item::Argument(name, value) if !value.contains('\n') => Some(name.chars().count()),
        _ => None,
    };
    let run = |run: &[Item]| {
        let widest = run.iter().filter_map(width).max().unwrap_or(0);
        let item = |item: &Item| match item {
            Item::Argument(name, value) => format!("{name:widest$} = {value}\n"),
            Item::Block(head, items) => format!("{head} {}\n", braced(&body(items))),
        };
        run.iter().map(item).collect::<String>()
    };
    let runs = items.chunk_by(|one, next| width(one).is_some() && width(next).is_some());
    runs.map(run).collect::<Vec<_>>().join("\n")
}

/// An object whose members are `(name, expression)`.
pub(super) fn object(members: impl Iterator<Item = (String, String)>) -> String {
    let key = |name: String| {
        let is_word = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
        if is_word && !["for", "null", "true", "false"].contains(&&*name) {
            name
        } else {
            format!("\"{}\"", escaped(&name))
        }
    };
    let items: Vec<_> = members.map(|(name, value)| Item::Argument(key(name), value)).collect();
    braced(&body(&items).replace("\n\n", "\n"))
}

/// A list of expressions, on one line if each is.
pub(super) fn list(elements: &[String]) -> String {
    if elements.iter().all(|element| !element.contains('\n')) {
        return format!("[{}]", elements.join(", "));
    }
    let lines: String = elements.iter().map(|element| format!("{element},\n")).collect();
    format!("[\n{}]", indented(&lines))
}

fn braced(lines: &str) -> String {
    if lines.is_empty() { "{}".to_owned() } else { format!("{{\n{}}}", indented(lines)) }
}

pub(super) fn indented(lines: &str) -> String {
    let line = |line: &str| if line == "\n" { line.to_owned() } else { format!("  {line}") };
    lines.split_inclusive('\n').map(line).collect()
}

/// Text as it stands between quotes, where it stays text.
pub(super) fn escaped(text: &str) -> String {
    let letter = |letter: char| match letter {
        '\\' | '"' | '\n' | '\r' | '\t' => letter.escape_default().to_string(),
        _ if letter.is_control() => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.to_string(),
    };
    let escaped: String = text.chars().map(letter).collect();
    // `$${` is the escape for `${`, so a `$` before that must be written another way.
    let escaped = escaped.replace("$${", "\\u0024${").replace("%%{", "\\u0025%{");
    escaped.replace("${", "$${").replace("%{", "%%{")
}

//! Findings for people to read.

use std::io::{self, IsTerminal};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use autobus_advisor::lint::Severity;
use autobus_engine::words::count;

use super::report::{File, Located, Report};

const WIDTH: usize = 88;

/// The findings of every file that could be read, and then a line for each file.
pub(super) fn render(report: &Report) -> String {
    let renderer = renderer(&io::stdout());
    let files = || report.files.iter().filter(|file| !file.is_unreadable);
    let findings = report.distinct().filter(|(file, _)| !file.is_unreadable);
    let findings = findings.map(|(_, located)| finding(&renderer, located) + "\n\n");
    findings.chain(files().map(summary)).collect()
}

/// Why a file could not be read, for standard error.
pub(super) fn unreadable(file: &File) -> String {
    file.findings.iter().map(|located| finding(&renderer(&io::stderr()), located)).collect()
}

fn renderer(stream: &impl IsTerminal) -> Renderer {
    let is_coloured =
        stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    if is_coloured { Renderer::styled() } else { Renderer::plain() }
}

fn finding(renderer: &Renderer, Located { finding, place }: &Located) -> String {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let mut group = Group::with_title(level.primary_title(finding.check().title).id(finding.code));
    let label = place.replacement.as_ref().map(|replacement| format!("write {replacement}"));
    let mark = AnnotationKind::Primary.span(place.marked.clone()).label(label);
    let snippet = Snippet::source(&place.excerpt).line_start(place.line).annotation(mark);
    let origin = Origin::path(&place.file);
    group = if !place.is_known() {
        group.element(origin)
    } else if place.excerpt[..place.marked.start].chars().count() + 1 == place.column {
        group.element(snippet.path(&place.file))
    } else {
        // The renderer would count the column within the excerpt.
        group.element(origin.line(place.line).char_column(place.column)).element(snippet)
    };
    group = group.element(Level::NOTE.no_name().message(wrapped(finding.problem())));
    if !finding.remedy().is_empty() {
        group = group.element(Level::HELP.message(wrapped(finding.remedy())));
    }
    renderer.render(&[group])
}

/// A message in lines that fit. Names in it come from the file, so control characters are dropped.
fn wrapped(message: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for paragraph in message.lines() {
        lines.push(String::new());
        for word in paragraph.split_whitespace().map(|word| word.replace(char::is_control, "")) {
            match lines.last_mut() {
                Some(line) if line.is_empty() => *line = word,
                Some(line) if line.len() + word.len() < WIDTH => *line = format!("{line} {word}"),
                _ => lines.push(word),
            }
        }
    }
    lines.join("\n")
}

pub(super) fn summary(file: &File) -> String {
    if file.settings == 0 {
        return format!("{}: no autoscale setting\n", file.path);
    }
    let read = [(file.settings, "setting"), (file.profiles, "profile"), (file.rules, "rule")]
        .map(|(number, noun)| count(number as f64, noun));
    let found =
        [Severity::Error, Severity::Warning, Severity::Note].into_iter().filter_map(|severity| {
            let number =
                file.findings.iter().filter(|located| located.finding.severity == severity).count();
            (number > 0).then(|| count(number as f64, &severity.to_string()))
        });
    let suppressed = file.suppressed.len();
    let found = found.chain((suppressed > 0).then(|| format!("{suppressed} switched off")));
    let found = Some(found.collect::<Vec<_>>().join(", ")).filter(|found| !found.is_empty());
    format!("{}: {} ({})\n", file.path, found.as_deref().unwrap_or("no findings"), read.join(", "))
}

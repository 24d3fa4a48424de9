//! Findings as GitHub Actions' workflow commands, which show beside the lines of a pull request.

use autobus_advisor::lint::Severity;

use super::report::{Located, Report};
use super::text;

/// A command for each finding, and then a line for each file.
pub(super) fn render(report: &Report) -> String {
    let annotations = report.distinct().map(|(_, located)| annotation(located));
    // With a word in front, no path can be taken for a command.
    let files = report.files.iter().filter(|file| !file.is_unreadable);
    let summaries =
        files.map(|file| format!("Checked {}\n", escaped(text::summary(file).trim_end())));
    annotations.chain(summaries).collect()
}

fn annotation(Located { finding, place }: &Located) -> String {
    let level = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "notice",
    };
    let property = |text: &str| escaped(text).replace(':', "%3A").replace(',', "%2C");
    let file = property(place.file.trim_start_matches("./"));
    let title = property(&format!("{} [{}]", finding.check().title, finding.code));
    let (line, column, message) = (place.line, place.column, escaped(&finding.message));
    format!("::{level} file={file},line={line},col={column},title={title}::{message}\n")
}

/// Text that stays on its line. The runner also obeys an older form of command, anywhere in a line.
fn escaped(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A").replace("##[", "## [")
}

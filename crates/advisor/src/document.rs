//! What every self-contained HTML page has around its content.

use maud::{DOCTYPE, Markup, PreEscaped, html};

/// A whole page in the reports' style, to which `css` adds.
pub(crate) fn document(
    title: &str,
    content_policy: &str,
    css: &'static str,
    body: &Markup,
) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(content_policy);
                title { (title) }
                style { (PreEscaped(include_str!("report/report.css"))) (PreEscaped(css)) }
            }
            body { (body) }
        }
    };
    page.into_string()
}

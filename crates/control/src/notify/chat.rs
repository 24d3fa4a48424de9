//! Puts notices into one message: for Slack, for Teams, or as the text of an e-mail.
//!
//! Names and reasons are people's text, so they go only where no markup is read.

use serde_json::{Value, json};

use crate::model::{Notice, Tone};

/// So many notices are shown, and the rest counted. With the lengths below, a message stays within
/// Slack's 50 blocks and 3,000 characters a block, and within the 28 KB that Teams takes.
const SHOWN: usize = 8;
/// Slack's header holds 150 characters.
const TITLE_BYTES: usize = 150;
const TEXT_BYTES: usize = 1_000;
/// Slack advises at most 4,000 characters for a message's `text`.
const SUMMARY_BYTES: usize = 3_000;
const LINK_TEXT: &str = "Open in autobus";

/// Notices that go out together.
pub(super) struct Digest<'a> {
    title: String,
    shown: Vec<&'a Notice>,
    left_out: usize,
}

impl<'a> Digest<'a> {
    /// Takes at least one notice, oldest first. If not all can be shown, trouble comes first, and
    /// then what is newest.
    pub(super) fn new(notices: &[&'a Notice]) -> Self {
        let mut chosen: Vec<_> = (0..notices.len()).rev().collect();
        chosen.sort_by_key(|&index| notices[index].tone != Tone::Trouble);
        chosen.truncate(SHOWN);
        chosen.sort_unstable();

        let troubles = notices.iter().filter(|notice| notice.tone == Tone::Trouble).count();
        let title = match (notices, troubles) {
            ([only], _) => only.title.clone(),
            (_, 0) => format!("{} updates", notices.len()),
            (_, _) => format!("{} updates, {troubles} of them trouble", notices.len()),
        };
        let shown: Vec<_> = chosen.into_iter().map(|index| notices[index]).collect();
        Self { title: shorten(&title, TITLE_BYTES), left_out: notices.len() - shown.len(), shown }
    }

    pub(super) fn title(&self) -> &str {
        &self.title
    }

    /// The body of an e-mail.
    pub(super) fn text(&self) -> String {
        let paragraph = |notice: &&Notice| {
            let link = notice.link.as_deref().unwrap_or_default();
            format!("{}.\n{}\nTime: {:.0}\n{link}", notice.title, notice.text, notice.time)
                .trim_end()
                .to_owned()
        };
        self.shown.iter().map(paragraph).chain(self.rest()).collect::<Vec<_>>().join("\n\n") + "\n"
    }

    /// The body for an incoming webhook. Its `text` is what a phone's notification shows.
    pub(super) fn slack(&self) -> String {
        let plain = |text: &str| json!({"type": "plain_text", "text": text, "emoji": false});
        let mut blocks = vec![json!({"type": "header", "text": plain(&self.title)})];
        for notice in &self.shown {
            blocks.push(json!({"type": "section", "text": plain(&self.body(notice))}));
            let mut footer = vec![plain(&time(notice))];
            if let Some(link) = &notice.link {
                footer.push(json!({"type": "mrkdwn", "text": format!("<{}|{LINK_TEXT}>", escape_for_slack(link))}));
            }
            blocks.push(json!({"type": "context", "elements": footer}));
        }
        blocks.extend(self.rest().map(|rest| json!({"type": "section", "text": plain(&rest)})));

        let lines = self.shown.iter().map(|notice| format!("{}. {}", notice.title, notice.text));
        let summary = escape_for_slack(&lines.chain(self.rest()).collect::<Vec<_>>().join("\n"));
        json!({"text": shorten(&summary, SUMMARY_BYTES), "mrkdwn": false, "blocks": blocks})
            .to_string()
    }

    /// The body for a webhook of Workflows: one Adaptive Card.
    pub(super) fn teams(&self) -> String {
        let has_trouble = self.shown.iter().any(|notice| notice.tone == Tone::Trouble);
        let color = if has_trouble { "attention" } else { "default" };
        let mut body = vec![text_block(
            &self.title,
            json!({"weight": "bolder", "size": "medium", "color": color}),
        )];
        for notice in &self.shown {
            body.push(text_block(&self.body(notice), json!({})));
            body.push(text_block(&time(notice), json!({"size": "small", "isSubtle": true})));
            if let Some(link) = &notice.link {
                let open = json!({"type": "Action.OpenUrl", "title": LINK_TEXT, "url": link});
                body.push(json!({"type": "ActionSet", "actions": [open]}));
            }
        }
        body.extend(self.rest().map(|rest| text_block(&rest, json!({}))));
        let card = json!({
            "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
            "type": "AdaptiveCard",
            "version": "1.4",
            "body": body,
        });
        let attachment = json!({"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": null, "content": card});
        json!({"type": "message", "attachments": [attachment]}).to_string()
    }

    /// A notice that stands alone has its title above it already.
    fn body(&self, notice: &Notice) -> String {
        if self.shown.len() == 1 {
            shorten(&notice.text, TEXT_BYTES)
        } else {
            shorten(&format!("{}. {}", notice.title, notice.text), TEXT_BYTES)
        }
    }

    fn rest(&self) -> Option<String> {
        (self.left_out > 0)
            .then(|| format!("And {} more; `autobus history --all` has them.", self.left_out))
    }
}

/// A `TextBlock` would read Markdown. A `TextRun` reads only `{{DATE(...)}}` and its like.
fn text_block(text: &str, mut style: Value) -> Value {
    style["type"] = "TextRun".into();
    style["text"] = text.replace("{{", "{ {").into();
    json!({"type": "RichTextBlock", "inlines": [style]})
}

/// These three are all that can start a mention or a link.
fn escape_for_slack(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn time(notice: &Notice) -> String {
    notice.time.strftime("%F %T UTC").to_string()
}

fn shorten(text: &str, most_bytes: usize) -> String {
    const MORE: &str = "...";
    let text = text.replace(|c: char| c.is_control() && c != '\n', " ");
    if text.len() <= most_bytes {
        return text;
    }
    format!("{}{MORE}", &text[..text.floor_char_boundary(most_bytes - MORE.len())])
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    fn notice(title: &str, text: &str, tone: Tone) -> Notice {
        let link = Some(format!("https://autobus.example/namespaces/{}", "n".repeat(300)));
        Notice {
            title: title.to_owned(),
            text: text.to_owned(),
            link,
            time: Timestamp::UNIX_EPOCH,
            tone,
        }
    }

    #[test]
    fn the_largest_storm_keeps_to_the_limits_of_slack_and_teams() {
        let long = "\u{1f68c}\"<&".repeat(5_000);
        let notices = vec![notice(&long, &long, Tone::Change); 500];
        for count in [1, 500] {
            let digest = Digest::new(&notices.iter().take(count).collect::<Vec<_>>());
            let slack: Value = serde_json::from_str(&digest.slack()).unwrap();
            let length = |text: &Value| text.as_str().map_or(0, |text| text.chars().count());
            let blocks = slack["blocks"].as_array().unwrap();
            assert!(blocks.len() <= 50 && length(&slack["text"]) <= 4_000);
            assert!((1..=150).contains(&length(&blocks[0]["text"]["text"])));
            assert!(blocks.iter().all(|block| length(&block["text"]["text"]) <= 3_000));
            assert!(digest.teams().len() <= 28_000, "{}", digest.teams().len());
        }
    }

    #[test]
    fn names_stay_text() {
        let name = "<!channel> [a](https://example.com) *b* {{DATE(x)}}";
        let notice = notice(name, name, Tone::Change);
        let digest = Digest::new(&[&notice]);
        let slack: Value = serde_json::from_str(&digest.slack()).unwrap();
        assert!(
            slack["mrkdwn"] == false
                && slack["text"].as_str().unwrap().starts_with("&lt;!channel&gt;")
        );
        assert_eq!(
            slack["blocks"][1]["text"],
            json!({"type": "plain_text", "text": name, "emoji": false})
        );
        let teams = digest.teams();
        assert!(!teams.contains("\"TextBlock\"") && !teams.contains("{{DATE"), "{teams}");
    }

    #[test]
    fn trouble_is_never_the_part_that_is_left_out() {
        let mut notices = vec![notice("orders is scaling out", "Busy.", Tone::Change); 30];
        notices[0] = notice("billing cannot be scaled", "Locked.", Tone::Trouble);
        let digest = Digest::new(&notices.iter().collect::<Vec<_>>());
        assert_eq!(digest.title(), "30 updates, 1 of them trouble");
        assert!(digest.text().starts_with("billing cannot be scaled.\nLocked."));
        assert!(digest.text().contains("And 22 more"));
    }
}

//! The words in a written time. jiff reads English alone, and only in a fixed place.

use jiff::fmt::strtime::Meridiem;

/// The starts of each month's name in English, which is first, and in German, French, Spanish,
/// Italian, Portuguese and Dutch.
const MONTHS: [&[&str]; 12] = [
    &["jan", "jän", "ene", "gen"],
    &["feb", "fév", "fev"],
    &["mar", "mär", "mrz", "mrt", "maa"],
    &["apr", "avr", "abr"],
    &["may", "mai", "mag", "mei"],
    &["jun", "juin", "giu"],
    &["jul", "juil", "lug"],
    &["aug", "aoû", "ago"],
    &["sep", "set"],
    &["oct", "okt", "ott", "out"],
    &["nov"],
    &["dec", "dez", "déc", "dic"],
];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
/// Words that only join the numbers. The `m` is that of `p.m.`.
const FILLERS: [&str; 13] =
    ["t", "at", "de", "m", "h", "uhr", "st", "nd", "rd", "th", "年", "月", "日"];

/// A written time with its words understood.
pub(super) struct Translated {
    /// The numbers and punctuation, with the month as its English abbreviation, and a space for each
    /// other word.
    pub(super) text: String,
    pub(super) meridiem: Option<Meridiem>,
    pub(super) says_utc: bool,
}

/// `None` if a word is not understood. It might change the meaning, as a zone's abbreviation does.
pub(super) fn translate(mut rest: &str) -> Option<Translated> {
    let text = String::with_capacity(rest.len() + 2);
    let mut translated = Translated { text, meridiem: None, says_utc: false };
    loop {
        let (others, from_word) = split_where(rest, char::is_alphabetic);
        if others.is_ascii() {
            translated.text.push_str(others);
        } else {
            translated.text.push_str(&others.replace(char::is_whitespace, " "));
        }
        if from_word.is_empty() {
            return Some(translated);
        }
        let (word, after) = split_where(from_word, |c| !c.is_alphabetic());
        translated.add_word(&word.to_lowercase())?;
        rest = after.trim_start_matches('.');
    }
}

impl Translated {
    fn add_word(&mut self, word: &str) -> Option<()> {
        let starts_with_any = |starts: &[&str]| starts.iter().any(|start| word.starts_with(start));
        match word {
            "am" | "a" | "午前" | "上午" => self.meridiem = Some(Meridiem::AM),
            "pm" | "p" | "午後" | "下午" => self.meridiem = Some(Meridiem::PM),
            "z" | "utc" | "gmt" => self.says_utc = true,
            _ if FILLERS.contains(&word) || starts_with_any(&WEEKDAYS) => {}
            _ => {
                let month = MONTHS.into_iter().find(|starts| starts_with_any(starts))?;
                self.text.extend([" ", month[0]]);
            }
        }
        self.text.push(' ');
        Some(())
    }
}

/// Splits before the first character that passes `test`, or else at the end.
pub(super) fn split_where(text: &str, test: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(test).unwrap_or(text.len()))
}

//! Comments that switch a finding off: `# autobus:ignore CODE, CODE and then any reason`.

const MARK: &str = "autobus:ignore";

/// How many lines of comments above a value are looked through.
const MAX_COMMENT_LINES: usize = 20;

/// The lines of a file that has such a comment; none for any other.
pub(super) struct Comments<'a> {
    lines: Vec<&'a str>,
}

impl<'a> Comments<'a> {
    pub(super) fn of(text: &'a str) -> Self {
        Self { lines: if text.contains(MARK) { text.lines().collect() } else { Vec::new() } }
    }

    /// Whether the line with this number, or a comment directly above it, names the code.
    pub(super) fn suppress(&self, line: usize, code: &str) -> bool {
        let Some((own, above)) = self.lines.get(..line).and_then(<[_]>::split_last) else {
            return false;
        };
        let is_comment =
            |line: &&&str| ["#", "//", "/*"].iter().any(|it| line.trim_start().starts_with(it));
        let above = above.iter().rev().take(MAX_COMMENT_LINES).take_while(is_comment);
        std::iter::once(own)
            .chain(above)
            .flat_map(|line| codes(line))
            .any(|it| it.eq_ignore_ascii_case(code))
    }
}

/// The codes that a comment on this line names.
fn codes(line: &str) -> Vec<&str> {
    let Some((before, after)) = line.split_once(MARK) else { return Vec::new() };
    if !["#", "//", "/*"].iter().any(|opener| before.trim_end().ends_with(opener)) {
        return Vec::new();
    }
    let mut codes = Vec::new();
    for part in after.trim_start_matches([':', '=']).split(',').map(str::trim) {
        let end = part.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
        codes.push(&part[..end.unwrap_or(part.len())]);
        // What follows the last code is the reason.
        if end.is_some() {
            break;
        }
    }
    codes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_covers_its_own_line_or_the_next_and_only_its_codes() {
        let text = "a = 1 # autobus:ignore one, two since it is so, three\nb = 2\n\
                    // autobus:ignore one\n// More.\nc = 3\nd = \"autobus:ignore one\"";
        let comments = Comments::of(text);
        let lines = |code| {
            Vec::from_iter([1, 2, 5, 6, 7].into_iter().filter(|&it| comments.suppress(it, code)))
        };
        assert_eq!((lines("one"), lines("two"), lines("three")), (vec![1, 5], vec![1], vec![]));
    }
}

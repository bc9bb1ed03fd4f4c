//! How a reader is shown what was not checked: a mark after each run of it, where a citation would stand.

const MARK: &str = "[unchecked]";

/// Takes the pieces of an answer in order, and gives them back with the marks.
#[derive(Default)]
pub struct UncheckedMarks {
    /// What must stand before the mark that is due: a block of code or a table ends with its line.
    due: Option<&'static str>,
}

impl UncheckedMarks {
    pub fn mark(&mut self, piece: &str, is_checked: bool) -> String {
        let before = if is_checked { self.finish() } else { String::new() };
        if !is_checked {
            self.due = Some(if piece.ends_with("```") || piece.ends_with(['~', '|']) { "\n\n" } else { " " });
        }
        before + piece
    }

    /// The mark that would be due if the text ended here.
    pub fn pending(&self) -> String {
        self.due.map(|gap| format!("{gap}{MARK}")).unwrap_or_default()
    }

    pub fn finish(&mut self) -> String {
        std::mem::take(self).pending()
    }
}

/// `unchecked` has the text's sentences that cite nothing, in order.
pub fn with_unchecked_marks(mut text: &str, unchecked: &[String]) -> String {
    let (mut marks, mut marked) = (UncheckedMarks::default(), String::new());
    for sentence in unchecked {
        let is_cited = |end: &usize| {
            text[*end..].strip_prefix(" [").is_some_and(|rest| rest.starts_with(char::is_numeric))
        };
        let mut ends = text.match_indices(sentence.as_str()).map(|(start, _)| start + sentence.len());
        let Some(end) = ends.find(|end| !is_cited(end)) else { continue };
        let (before, own) = text[..end].split_at(end - sentence.len());
        // A line break or a bullet between two such sentences does not end their run.
        marked += &marks.mark(before, before.contains(char::is_alphabetic));
        marked += &marks.mark(own, false);
        text = &text[end..];
    }
    marked + &marks.mark(text, true)
}

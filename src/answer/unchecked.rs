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

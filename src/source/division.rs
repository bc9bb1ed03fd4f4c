//! Where in a file something is, beyond its lines: on which page, in which row or in which message.

use serde::{Deserialize, Serialize};

use super::{Dialect, FileType, Label};
use crate::text::{count_newlines, printable};

/// A place as the file's own program names it. Numbers count from 1.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Division {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<usize>,
    /// Of a notebook.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cell: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slide: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    /// Of a spreadsheet. The first, where there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<usize>,
    /// Of a mailbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<usize>,
    /// The attachment's name. A page, slide or sheet is then the attachment's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attachment: Option<String>,
    /// In a transcript, as in `00:01:23`. The first, where there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    /// Whether the text was read from a picture by OCR, which makes mistakes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub recognised: bool,
}

impl Division {
    /// Whether text that starts here can run on to `later`, and still be cited rightly.
    pub(crate) fn runs_on_to(&self, later: &Self) -> bool {
        self.row.is_some() == later.row.is_some()
            && *self == Self { row: self.row, time: self.time.clone(), ..later.clone() }
    }

    /// Makes a place in an enclosure one in the `whole` file.
    pub(crate) fn place_in(&mut self, whole: FileType, label: &Label, message: usize) {
        self.message = (whole == FileType::Mailbox).then_some(message);
        if let Label::Attachment(name) = label {
            self.attachment = Some(name.clone());
        }
    }

    /// The row at an offset of a text that starts here.
    pub(crate) fn row_at(&self, text: &str, offset: usize) -> Option<usize> {
        self.row.map(|first| match self.sheet {
            Some(_) => first + count_newlines(&text[..offset]),
            None => first + Dialect::records_before(text, offset),
        })
    }

    /// ` (page 3)`, ` (sheet Costs, row 7)`, or nothing.
    pub(crate) fn note(&self) -> String {
        self.note_with_rows(self.row.map(|row| (row, row)).as_slice())
    }

    /// The same with some runs of rows in place of its own: ` (sheet Costs, rows 4-9, 12)`.
    pub(crate) fn note_with_rows(&self, runs: &[(usize, usize)]) -> String {
        let run = |&(first, last): &(usize, usize)| {
            if first == last { first.to_string() } else { format!("{first}-{last}") }
        };
        let rows = match runs {
            [] => None,
            [(first, last)] if first == last => Some(format!("row {first}")),
            _ => Some(format!("rows {}", Vec::from_iter(runs.iter().map(run)).join(", "))),
        };
        let numbers = [("page", self.page), ("cell", self.cell), ("slide", self.slide)];
        let numbers = numbers.into_iter().filter_map(|(name, number)| Some(format!("{name} {}", number?)));
        let sheet = self.sheet.iter().map(|sheet| format!("sheet {}", printable(sheet)));
        let message = self.message.iter().map(|number| format!("message {number}"));
        let attachment = self.attachment.iter().map(|name| format!("attachment {}", printable(name)));
        let time = self.time.iter().map(|time| format!("at {}", printable(time)));
        let recognised = self.recognised.then(|| "recognised text".to_owned());
        let parts: Vec<_> = message
            .chain(attachment)
            .chain(sheet)
            .chain(numbers)
            .chain(rows)
            .chain(time)
            .chain(recognised)
            .collect();
        if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_end_inside_a_quoted_cell_starts_no_row() {
        for (text, last_row) in [
            ("a,1\nb,2", 5),
            ("a,\"x; y\nz; w\",1", 4),
            ("a;\"x\ny\";1,5\nb;z;2,5", 5),
            ("5\" pipe,1\nvalve,2\n3\" pipe,3", 6),
        ] {
            let division = Division { row: Some(4), ..Division::default() };
            assert_eq!(division.row_at(text, text.len()), Some(last_row), "{text}");
        }
    }
}

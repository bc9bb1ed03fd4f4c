//! The headings and lines by which a document dates itself or its sections, as `Date: 1 March 2026` does.

use std::collections::HashMap;
use std::sync::LazyLock;

use chrono::NaiveDate;
use regex::Regex;

use crate::calendar::{days_in, leading_day};
use crate::chunk::{BlockKind, Chunk, Definition, outline};
use crate::location::Location;
use crate::source::{Document, FileType};
use crate::text::{count_newlines, normalize, single_spaced};

/// The top of a document has room for a title, a letterhead and a preamble. Blank lines do not count.
const OPENING_LINES: usize = 20;
/// A label and a date fit, with a time and a few words more.
const LONGEST_DATELINE: usize = 200;

/// What may stand before the date in a dateline. "Due date" and "modified" say nothing of when a text held.
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let english = "(last[ _-]?)?(effective|updated|revised|amended|published|issued|created|sent|as of)\
                   ([ _-]?(date|on|at|from|as of))?|((meeting|decision|issue|revision|publication)[ _-]?)?dated?";
    let chinese = "(最后|最近)?(生效|施行|更新|修订|发布|创建|签订|会议)(日期|时间|于)|日期";
    let (marks, weekday) = (r#"[\s*_#>|:+="'(\[<-]*"#, r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?");
    Regex::new(&format!("^{marks}(?<label>{english}|{chinese})?{marks}{weekday}"))
        .expect("the pattern is valid")
});

/// The words before the day on which a contract or a policy starts to hold.
static TAKES_EFFECT: LazyLock<Regex> = LazyLock::new(|| {
    let english =
        r"(effective|(takes?|into) effect|is (made|dated)|entered into)( (as of|as from|from|on))?[\s*_]+";
    Regex::new(&format!("{english}|本[^,。]{{1,12}}?[自于从]")).expect("the pattern is valid")
});

#[derive(Default)]
pub struct Datelines {
    sections: Vec<Definition>,
    datelines: Vec<Dateline>,
    /// The first lines of prose, in lower case, with their numbers.
    opening: Vec<(usize, String)>,
}

struct Dateline {
    line: usize,
    /// Empty for a date that stands alone.
    label: String,
    day: NaiveDate,
}

impl Datelines {
    /// Code and tables have none: their dates are data.
    pub fn of(path: &str, document: &Document) -> Self {
        if document.file_type.is_code() || matches!(document.file_type, FileType::Delimited | FileType::Xlsx)
        {
            return Self::default();
        }
        let whole = Chunk::of_text(&Location::parse(&format!("{path}:1")), "", &document.text);
        let mut found = Self { sections: outline(document), ..Self::default() };
        let (mut first_line, mut counted_to) = (1, 0);
        for block in
            whole.blocks.iter().filter(|block| !matches!(block.kind, BlockKind::Code | BlockKind::Comment))
        {
            first_line += count_newlines(&whole.text[counted_to..block.range.start]);
            counted_to = block.range.start;
            for (text, line) in whole.text[block.range.clone()].lines().zip(first_line..) {
                let text = normalize(text).to_lowercase();
                found.datelines.extend(Dateline::parse(line, &text, block.kind));
                if found.opening.len() < OPENING_LINES {
                    found.opening.push((line, text));
                }
            }
        }
        found
    }

    /// The date of the innermost section around a line that has one, in its heading or in a dateline above the line.
    pub fn of_section_at(&self, line: usize) -> Option<NaiveDate> {
        let mut around = (0..self.sections.len()).rev().filter(|&at| holds(&self.sections[at], line));
        around.find_map(|at| {
            let above =
                self.datelines.iter().filter(|one| one.line <= line && self.section_of(one) == Some(at));
            let in_heading = days_in(&normalize(&self.sections[at].title)).first().map(|(day, _)| *day);
            in_heading.or_else(|| in_force(above))
        })
    }

    /// The date in force before the first heading, or else the one near the top. Where several sections have
    /// datelines, as the meetings in a log do, each is that section's alone.
    pub fn of_document(&self, line: usize) -> Option<NaiveDate> {
        let outside_sections =
            self.datelines.iter().filter(|one| one.line <= line && self.section_of(one).is_none());
        in_force(outside_sections).or_else(|| {
            let (first, last) = (self.datelines.first()?, self.datelines.last()?);
            let (end, _) = self.opening.last()?;
            let is_for_all = self.section_of(first) == self.section_of(last)
                || self.section_of(first).is_none_or(|at| holds(&self.sections[at], line));
            let together =
                |one: &&Dateline| one.line <= *end && self.section_of(one) == self.section_of(first);
            // Read upward, so that of two entries with one label the first counts.
            in_force(self.datelines.iter().filter(together).rev()).filter(|_| is_for_all)
        })
    }

    /// An amendment also tells when what it amends took effect, so the latest day is its own.
    pub fn in_opening_sentences(&self) -> Option<NaiveDate> {
        let text = single_spaced(&Vec::from_iter(self.opening.iter().map(|(_, text)| &**text)).join(" "));
        let day_after =
            |end: usize| leading_day(&text[end..text.floor_char_boundary(end + LONGEST_DATELINE)]);
        TAKES_EFFECT.find_iter(&text).filter_map(|words| day_after(words.end())).map(|(day, _)| day).max()
    }

    /// The position of the nearest heading above it.
    fn section_of(&self, dateline: &Dateline) -> Option<usize> {
        self.sections.partition_point(|section| section.start_line <= dateline.line).checked_sub(1)
    }
}

impl Dateline {
    fn parse(line: usize, text: &str, block: BlockKind) -> Option<Self> {
        if text.len() > LONGEST_DATELINE || !text.contains(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let before = LABEL.captures(text)?;
        let label = before.name("label").map_or("", |label| label.as_str());
        let (day, rest) = leading_day(&text[before[0].len()..])?;
        // Without these, it is a sentence that starts with a date, or an item in a list of dates.
        let is_field = !label.is_empty() && before[0].contains([':', '|', '=']);
        let stands_alone =
            !rest.contains(char::is_alphanumeric) && (!label.is_empty() || block == BlockKind::Paragraph);
        (is_field || stands_alone).then(|| Self { line, label: label.to_owned(), day })
    }
}

fn holds(section: &Definition, line: usize) -> bool {
    (section.start_line..=section.end_line).contains(&line)
}

/// A label that comes again opens a new entry, as in a journal. Of "created" and "updated", the later counts.
fn in_force<'a>(datelines: impl Iterator<Item = &'a Dateline>) -> Option<NaiveDate> {
    let by_label: HashMap<_, _> = datelines.map(|one| (&one.label, one.day)).collect();
    by_label.into_values().max()
}

//! The date that a note states for itself.

use chrono::NaiveDate;

use crate::calendar::days_in;
use crate::chunk::{Annotation, Chunk};
use crate::text::normalize;

/// The first of these that holds a date counts. Spaces, `_` and `-` in a key are passed over.
const DATE_KEYS: &[&str] = &[
    "date",
    "日期",
    "created",
    "createdat",
    "datecreated",
    "creationdate",
    "创建日期",
    "创建时间",
    "pubdate",
];

/// The date in the front matter, or else in the file's name, which may start in its folders: `2026/03/01.md`.
pub fn stated_date(path: &str, chunks: &[Chunk]) -> Option<NaiveDate> {
    let annotations = chunks.first().map_or(&[][..], |first| &first.annotations);
    let under = |wanted: &&str| {
        annotations.iter().find_map(|(_, annotation)| match annotation {
            Annotation::Property(key, value)
                if key.replace([' ', '_', '-'], "").eq_ignore_ascii_case(wanted) =>
            {
                days_in(&normalize(value)).first().map(|(day, _)| *day)
            }
            _ => None,
        })
    };
    let in_name = || {
        let path = normalize(path);
        let name_start = path.rfind('/').unwrap_or(0);
        path[name_start..].contains(|c: char| c.is_ascii_digit()).then_some(())?;
        days_in(&path).into_iter().find(|(_, end)| *end > name_start).map(|(day, _)| day)
    };
    DATE_KEYS.iter().find_map(under).or_else(in_name)
}

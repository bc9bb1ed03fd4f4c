//! The date that a whole file has from its front matter, its name or its folders.

use chrono::{Datelike, NaiveDate};

use super::{Annotation, Chunk};
use crate::calendar::days_in;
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
pub fn file_date(path: &str, chunks: &[Chunk]) -> Option<NaiveDate> {
    // A mailbox does not have the date of its first message.
    let first = chunks.first().filter(|first| first.division.message.is_none());
    let annotations = first.map_or(&[][..], |first| &first.annotations);
    let properties = annotations.iter().filter_map(|(_, annotation)| match annotation {
        Annotation::Property(key, value) => Some((&**key, &**value)),
        _ => None,
    });
    date_in_properties(properties).or_else(|| date_in_name(&normalize(path)))
}

pub fn date_in_properties<'a>(
    properties: impl Iterator<Item = (&'a str, &'a str)> + Clone,
) -> Option<NaiveDate> {
    DATE_KEYS.iter().find_map(|wanted| {
        let is_wanted = |key: &str| key.replace([' ', '_', '-'], "").eq_ignore_ascii_case(wanted);
        let mut values = properties.clone().filter(|(key, _)| is_wanted(key));
        values.find_map(|(_, value)| days_in(&normalize(value)).first().map(|(day, _)| *day))
    })
}

/// The day that the innermost dated folder names, or that several spell out: `2026/03/17/`.
pub fn date_in_folders(path: &str) -> Option<NaiveDate> {
    let (folders, _) = path.rsplit_once('/')?;
    let in_one = folders.rsplit('/').find_map(|folder| days_in(folder).pop());
    let year_first = |&(day, end): &(NaiveDate, usize)| !folders[..end].ends_with(&day.year().to_string());
    in_one.or_else(|| days_in(folders).into_iter().rfind(year_first)).map(|(day, _)| day)
}

pub fn date_in_name(path: &str) -> Option<NaiveDate> {
    let name_start = path.rfind('/').unwrap_or(0);
    let name = Some(&path[name_start..]).filter(|name| name.contains(|c: char| c.is_ascii_digit()))?;
    // Folders may give the year and the month, but never the day: `03-March/2026-W10.md` is not of 3 March.
    let has_day_in_name = |&(day, end): &(NaiveDate, usize)| {
        end > name_start && !path[..end].ends_with(&day.year().to_string())
    };
    let found = days_in(name).into_iter().next().or_else(|| days_in(path).into_iter().find(has_day_in_name));
    found.map(|(day, _)| day)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_only_complete_the_date_in_a_name() {
        for (path, expected) in [
            ("Daily/2026/03-March/2026-03-17-Tuesday.md", "2026-03-17"),
            ("2026/03/17.md", "2026-03-17"),
            ("日记/2026年/3月17日.md", "2026-03-17"),
            ("2026-01-05 trip/17 March 2026.md", "2026-03-17"),
            ("2026/03-March/2026-W10.md", ""),
            ("2026-03-17/part 2.md", ""),
        ] {
            assert_eq!(date_in_name(path).map(|day| day.to_string()).unwrap_or_default(), expected, "{path}");
        }
    }

    #[test]
    fn a_folder_may_name_the_day() {
        for (path, expected) in [
            ("2025-01-01 backup/2026-03-17 offsite/part 2.md", "2026-03-17"),
            ("2026/03/17/notes.md", "2026-03-17"),
            ("03-March/2026/notes.md", ""),
            ("2026-03-17.md", ""),
        ] {
            let found = date_in_folders(path).map(|day| day.to_string());
            assert_eq!(found.unwrap_or_default(), expected, "{path}");
        }
    }
}

//! The date that a note states for itself.

use chrono::{Datelike, NaiveDate};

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
    DATE_KEYS.iter().find_map(under).or_else(|| date_in_name(&normalize(path)))
}

fn date_in_name(path: &str) -> Option<NaiveDate> {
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
}

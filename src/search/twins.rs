//! A repository may hold the same code twice: for Windows beside Unix, or in an older version beside a newer.
//! A query that does not say which it means is taken to mean the one that is in use where kb runs.

use super::Query;
use crate::store::Catalog;

/// What parts the words of a path.
const BORDERS: [char; 4] = ['/', '_', '-', '.'];
const WINDOWS: [&str; 3] = ["win", "win32", "windows"];
const UNIX: [&str; 3] = ["unix", "posix", "linux"];

/// Takes `win/` where there is a `unix/`, `poll_windows.go` where there is a `poll_linux.go`, and `v3/` where there
/// is a `v4/`.
pub fn is_lesser_twin(query: &Query, catalog: &Catalog, path: &str) -> bool {
    // As it is written, since "window" and "Windows" have one stem.
    let is_asked = |word: &str| {
        query.text.split(|c: char| !c.is_alphanumeric()).any(|own| own.eq_ignore_ascii_case(word))
    };
    let mut start = 0;
    path.split_inclusive(BORDERS).any(|piece| {
        let word = piece.trim_end_matches(BORDERS);
        let (before, end) = (&path[..start], &piece[word.len()..]);
        start += piece.len();
        let has_twin = |twin: &str| has_path_starting(catalog, &format!("{before}{twin}{end}"));
        match word.strip_prefix('v').and_then(|number| number.parse::<u16>().ok()) {
            Some(version) => {
                end == "/" && !is_asked(word) && has_twin(&format!("v{}", u32::from(version) + 1))
            }
            None => {
                WINDOWS.contains(&word)
                    && !WINDOWS.into_iter().any(is_asked)
                    && UNIX.into_iter().any(has_twin)
            }
        }
    })
}

fn has_path_starting(catalog: &Catalog, start: &str) -> bool {
    let first = catalog.files.partition_point(|file| file.path.as_str() < start);
    catalog.files.get(first).is_some_and(|file| file.path.starts_with(start))
}

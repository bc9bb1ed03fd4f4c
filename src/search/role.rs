//! Tests and examples use all the words of the code that they exercise, and are seldom what is
//! wanted unless the query says so.

use super::Query;
use crate::chunk::{Chunk, TITLE_SEPARATOR};
use crate::source::FileType;

/// Low enough to fall behind the code itself, high enough to lead where nothing else matches.
const UNASKED_WEIGHT: f32 = 0.6;

struct Role {
    /// Folder and module names that mark it.
    folders: &'static [&'static str],
    /// Endings of file stems that mark it.
    endings: &'static [&'static str],
    /// Stemmed query terms that ask for it.
    asked_by: &'static [&'static str],
}

const ROLES: [Role; 4] = [
    Role {
        folders: &["test", "tests", "__tests__", "spec", "specs", "testdata", "fixtures", "e2e"],
        endings: &["_test", "_tests", ".test", ".spec", "_spec", "Test", "Tests", "conftest"],
        asked_by: &["test", "spec", "fixtur", "测试"],
    },
    Role {
        folders: &["example", "examples", "demo", "demos", "samples"],
        endings: &["_example"],
        asked_by: &["exampl", "demo", "sampl", "示例", "例子"],
    },
    Role {
        folders: &["bench", "benches", "benchmarks"],
        endings: &["_bench", ".bench", "Benchmark"],
        asked_by: &["bench", "benchmark"],
    },
    Role { folders: &["vendor", "third_party", "thirdparty"], endings: &[], asked_by: &["vendor"] },
];

pub fn factor(query: &Query, path: &str, chunk: &Chunk) -> Option<f32> {
    // A manual's chapter on testing is no test.
    if !FileType::of(path).is_code() {
        return None;
    }
    let (folders, file) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let module = chunk.title.split(TITLE_SEPARATOR).next().filter(|name| *name == "tests");
    let places =
        folders.split('/').chain([stem]).chain(module).chain(stem.starts_with("test_").then_some("test"));
    let has = |role: &&Role| {
        places.clone().any(|place| {
            role.folders.contains(&place.strip_prefix('_').filter(|p| !p.starts_with('_')).unwrap_or(place))
        }) || role.endings.iter().any(|ending| stem.ends_with(ending))
    };
    let is_asked = |role: &Role| role.asked_by.iter().any(|word| query.term(word).is_some());
    let mut roles = ROLES.iter().filter(has).peekable();
    (roles.peek().is_some() && !roles.any(is_asked)).then_some(UNASKED_WEIGHT)
}

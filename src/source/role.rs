//! What a file's path says about its part in a project.

/// A part beside the project's own code and manual.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Test,
    Example,
    Benchmark,
    Vendored,
}

impl Role {
    const ALL: [Self; 4] = [Self::Test, Self::Example, Self::Benchmark, Self::Vendored];

    /// A file may have several, as the tests of a vendored library do.
    pub fn of(path: &str) -> impl Iterator<Item = Self> {
        let (folders, stem) = (path.rsplit_once('/').map_or("", |(folders, _)| folders), stem(path));
        let places = folders.split('/').chain([stem]).chain(stem.starts_with("test_").then_some("test"));
        let places =
            places.map(|place| place.strip_prefix('_').filter(|p| !p.starts_with('_')).unwrap_or(place));
        Self::ALL.into_iter().filter(move |role| {
            places.clone().any(|place| role.folders().contains(&place))
                || role.stem_endings().iter().any(|ending| stem.ends_with(ending))
        })
    }

    fn folders(self) -> &'static [&'static str] {
        match self {
            Self::Test => &["test", "tests", "__tests__", "spec", "specs", "testdata", "fixtures", "e2e"],
            Self::Example => &["example", "examples", "demo", "demos", "samples"],
            Self::Benchmark => &["bench", "benches", "benchmarks"],
            Self::Vendored => &["vendor", "third_party", "thirdparty"],
        }
    }

    fn stem_endings(self) -> &'static [&'static str] {
        match self {
            Self::Test => &["_test", "_tests", ".test", ".spec", "_spec", "Test", "Tests", "conftest"],
            Self::Example => &["_example"],
            Self::Benchmark => &["_bench", ".bench", "Benchmark"],
            Self::Vendored => &[],
        }
    }
}

/// A file's name without its last extension.
pub fn stem(path: &str) -> &str {
    let file = path.rsplit('/').next().unwrap_or_default();
    file.rsplit_once('.').map_or(file, |(stem, _)| stem)
}

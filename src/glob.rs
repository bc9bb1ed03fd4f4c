//! The one dialect of glob, for `-g`, the tools, rules and the `encoding` setting.
//!
//! It is that of `.gitignore` and ripgrep. A glob without a slash matches a name at any depth, `*` stays within
//! a name, a glob that matches a folder takes all that is in it, `{a,b}` is either, and a leading `!` excludes.
//! On Windows a backslash is a slash, and capitals do not count.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Result, anyhow};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::platform;

/// Matches paths as kb shows them.
#[derive(Default)]
pub struct Globs {
    included: GlobSet,
    excluded: GlobSet,
}

impl Globs {
    pub fn new(globs: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let (mut included, mut excluded) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        for given in globs {
            let given = platform::with_slashes(given.as_ref());
            let given = &*composed(&given);
            let (set, glob) = match given.strip_prefix('!') {
                Some(glob) => (&mut excluded, glob),
                None => (&mut included, given),
            };
            let glob = match glob.trim_end_matches('/') {
                "." | "./." => "?*".to_owned(),
                glob if glob.contains('/') => glob.trim_start_matches("./").to_owned(),
                name => format!("**/{name}"),
            };
            // A leading slash may mean the workspace, as in `.gitignore`, or start the path of a source outside it.
            let readings = [glob.trim_start_matches('/'), &glob];
            for pattern in readings.into_iter().flat_map(|glob| [format!("{glob}/**"), glob.to_owned()]) {
                let built = GlobBuilder::new(&pattern)
                    .literal_separator(true)
                    .case_insensitive(platform::IGNORES_CASE)
                    .build();
                set.add(built.map_err(|error| anyhow!("the glob {given:?} is not valid: {}", error.kind()))?);
            }
        }
        Ok(Self { included: included.build()?, excluded: excluded.build()? })
    }

    /// With no glob to include anything, all is included.
    pub fn matches(&self, path: &str) -> bool {
        let path = &*composed(path);
        (self.included.is_empty() || self.included.is_match(path))
            && (self.excluded.is_empty() || !self.excluded.is_match(path))
    }
}

/// Keyboards type `é` as one character, and names from macOS have it as two. Patterns and paths meet in the first form.
pub fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect::<String>().into() }
}

/// The glob for this very file or folder, and not for its namesakes in other folders.
pub fn exactly(path: &str) -> String {
    let escaped = globset::escape(&path.replace('\\', r"\\"));
    if Path::new(path).has_root() { escaped } else { format!("./{escaped}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_matches_what_it_does_in_ripgrep() {
        let paths = ["README.md", "a/README.md", "a/b/c.rs", "[x].md", "/vault/d.md"];
        for (glob, expected) in [
            ("README.md", &["README.md", "a/README.md"][..]),
            (&exactly("README.md"), &["README.md"]),
            (&exactly("[x].md"), &["[x].md"]),
            (&exactly("."), &paths[..4]),
            ("/README.md", &["README.md"]),
            ("a/*.{md,rs}", &["a/README.md"]),
            ("b/", &["a/b/c.rs"]),
            ("!*.md", &["a/b/c.rs"]),
            ("/vault", &["/vault/d.md"]),
        ] {
            let globs = Globs::new([glob]).unwrap();
            assert_eq!(
                Vec::from_iter(paths.into_iter().filter(|path| globs.matches(path))),
                expected,
                "{glob}"
            );
        }
    }
}

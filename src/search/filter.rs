//! Which files a search may draw on. This is settled before any list is cut short.

use std::collections::HashSet;

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::index::View;
use crate::store::FileEntry;

/// Globs as in `.gitignore` and ripgrep: one without a slash matches a name at any depth, one that
/// matches a folder takes all that is in it, and a leading `!` excludes.
pub struct Filter {
    included: GlobSet,
    excluded: GlobSet,
}

impl Filter {
    pub fn new(globs: &[String]) -> Result<Self> {
        let (mut included, mut excluded) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        for given in globs {
            let (set, glob) = match given.strip_prefix('!') {
                Some(glob) => (&mut excluded, glob),
                None => (&mut included, given.as_str()),
            };
            let glob = glob.trim_end_matches('/');
            let glob = if glob.contains('/') {
                glob.trim_start_matches("./").to_owned()
            } else {
                format!("**/{glob}")
            };
            // A leading slash may mean the workspace, as in `.gitignore`, or start the path of a source outside it.
            let readings = [glob.trim_start_matches('/'), &glob];
            for pattern in readings.into_iter().flat_map(|glob| [format!("{glob}/**"), glob.to_owned()]) {
                let built = GlobBuilder::new(&pattern).literal_separator(true).build();
                set.add(
                    built
                        .map_err(|error| anyhow::anyhow!("{}", error.kind()))
                        .with_context(|| format!("the glob {given:?} is not valid"))?,
                );
            }
        }
        Ok(Self { included: included.build()?, excluded: excluded.build()? })
    }

    pub fn matches(&self, path: &str) -> bool {
        (self.included.is_empty() || self.included.is_match(path))
            && (self.excluded.is_empty() || !self.excluded.is_match(path))
    }

    /// By position in the catalog. `stale` holds the paths and digests of files known to have changed.
    pub fn allowed_files(&self, view: &View, stale: &HashSet<(String, u64)>) -> Vec<bool> {
        let is_stale = |file: &FileEntry| {
            stale.iter().any(|(path, digest)| file.digest == *digest && file.path == *path)
        };
        let files = view.snapshot.catalog.files.iter().zip(&view.outdated);
        files.map(|(file, is_outdated)| !is_outdated && !is_stale(file) && self.matches(&file.path)).collect()
    }
}

//! A note from queries to the process that embeds, naming the files that they have just hit.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Store;

const FILE: &str = "wanted.json";
const VERSION: u32 = 1;
/// The hits of the last several queries.
const MOST_FILES: usize = 100;

#[derive(Serialize, Deserialize)]
struct Wanted {
    version: u32,
    files: Vec<String>,
}

impl Store {
    /// The latest first. It is only a hint, so a note that cannot be read counts as none.
    pub fn wanted_files(&self) -> Vec<String> {
        let read = || serde_json::from_slice::<Wanted>(&self.folder.join(FILE).read().ok()??).ok();
        read().filter(|wanted| wanted.version == VERSION).map(|wanted| wanted.files).unwrap_or_default()
    }

    pub fn want_files(&self, paths: &[&str]) -> Result<()> {
        let mut files = Vec::new();
        for path in paths.iter().map(|&path| path.to_owned()).chain(self.wanted_files()) {
            if files.len() < MOST_FILES && !files.contains(&path) {
                files.push(path);
            }
        }
        self.folder.join(FILE).write(&serde_json::to_vec(&Wanted { version: VERSION, files })?)
    }
}

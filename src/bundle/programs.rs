//! Which of the workspace's files does a command line run, and what must the user agree to first?
//!
//! A grant covers a command together with the scripts that it names, so a change to either needs trust again.

use std::path::{Path, PathBuf};

use super::Origin;
use crate::platform::{self, PathExt};
use crate::workspace::Grant;

/// A command also names data, such as its log or its database, whose changes are no cause for asking again.
const SCRIPT_EXTENSIONS: &[&str] = &[
    "sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "php", "lua", "jq", "awk", "jar",
    "ps1",
];

impl Origin {
    /// The workspace's scripts and programs that a command line names.
    pub fn programs_in(&self, command: &str) -> Vec<PathBuf> {
        let is_program = |path: &PathBuf| {
            let is_script =
                path.extension().is_some_and(|found| SCRIPT_EXTENSIONS.iter().any(|known| found == *known));
            let is_runnable = |file: std::fs::Metadata| {
                file.is_file() && (is_script || platform::is_executable(path, &file))
            };
            path.starts_with(&self.workspace) && path.metadata().is_ok_and(is_runnable)
        };
        let unquoted = command.replace(['"', '\''], "");
        let words = unquoted.split(|c: char| c.is_whitespace() || ";|&<>()=`".contains(c));
        // A quoted path may hold spaces.
        let phrases = command.split(['"', '\'']);
        let mut programs: Vec<_> = (words.chain(phrases))
            .map(|word| self.expand(&word.replace("${workspaceFolder}", ".")))
            .flat_map(|word| {
                let extended = platform::PROGRAM_EXTENSIONS.iter().map(|ending| format!("{word}.{ending}"));
                Vec::from_iter(extended.chain([word.clone()]))
            })
            .filter_map(|word| self.workspace.find(word).ok())
            .filter(is_program)
            .collect();
        programs.sort();
        programs.dedup();
        programs
    }

    /// One grant covers all of a plugin's files, and so its hooks and servers.
    pub fn plugin_grant(&self) -> Option<Grant> {
        let name = self.plugin.as_ref().filter(|_| self.is_from_workspace)?;
        let mut walk = ignore::WalkBuilder::new(&self.folder);
        walk.standard_filters(false).sort_by_file_name(Ord::cmp);
        // Python writes its cache beside a script as soon as that runs.
        walk.filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != "__pycache__");
        let files: Vec<_> =
            walk.build().flatten().map(|entry| entry.into_path()).filter(|path| !path.is_dir()).collect();
        let place = format!("in {}", self.show(&self.folder));
        Some(Grant::new(format!("the plugin {name}"), vec![place], &contents(&files)))
    }

    /// Nothing for the user's own command, or for a plugin's.
    pub fn command_grant(&self, name: String, command: String) -> Option<Grant> {
        if !self.is_from_workspace || self.plugin.is_some() {
            return None;
        }
        let programs = self.programs_in(&command);
        let mut details = vec![command];
        details.extend(programs.iter().map(|program| format!("with {} as it is now", self.show(program))));
        Some(Grant::new(name, details, &contents(&programs)))
    }
}

/// A hash of the files' names and contents.
fn contents(files: &[PathBuf]) -> [u8; 32] {
    let of_file = |file: &Path| {
        let opened = file.is_file().then(|| std::fs::File::open(file).ok()).flatten()?;
        Some(blake3::Hasher::new().update_reader(opened).ok()?.finalize())
    };
    let mut hasher = blake3::Hasher::new();
    for file in files {
        hasher.update(file.as_os_str().as_encoded_bytes()).update(&[0]);
        hasher.update(of_file(file).unwrap_or(blake3::hash(b"")).as_bytes());
    }
    hasher.finalize().into()
}

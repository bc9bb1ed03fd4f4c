//! Which of the workspace's files does a command line run?

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::bundle::Origin;

/// A command also names data, such as its log or its database, whose changes are no cause for asking again.
const SCRIPT_EXTENSIONS: &[&str] = &[
    "sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "php", "lua", "jq", "awk", "jar",
    "ps1",
];

/// The workspace's scripts and programs that a command line names.
pub fn programs_in(command: &str, origin: &Origin) -> Vec<PathBuf> {
    let is_program = |path: &PathBuf| {
        let is_script =
            path.extension().is_some_and(|found| SCRIPT_EXTENSIONS.iter().any(|known| found == *known));
        let is_runnable =
            |file: std::fs::Metadata| file.is_file() && (is_script || file.permissions().mode() & 0o111 != 0);
        path.starts_with(&origin.workspace) && path.metadata().is_ok_and(is_runnable)
    };
    let unquoted = command.replace(['"', '\''], "");
    let words = unquoted.split(|c: char| c.is_whitespace() || ";|&<>()=`".contains(c));
    // A quoted path may hold spaces.
    let phrases = command.split(['"', '\'']);
    let mut programs: Vec<_> = (words.chain(phrases))
        .map(|word| origin.expand(&word.replace("${workspaceFolder}", ".")))
        .filter_map(|word| origin.workspace.join(word).canonicalize().ok())
        .filter(is_program)
        .collect();
    programs.sort();
    programs.dedup();
    programs
}

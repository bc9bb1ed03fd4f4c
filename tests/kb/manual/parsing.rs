//! Gives the commands that cannot be run here to kb's own argument parser.

use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use clap::Parser;
use clap::error::ErrorKind;
use kb::cli::Arguments;

use super::page::in_repository;
use crate::harness::{Run, files_under};

/// The manual may name these, and the repository's scripts. Any other program is "not found".
const OTHER_PROGRAMS: [&str; 9] = ["cargo", "cd", "curl", "npx", "pbpaste", "pipx", "python3", "tar", "uv"];
const SCRIPT_FOLDERS: [&str; 3] = [".ci", "bench", "build"];
/// `kb` reports its arguments, between ASCII's unit and record separators. `claude mcp add kb --` names a command.
const STAND_INS: &str = r#"
set -euo pipefail
exec 3>&1 >/dev/null
PATH=/nonexistent TOKEN=
kb() { printf '%s\037' "$@" >&3; printf '\036' >&3; }
claude() { shift 4; "$@"; }
"#;

/// A shell divides the script into words, but no program runs.
pub fn parse_script(script: &str) -> Result<()> {
    let files = SCRIPT_FOLDERS.iter().flat_map(|folder| files_under(&in_repository(folder)));
    let scripts = files.filter(|file| std::fs::read(file).is_ok_and(|bytes| bytes.starts_with(b"#!")));
    let paths = scripts.map(|file| file.strip_prefix(in_repository("")).unwrap().display().to_string());
    let idle = Vec::from_iter(paths.chain(OTHER_PROGRAMS.map(str::to_owned)).map(|name| name + "() { :; }"));

    let (folder, mut shell) = (tempfile::tempdir()?, Command::new("bash"));
    shell.arg("-c").arg(format!("{STAND_INS}{}\n{script}", idle.join("\n"))).current_dir(folder.path());
    let run = Run::of(shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?);
    ensure!(run.status == 0 && run.stderr.is_empty(), "{}", run.stderr);
    run.stdout.split_terminator('\u{1e}').try_for_each(|call| Ok(parse(call.split_terminator('\u{1f}'))?))
}

/// A sentence may name a command without its arguments, or with placeholders for them.
pub fn parse_mention(arguments: &str) -> Result<()> {
    let is_unknown = |error: &clap::Error| {
        matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand)
    };
    match parse(arguments.split_whitespace().filter(|word| *word != "COMMAND")) {
        Err(error) if is_unknown(&error) => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn parse<'a>(arguments: impl Iterator<Item = &'a str>) -> Result<(), clap::Error> {
    Arguments::try_parse_from(["kb"].into_iter().chain(arguments)).map(drop)
}

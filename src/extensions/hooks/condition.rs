//! A hook's `if`: one of Claude Code's permission rules, such as `Bash(git push *)` or `Edit(*.ts)`.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;

use crate::agent::{Call, covers, locate};
use crate::extensions::tool_names::{Dialect, names_of};
use crate::glob::Globs;
use crate::workspace::Workspace;

pub struct Condition {
    tool: String,
    argument: Argument,
}

enum Argument {
    Any,
    Command(Regex),
    Path(Globs),
}

impl Condition {
    pub fn parse(rule: &str) -> Result<Self> {
        let (tool, pattern) = match rule.trim().split_once('(') {
            Some((tool, rest)) => {
                (tool, rest.strip_suffix(')').with_context(|| format!("`{rule}` lacks its `)`"))?)
            }
            None => (rule.trim(), "*"),
        };
        let argument = match (tool, pattern) {
            (_, "" | "*") => Argument::Any,
            ("Bash", pattern) => {
                // `git *` and `git:*` take the bare command too.
                let stem = pattern.strip_suffix(" *").or(pattern.strip_suffix(":*"));
                let words = regex::escape(stem.unwrap_or(pattern)).replace(r"\*", ".*").replace(' ', r"\s+");
                Argument::Command(Regex::new(&format!(r"(?s)^{words}{}$", stem.map_or("", |_| r"(\s.*)?")))?)
            }
            ("Read" | "Edit" | "Write", pattern) => {
                let in_home = pattern.strip_prefix("~/").zip(std::env::home_dir());
                let in_home = in_home.map(|(rest, home)| format!("{}/{rest}", home.display()));
                Argument::Path(Globs::new([in_home.unwrap_or_else(|| pattern.replacen("//", "/", 1))])?)
            }
            _ => Argument::Any,
        };
        Ok(Self { tool: tool.to_owned(), argument })
    }

    /// In doubt it holds, since the hook may be a guard.
    pub fn holds_for(&self, call: &Call, workspace: &Workspace) -> bool {
        // A rule on editing is about every tool that changes a file.
        let is_tool = (self.tool == "Edit" && call.name == "write")
            || names_of(&call.name, Dialect::Claude)
                .iter()
                .any(|name| covers(self.tool.trim_end_matches("__*"), name));
        is_tool
            && match &self.argument {
                Argument::Any => true,
                Argument::Command(pattern) => {
                    call.arguments["command"].as_str().is_none_or(|line| may_run(line, pattern))
                }
                Argument::Path(globs) => {
                    let place = call.arguments["path"].as_str().and_then(|path| locate(workspace, path).ok());
                    place.is_none_or(|place| {
                        globs.matches(&place.path) || globs.matches(&place.absolute.to_string_lossy())
                    })
                }
            }
    }
}

/// Whether any command in a line of shell fits the pattern, or could once the shell has expanded the line.
fn may_run(line: &str, pattern: &Regex) -> bool {
    static PREAMBLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:(?:\w+=\S*|if|then|elif|else|while|until|do|time|!)\s+)*").unwrap()
    });
    let unquoted = line.replace(['"', '\'', '\\'], "");
    let mut commands = unquoted.split([';', '&', '|', '\n', '(', ')', '{', '}']).chain([&*unquoted]);
    line.contains(['$', '`'])
        || commands.any(|command| pattern.is_match(&PREAMBLE.replace(command.trim(), "")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_held_against_each_command_of_a_line() {
        let Argument::Command(pattern) = Condition::parse("Bash(git push *)").unwrap().argument else {
            panic!()
        };
        for line in
            ["git push", "A=b git  push -f", "make && git push", "if x; then git 'push'; fi", "git $verb"]
        {
            assert!(may_run(line, &pattern), "{line}");
        }
        for line in ["git pull", "git pushy", "echo git push"] {
            assert!(!may_run(line, &pattern), "{line}");
        }
    }
}

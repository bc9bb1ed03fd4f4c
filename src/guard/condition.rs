//! One of Claude Code's permission rules, such as `Bash(git push *)` or `Edit(*.ts)`. A hook's `if` is one too.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;

use super::Call;
use super::tool_names::{Dialect, covers, names_of};
use crate::confined::resolve;
use crate::glob::Globs;
use crate::location::split_address;
use crate::platform::{self, PathExt};
use crate::workspace::Workspace;

pub struct Condition {
    tool: String,
    argument: Argument,
}

enum Argument {
    Any,
    /// With the words before its first `*`.
    Command(Regex, String),
    Path(Globs),
    /// The argument that names a sub-agent or a skill, and that name.
    Named(&'static str, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    None,
    /// It depends on what the shell expands the line to.
    Possible,
    Sure,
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
                let regex = Regex::new(&format!(r"(?s)^{words}{}$", stem.map_or("", |_| r"(\s.*)?")))?;
                Argument::Command(regex, stem.unwrap_or(pattern).split('*').take(1).collect())
            }
            ("Read" | "Edit" | "Write", pattern) => {
                let in_home = pattern.strip_prefix("~/").zip(std::env::home_dir());
                let in_home = in_home.map(|(rest, home)| format!("{}/{rest}", home.display()));
                Argument::Path(Globs::new([in_home.unwrap_or_else(|| pattern.replacen("//", "/", 1))])?)
            }
            ("Task" | "Agent", name) if !name.contains([':', '*']) => {
                Argument::Named("agent", name.to_owned())
            }
            ("Skill", name) if !name.contains([':', '*']) => Argument::Named("name", name.to_owned()),
            _ => Argument::Any,
        };
        Ok(Self { tool: tool.to_owned(), argument })
    }

    /// For a hook, which may be a guard, and so is run in any doubt.
    pub fn may_hold_for(&self, call: &Call, workspace: &Workspace) -> bool {
        let expands = call.arguments["command"].as_str().is_some_and(|line| line.contains('$'));
        self.fit(call, workspace) != Fit::None || (expands && self.is_about(&call.name))
    }

    pub fn fit(&self, call: &Call, workspace: &Workspace) -> Fit {
        let text = |name: &str| call.arguments[name].as_str();
        let fits = match &self.argument {
            _ if !self.is_about(&call.name) => false,
            Argument::Any => true,
            Argument::Command(pattern, start) => {
                return text("command").map_or(Fit::Sure, |line| fit_of_line(line, pattern, start));
            }
            Argument::Path(globs) => text("path").is_none_or(|path| is_among(path, globs, workspace)),
            Argument::Named(argument, name) => {
                text(argument).is_none_or(|given| given.eq_ignore_ascii_case(name))
            }
        };
        if fits { Fit::Sure } else { Fit::None }
    }

    /// Whether this is a rule on reading some files, and an edit or a command names one of them.
    pub fn names_a_file_of(&self, call: &Call, workspace: &Workspace) -> bool {
        let (Argument::Path(globs), "Read") = (&self.argument, &*self.tool) else { return false };
        let named = match &*call.name {
            "edit" => Vec::from_iter(call.arguments["path"].as_str()),
            "bash" => {
                let line = call.arguments["command"].as_str().unwrap_or_default();
                let words = line.split(|c: char| c.is_whitespace() || "\"';|&<>()=`".contains(c));
                // A quoted path may hold spaces.
                words.chain(line.split(['"', '\''])).collect()
            }
            _ => Vec::new(),
        };
        named.into_iter().any(|path| !path.is_empty() && is_among(path, globs, workspace))
    }

    fn is_about(&self, tool: &str) -> bool {
        // A rule on editing is about every tool that changes a file.
        self.tool == "*"
            || (self.tool == "Edit" && tool == "write")
            || (self.tool == "mcp__*" && tool.starts_with("mcp__"))
            || names_of(tool, Dialect::Claude)
                .iter()
                .any(|name| covers(self.tool.trim_end_matches("__*"), name))
    }
}

/// A file counts under the name that it was given and under its own, and a collection's by its path within that.
fn is_among(path: &str, globs: &Globs, workspace: &Workspace) -> bool {
    if let (Some(_), inner) = split_address(path) {
        return globs.matches(inner);
    }
    let named = workspace.absolute(path);
    let mut files = resolve(&named).into_iter().chain([named]);
    files.any(|file| {
        let spellings = [workspace.display(&file), file.with_slashes().into_owned()];
        spellings.into_iter().chain(platform::posix_spelling(&file)).any(|path| globs.matches(&path))
    })
}

/// The best fit of any command in a line of shell.
fn fit_of_line(line: &str, pattern: &Regex, start: &str) -> Fit {
    static PREAMBLE: LazyLock<Regex> = LazyLock::new(|| {
        let keywords = "if|then|elif|else|while|until|do|!";
        let wrappers =
            r"(?:time|command|exec|eval|env|nice|nohup|sudo|timeout|xargs|(?:ba|z)?sh)(?:\s+[-\d]\S*)*";
        Regex::new(&format!(r"^(?:(?:\w+=\S*|{keywords}|{wrappers})\s+)*(?:/\S*/)?")).unwrap()
    });
    let unquoted = line.replace(['"', '\'', '\\'], "");
    let commands = unquoted.split([';', '&', '|', '\n', '(', ')', '{', '}', '`']).chain([&*unquoted]);
    let fit = |command: &str| {
        let bare = PREAMBLE.replace(command.trim(), "");
        let before_expansion = bare.split_once('$').map(|(before, _)| before);
        if pattern.is_match(&bare) || pattern.is_match(command.trim()) {
            Fit::Sure
        } else if line.contains('`')
            || before_expansion.is_some_and(|before| start.starts_with(before) || before.starts_with(start))
        {
            Fit::Possible
        } else {
            Fit::None
        }
    };
    commands.map(fit).max().unwrap_or(Fit::None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_held_against_each_command_of_a_line() {
        let Argument::Command(pattern, start) = Condition::parse("Bash(git push *)").unwrap().argument else {
            panic!()
        };
        for (fit, lines) in [
            (
                Fit::Sure,
                &["git push", "A=b git  push -f", "make && git push", "if x; then git 'push'; fi"][..],
            ),
            (Fit::Sure, &["timeout 5 /usr/bin/git push", "sh -c 'git push'"]),
            (Fit::Possible, &["git $verb", "eval \"$line\""]),
            (Fit::None, &["git pull", "git pushy", "echo git push", "echo $HOME"]),
        ] {
            lines.iter().for_each(|line| assert_eq!(fit_of_line(line, &pattern, &start), fit, "{line}"));
        }
    }
}

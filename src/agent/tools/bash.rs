//! The `bash` tool, and the digest of a command's output that the model gets.

use std::collections::VecDeque;
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Effect, Output, Scope, Tool, parse, spec};
use crate::llm::ToolSpec;
use crate::platform;
use crate::process::{Drain, ProcessGroup, shell};
use crate::text::estimate_tokens;
use crate::tools::clip::shorten;

const DEFAULT_SECONDS: f64 = 120.0;
const MOST_SECONDS: f64 = 3_600.0;
const FIRST_LINES: usize = 50;
const LAST_LINES: usize = 20;
const ERROR_LINES: usize = 30;
const LINE_CHARACTERS: usize = 400;
const MOST_BYTES_KEPT: usize = 1 << 20;

pub struct Bash;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    command: String,
    /// seconds
    timeout: Option<f64>,
}

impl Tool for Bash {
    fn spec(&self) -> ToolSpec {
        spec::<Arguments>("bash", "Run a shell command in the folder.")
    }

    fn effect(&self) -> Effect {
        Effect::Changes
    }

    fn preview(&self, arguments: &Value, _: &Scope) -> Result<String> {
        Ok(format!("$ {}", parse::<Arguments>(arguments)?.command))
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        let Arguments { command, timeout } = parse(arguments)?;
        let seconds = timeout.unwrap_or(DEFAULT_SECONDS);
        ensure!(seconds > 0.0, "timeout must be more than 0 seconds");
        let seconds = seconds.min(MOST_SECONDS);

        let (reader, writer) = std::io::pipe()?;
        let mut command = shell(&command, scope.agent.llm())?;
        command
            .current_dir(&scope.workspace().root)
            .stdin(Stdio::null())
            .stderr(writer.try_clone()?)
            .stdout(writer);
        let (group, child) = ProcessGroup::spawn(&mut command).context("cannot start the shell")?;
        // It holds kb's ends of the pipe, which would otherwise never close.
        drop(command);
        let digest = Drain::new(reader, Digest::add);
        let status = group.wait(child, Duration::from_secs_f64(seconds), scope.controls.cancel)?;

        let verdict = match status.map(|status| (status.code(), platform::fatal_signal(status))) {
            None => format!("timed out after {seconds} s, and was killed with all that it started"),
            Some((Some(code), _)) => format!("exit status {code}"),
            Some((None, signal)) => format!("killed by signal {}", signal.unwrap_or_default()),
        };
        let digest = digest.finish();
        let printed = Some(&digest.printed).filter(|printed| printed.len() <= MOST_BYTES_KEPT);
        let printed = printed.map(|printed| String::from_utf8_lossy(printed).into_owned());
        let text = format!("{verdict}\n{}", digest.within(scope.budget.saturating_sub(30)));
        Ok(Output {
            printed,
            is_cut_off: status.is_none_or(|status| status.code().is_none()),
            is_error: !status.is_some_and(|status| status.success()),
            ..Output::text(text.trim_end())
        })
    }
}

/// The first lines, the last lines, and the lines between that look like errors, each with its number.
#[derive(Default)]
struct Digest {
    first: Vec<(usize, String)>,
    errors: Vec<(usize, String)>,
    last: VecDeque<(usize, String)>,
    lines: usize,
    unfinished: Vec<u8>,
    printed: Vec<u8>,
}

impl Digest {
    fn add(&mut self, bytes: &[u8]) {
        if self.printed.len() <= MOST_BYTES_KEPT {
            self.printed.extend_from_slice(bytes);
        }
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let room = (8 * LINE_CHARACTERS).saturating_sub(self.unfinished.len());
            self.unfinished.extend_from_slice(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        static ERROR: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)error|fail|fatal|panic|exception|traceback|错误|失败|异常").unwrap()
        });
        let bytes = std::mem::take(&mut self.unfinished);
        let text = String::from_utf8_lossy(&bytes);
        // A progress bar redraws its line after a carriage return, and only the last state matters.
        let text = console::strip_ansi_codes(text.trim_end().rsplit('\r').next().unwrap_or_default());
        self.lines += 1;
        let line = (self.lines, shorten(&text, LINE_CHARACTERS).into_owned());

        if self.first.len() < FIRST_LINES {
            return self.first.push(line);
        }
        self.last.push_back(line);
        if self.last.len() > LAST_LINES
            && let Some(line) = self.last.pop_front()
            && self.errors.len() < ERROR_LINES
            && ERROR.is_match(&line.1)
        {
            self.errors.push(line);
        }
    }

    /// In a small window even the digest is too long. It then loses its middle, since verdicts come last.
    fn within(mut self, budget: usize) -> String {
        if !self.unfinished.is_empty() {
            self.end_line();
        }
        let cost = |(_, line): &(usize, String)| estimate_tokens(line) + 1;
        let mut size: usize = self.first.iter().chain(&self.errors).chain(&self.last).map(cost).sum();
        while size > budget {
            let dropped = match self.first.len() {
                length if length > self.last.len().max(1) => Some(self.first.remove(length / 2)),
                _ if self.errors.len() > self.last.len() => self.errors.pop(),
                _ => self.last.pop_front(),
            };
            let Some(dropped) = dropped else { break };
            size -= cost(&dropped);
        }

        let (mut text, mut previous) = (String::new(), 0);
        let end = (self.lines + 1, String::new());
        for (number, line) in self.first.into_iter().chain(self.errors).chain(self.last).chain([end]) {
            if number > previous + 1 {
                text += &format!("[… {} lines left out]\n", number - previous - 1);
            }
            text += &format!("{line}\n");
            previous = number;
        }
        text
    }
}

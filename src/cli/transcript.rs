//! Draws a turn of the agent as it happens: its words on standard output, its steps on standard error.

use std::io::Write;

use anyhow::Result;
use console::{StyledObject, style};
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

use super::markdown::MarkdownStream;
use super::output::{one_line, print_json};
use super::{notices, terminal};
use crate::Notice;
use crate::agent::{Approval, Consent, Event, shorten};
use crate::answer::Marks;
use crate::llm::CancellationToken;
use crate::text::{counted, printable};

const SUMMARY_CHARACTERS: usize = 100;

#[derive(Clone, Copy)]
pub struct Look {
    pub json: bool,
    pub shows_reasoning: bool,
}

pub struct Transcript<'a> {
    look: Look,
    cancel: &'a CancellationToken,
    /// Also held while a question is asked, so that no sub-agent prints over it.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    markdown: MarkdownStream,
    marks: Marks,
    unfinished_line: Option<Stream>,
    failure: Option<anyhow::Error>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Reply,
    Reasoning,
}

impl<'a> Transcript<'a> {
    pub fn new(look: Look, cancel: &'a CancellationToken) -> Self {
        Self { look, cancel, state: Mutex::default() }
    }

    /// With nobody left to read it, as behind a closed pipe, the turn is stopped.
    pub fn show(&self, event: Event) {
        let mut state = self.state();
        let shown = if self.look.json { print_json(&event) } else { state.draw(&event, "", self.look) };
        if let Err(error) = shown {
            state.failure.get_or_insert(error);
            self.cancel.cancel();
        }
    }

    pub fn approve(&self, approval: &Approval) -> Consent {
        let mut state = self.state();
        state.end_line().ok();
        show_preview(approval.preview);
        let tool = one_line(approval.tool);
        let question = match approval.reason {
            Some(reason) => format!("Allow {tool} ({})? [y]es, [N]o:", one_line(reason)),
            None => format!("Allow {tool}? [y]es, [a]lways, [N]o:"),
        };
        match &*terminal::ask(&question, self.cancel) {
            "y" | "yes" => Consent::Once,
            "a" | "always" => Consent::Always,
            _ => Consent::No,
        }
    }

    pub fn finish(&self) -> Result<()> {
        let mut state = self.state();
        state.failure.take().map_or_else(|| state.end_line(), Err)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

impl State {
    /// `child` is the label of the sub-agent whose event this is, if any. Only its steps are shown.
    fn draw(&mut self, event: &Event, child: &str, look: Look) -> Result<()> {
        let line = match event {
            Event::Child { agent, event } => {
                return self.draw(event, &format!("  {}: ", one_line(agent)), look);
            }
            Event::Text { text, segment, .. } if child.is_empty() => {
                let styled = self.markdown.style(&printable(&self.marks.write(segment)));
                return self.write(Stream::Reply, &styled, text);
            }
            Event::Reasoning { text } if child.is_empty() && look.shows_reasoning => {
                return self.write(Stream::Reasoning, &faint(printable(text)).to_string(), text);
            }
            Event::ToolCall { name, arguments, .. } => {
                let name = style(one_line(name)).for_stderr().cyan();
                format!("{}{} {name} {}", faint(child), faint("›"), faint(summary(&main_argument(arguments))))
            }
            Event::ToolResult { name, is_error: true, text, .. } => {
                let first_line = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
                format!(
                    "  {}",
                    style(one_line(&shorten(&format!("{name}: {first_line}"), 300))).for_stderr().red()
                )
            }
            Event::ToolResult { name, text, .. }
                if matches!(&**name, "write" | "edit" | "bash" | "remember") =>
            {
                let rest = text.lines().count().saturating_sub(1);
                let rest = if rest > 0 { format!(", and {}", counted(rest, "line")) } else { String::new() };
                format!("  {}", faint(summary(text) + &rest))
            }
            Event::Compacted { tokens_before, tokens_after } => {
                faint(format!("{child}compacted the history from {tokens_before} to {tokens_after} tokens"))
                    .to_string()
            }
            Event::Preview { text, .. } => {
                self.end_line()?;
                show_preview(text);
                return Ok(());
            }
            Event::Notice { text } => {
                self.end_line()?;
                notices::show(Notice::Warning(text.into()));
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.end_line()?;
        notices::note(&line);
        Ok(())
    }

    fn write(&mut self, stream: Stream, styled: &str, plain: &str) -> Result<()> {
        if self.unfinished_line != Some(stream) {
            self.end_line()?;
        }
        self.unfinished_line = Some(stream).filter(|_| !plain.ends_with('\n'));
        stream.write(styled)
    }

    fn end_line(&mut self) -> Result<()> {
        match self.unfinished_line.take() {
            Some(Stream::Reply) => Stream::Reply.write(&self.markdown.style(&(self.marks.finish() + "\n"))),
            Some(stream) => stream.write("\n"),
            None => Ok(()),
        }
    }
}

impl Stream {
    fn write(self, text: &str) -> Result<()> {
        let mut stream: Box<dyn Write> =
            if self == Self::Reply { Box::new(std::io::stdout()) } else { Box::new(std::io::stderr()) };
        stream.write_all(text.as_bytes())?;
        Ok(stream.flush()?)
    }
}

fn faint<T>(text: T) -> StyledObject<T> {
    style(text).for_stderr().dim()
}

fn summary(text: &str) -> String {
    one_line(&shorten(text.lines().next().unwrap_or_default(), SUMMARY_CHARACTERS))
}

/// The argument that says most about a call. A command is left to its preview.
fn main_argument(arguments: &Value) -> String {
    let known = ["query", "pattern", "path", "prompt", "name", "note"]
        .iter()
        .find_map(|name| arguments[name].as_str());
    known.unwrap_or_default().to_owned()
}

/// All of it, however long: it is what the user agrees to.
pub fn show_preview(preview: &str) {
    let is_diff = preview.starts_with("--- ");
    for line in printable(preview).lines() {
        let styled = style(line).for_stderr();
        let styled = match line.chars().next().filter(|_| is_diff) {
            Some('+') => styled.green(),
            Some('-') => styled.red(),
            Some('@') => styled.dim(),
            _ => styled,
        };
        notices::note(&format!("  {styled}"));
    }
}

//! Writing results to standard output.

use std::fmt::Display;
use std::io::Write;

use anyhow::Result;
use console::style;
use serde::Serialize;

use crate::Kb;
use crate::text::printable;

/// Prints a line. Unlike `println!`, it returns an error when the pipe is closed.
pub fn print(line: impl Display) -> Result<()> {
    Ok(writeln!(std::io::stdout().lock(), "{line}")?)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(serde_json::to_string(value)?)
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}

/// Text from a file or a user, made safe for one line of a terminal.
pub fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

/// Some lines of a file.
pub struct Place<'a> {
    pub path: &'a str,
    pub lines: (usize, usize),
    pub page: Option<usize>,
    pub cell: Option<usize>,
}

impl Place<'_> {
    /// `path:12-19`, which on a terminal is also a link.
    pub fn render(&self, kb: &Kb) -> String {
        let (start, end) = self.lines;
        let lines = if start == end { start.to_string() } else { format!("{start}-{end}") };
        let mut place = format!("{}:{}", style(one_line(self.path)).magenta().bold(), style(lines).green());
        let url = reqwest::Url::from_file_path(kb.workspace().absolute(self.path));
        if let Some(url) = url.ok().filter(|_| console::colors_enabled()) {
            place = format!("\x1b]8;;{url}\x1b\\{place}\x1b]8;;\x1b\\");
        }
        match (self.page, self.cell) {
            (Some(page), _) => format!("{place} (page {page})"),
            (_, Some(cell)) => format!("{place} (cell {cell})"),
            _ => place,
        }
    }
}

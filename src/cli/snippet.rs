//! The lines of a hit, on a terminal.

use console::style;

use super::output::one_line;
use crate::search::snippet::Line;
use crate::text::printable;

const GUTTER: usize = 8;
const NARROWEST: usize = 40;
const WIDTH_WITHOUT_TERMINAL: usize = 120;

/// The columns that are left for a line beside its number.
pub fn width() -> usize {
    let size = console::Term::stdout().size_checked();
    size.map_or(WIDTH_WITHOUT_TERMINAL, |(_, columns)| columns.into()).max(NARROWEST) - GUTTER
}

/// Behind its number, with its matches marked.
pub fn render(line: &Line, width: usize) -> String {
    numbered(line.number, line.parts(width).iter().map(|part| one_line(part)))
}

/// As [`render`], with nothing cut off and with its tabs.
pub fn render_whole(line: &Line) -> String {
    numbered(line.number, line.parts(usize::MAX).iter().map(|part| printable(part).into_owned()))
}

/// A remark between numbered lines.
pub fn aside(text: &str) -> String {
    format!("{:GUTTER$}{}", "", style(one_line(text)).dim())
}

/// The parts are plain text and matches by turns.
fn numbered(number: usize, parts: impl Iterator<Item = String>) -> String {
    let marked = |(at, part): (usize, String)| match at % 2 {
        0 => part,
        _ => style(part).yellow().bold().to_string(),
    };
    format!("{}  {}", style(format!("{number:>6}")).dim(), String::from_iter(parts.enumerate().map(marked)))
}

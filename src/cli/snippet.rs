//! The lines of a hit, on a terminal.

use console::style;

use super::output::one_line;
use crate::search::snippet::Line;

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
    let marked = |(at, part): (usize, &String)| match at % 2 {
        0 => one_line(part),
        _ => style(one_line(part)).yellow().bold().to_string(),
    };
    let text: String = line.parts(width).iter().enumerate().map(marked).collect();
    format!("{}  {text}", style(format!("{:>6}", line.number)).dim())
}

//! Groups of rows within one table, each under a row that has only its label.

use std::rc::Rc;

use super::line::{Line, Role, bands, filled_in_any};
use crate::chunk::{TITLE_SEPARATOR, title_part};

/// "Assets", "Current", "Cash". A longer run of lone cells is rows that lack their values.
const DEEPEST_SECTIONS: usize = 3;
/// Where other rows are emptier than this, a row with one cell is just another sparse one.
const LEAST_FULLNESS: f32 = 0.75;

/// Gives the labels among a table's rows their role.
pub fn mark(rows: &mut [Line]) {
    let (columns, full) = (filled_in_any(rows), || rows.iter().filter(|row| row.width() > 1));
    // A table may have its labels in a column of their own.
    let width = full().fold(0, |columns, row| columns | row.filled).count_ones();
    let (count, cells) = full().fold((0, 0), |(count, cells), row| (count + 1, cells + row.width() as usize));
    if count == 0 || count == rows.len() || (cells as f32) < LEAST_FULLNESS * width as f32 * count as f32 {
        return;
    }
    let is_label = |row: &Line| row.is_label() && row.filled.trailing_zeros() == columns.trailing_zeros();
    let (mut runs, mut at) = (Vec::new(), 0);
    for run in bands(rows).flat_map(|band| band.chunk_by(|one, next| is_label(one) == is_label(next))) {
        let (label, end) = (&run[0], at + run.len());
        // A date alone, above rows that start with dates, is a day on which nothing happened.
        let heads = |row: &&Line| row.width() > 1 && row.figures & label.figures == 0;
        if let Some(row) =
            rows.get(end).filter(heads).filter(|_| is_label(label) && run.len() <= DEEPEST_SECTIONS)
        {
            runs.push((at..end, (label.gap > 0 && at > 0) || label.words & row.figures != 0));
        }
        at = end;
    }
    // One name with no values beside it is as likely a row, and so are several in a table of two columns.
    let opens_table = runs.first().is_some_and(|(run, _)| run.start == 0);
    let signs = [opens_table, runs.len() > 1, width > 2].into_iter().filter(|&sign| sign).count();
    for (run, _) in runs.into_iter().filter(|(_, stands_out)| *stands_out || signs > 1) {
        rows[run].iter_mut().for_each(|row| row.role = Role::Section);
    }
}

/// Each line with the section that it is in, or that it opens. `label` reads the line at a position.
pub fn of_lines(
    lines: &[Line],
    label: impl Fn(usize) -> String,
) -> impl Iterator<Item = (&Line, Option<Rc<str>>)> {
    let (mut trail, mut section) = (Vec::new(), None);
    lines.iter().enumerate().map(move |(at, line)| {
        let follows_label = at > 0 && lines[at - 1].role == Role::Section;
        match line.role {
            Role::Section if !follows_label => {
                let run = lines[at..].iter().take_while(|line| line.role == Role::Section).count();
                trail.truncate(trail.len().saturating_sub(run));
                trail.extend((at..at + run).map(|at| title_part(&label(at))));
                section = Some(Rc::from(trail.join(TITLE_SEPARATOR)));
            }
            // What stands apart below a section, such as a grand total, is not part of it.
            Role::Row if line.gap > 0 && !follows_label => section = None,
            _ => {}
        }
        (line, section.clone().filter(|_| line.role != Role::Note))
    })
}

//! Merged cells. A row is quoted alone under one header, so each must say all that holds for it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::{Cell, Cells, Merge};
use crate::source::Skip;
use crate::source::document::too_much_text;

/// Repeats each merged cell in the rows and columns that it covers, unless they are otherwise empty.
pub fn fill(merges: &[Merge], cells: &mut Cells, room: &mut usize) -> Result<(), Skip> {
    let last_row = cells.last_key_value().map_or(0, |(&(row, _), _)| row);
    let columns: BTreeSet<_> = cells.keys().map(|&(_, column)| column).collect();
    let mut spans_by_row = BTreeMap::<_, Vec<_>>::new();
    for merge in merges {
        let (top, left) = (*merge.rows.start(), *merge.columns.start());
        let Some(cell) = cells.get(&(top, left)).cloned() else { continue };
        // A number at the start of its row names the row, and a year names a group. Any other is an amount.
        let is_year = cell.text.parse().is_ok_and(|year: u16| (1900..2100).contains(&year));
        let is_key = is_year || in_row(cells, top).next().is_some_and(|(first, _)| first == left);
        let repeat = Cell { is_repeat: !is_key, ..cell };
        let span = left..=if is_title(cells, merge) { left } else { left.max(*merge.columns.end()) };
        for row in top..=last_row.min(*merge.rows.end()) {
            let is_used = in_row(cells, row).next().is_some();
            for &column in columns.range(span.clone()).filter(|&&column| (row, column) != (top, left)) {
                *room = room.checked_sub(repeat.text.len()).ok_or_else(too_much_text)?;
                if is_used {
                    cells.insert((row, column), repeat.clone());
                }
            }
        }
        if columns.range(span.clone()).nth(1).is_some() {
            spans_by_row.entry(top).or_default().push(span);
        }
    }
    for (row, spans) in spans_by_row {
        if groups_columns(cells, row, &spans) {
            join_with_next(cells, row);
        }
    }
    Ok(())
}

/// Whether it stands above a whole table, which may have another beside it.
fn is_title(cells: &Cells, merge: &Merge) -> bool {
    let (top, left, right) = (*merge.rows.start(), *merge.columns.start(), *merge.columns.end());
    let below = top.saturating_add(1);
    let is_free = |column: Option<u32>| {
        column.is_none_or(|column| [top, below].iter().all(|&row| !cells.contains_key(&(row, column))))
    };
    match has_several_cells(cells, top) {
        true => is_free(left.checked_sub(1)) && is_free(right.checked_add(1)),
        false => {
            in_row(cells, below).next().is_none_or(|(column, _)| column >= left)
                || is_free(left.checked_sub(1))
        }
    }
}

fn in_row(cells: &Cells, row: u32) -> impl Iterator<Item = (u32, &String)> {
    cells.range((row, 0)..=(row, u32::MAX)).map(|(&(_, column), cell)| (column, &cell.text))
}

fn has_several_cells(cells: &Cells, row: u32) -> bool {
    in_row(cells, row).nth(1).is_some()
}

/// Whether the row opens a table, and the next one only names the columns under these spans.
fn groups_columns(cells: &Cells, row: u32, spans: &[RangeInclusive<u32>]) -> bool {
    let below = |column| cells.get(&(row + 1, column)).map(|cell| &cell.text);
    let is_merged_down = |(column, name)| below(column) == Some(name);
    let fits = |(column, name)| match spans.iter().any(|span| span.contains(&column)) {
        true => below(column).is_some(),
        false => below(column).is_none() || is_merged_down((column, name)),
    };
    let has_only_words = || in_row(cells, row + 1).all(|(_, name)| name.contains(char::is_alphabetic));
    row.checked_sub(1).is_none_or(|above| !has_several_cells(cells, above))
        && in_row(cells, row).all(fits)
        && (in_row(cells, row).any(is_merged_down) || has_only_words())
}

/// "Cost" over "Plan" and "Actual" names the columns "Cost Plan" and "Cost Actual".
fn join_with_next(cells: &mut Cells, row: u32) {
    let upper: Vec<_> = cells.extract_if((row, 0)..=(row, u32::MAX), |_, _| true).collect();
    for ((_, column), Cell { text: group, .. }) in upper {
        let cell = cells.entry((row + 1, column)).or_default();
        let is_repeated = cell.text == group || group.ends_with(&format!(" {}", cell.text));
        *cell = Cell::of_text(&if is_repeated { group } else { format!("{group} {}", cell.text) });
    }
}

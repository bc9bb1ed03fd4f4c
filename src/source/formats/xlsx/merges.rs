//! Merged cells. A row is quoted alone under one header, so each must say all that holds for it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use office_oxide::xlsx::{CellRef, Worksheet};

use super::Grid;
use crate::source::Skip;
use crate::source::document::too_much_text;

/// Repeats each merged cell in the rows and columns that it covers, unless they are otherwise empty.
pub fn fill(sheet: &Worksheet, grid: &mut Grid, room: &mut usize) -> Result<(), Skip> {
    let last_row = grid.last_key_value().map_or(0, |(&(row, _), _)| row);
    let columns: BTreeSet<_> = grid.keys().map(|&(_, column)| column).collect();
    let mut spans_by_row = BTreeMap::<_, Vec<_>>::new();
    let corners = sheet.merged_cells.iter().filter_map(|range| range.split_once(':'));
    for (first, last) in corners.filter_map(|(first, last)| CellRef::parse(first).zip(CellRef::parse(last))) {
        let Some(text) = grid.get(&(first.row, first.col)).cloned() else { continue };
        let is_title = !has_several_cells(grid, first.row)
            && cells(grid, first.row + 1).next().is_none_or(|(column, _)| column >= first.col);
        let span = first.col..=if is_title { first.col } else { last.col.max(first.col) };
        for row in first.row..=last.row.min(last_row) {
            let is_used = cells(grid, row).next().is_some();
            for &column in columns.range(span.clone()) {
                *room = room.checked_sub(text.len()).ok_or_else(too_much_text)?;
                if is_used {
                    grid.insert((row, column), text.clone());
                }
            }
        }
        if columns.range(span.clone()).nth(1).is_some() {
            spans_by_row.entry(first.row).or_default().push(span);
        }
    }
    for (row, spans) in spans_by_row {
        if groups_columns(grid, row, &spans) {
            join_with_next(grid, row);
        }
    }
    Ok(())
}

fn cells(grid: &Grid, row: u32) -> impl Iterator<Item = (u32, &String)> {
    grid.range((row, 0)..=(row, u32::MAX)).map(|(&(_, column), text)| (column, text))
}

fn has_several_cells(grid: &Grid, row: u32) -> bool {
    cells(grid, row).nth(1).is_some()
}

/// Whether the row opens a table, and the next one only names the columns under these spans.
fn groups_columns(grid: &Grid, row: u32, spans: &[RangeInclusive<u32>]) -> bool {
    let below = |column| grid.get(&(row + 1, column));
    let is_merged_down = |(column, name)| below(column) == Some(name);
    let fits = |(column, name)| match spans.iter().any(|span| span.contains(&column)) {
        true => below(column).is_some(),
        false => below(column).is_none() || is_merged_down((column, name)),
    };
    let has_only_words = || cells(grid, row + 1).all(|(_, name)| name.contains(char::is_alphabetic));
    row.checked_sub(1).is_none_or(|above| !has_several_cells(grid, above))
        && cells(grid, row).all(fits)
        && (cells(grid, row).any(is_merged_down) || has_only_words())
}

/// "Cost" over "Plan" and "Actual" names the columns "Cost Plan" and "Cost Actual".
fn join_with_next(grid: &mut Grid, row: u32) {
    let upper: Vec<_> = grid.extract_if((row, 0)..=(row, u32::MAX), |_, _| true).collect();
    for ((_, column), group) in upper {
        let name = grid.entry((row + 1, column)).or_insert_with(|| group.clone());
        let is_repeated = *name == group || group.ends_with(&format!(" {name}"));
        *name = if is_repeated { group } else { format!("{group} {name}") };
    }
}

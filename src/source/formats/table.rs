//! Tables as Markdown, with every value under the header that it had.

use std::collections::BTreeSet;
use std::mem::take;

use crate::text::single_spaced;

/// A label is repeated in every row and column that it is merged over. Longer text stands once.
const LONGEST_REPEATED: usize = 400;
/// How many places a table may have for each cell that it spells out, so that spans cannot inflate it.
const MOST_PLACES_PER_CELL: usize = 64;
/// A cell with more bytes than this holds a page's text, and not a value.
const LONGEST_VALUE: usize = 2000;
/// HTML's converter escapes the dollar.
const CURRENCY_SIGNS: [&str; 5] = ["$", r"\$", "€", "£", "¥"];
const CLOSING_SIGNS: [&str; 3] = [")", "%", ")%"];
/// A number among these names a column more often than it is a value.
const YEARS: std::ops::Range<u16> = 1900..2100;

/// A cell as HTML, Word and PDF have it. The places that it is merged over have no cell of their own.
#[derive(Clone)]
pub struct Cell {
    pub markdown: String,
    pub columns: usize,
    pub rows: usize,
    pub is_header: bool,
}

impl Cell {
    /// A value in one place.
    pub fn plain(markdown: String) -> Self {
        Self { markdown, columns: 1, rows: 1, is_header: false }
    }
}

/// Rows of Markdown cells as a table, one line each. `header` is empty where the columns have no names.
pub fn markdown(header: &[String], rows: &[Vec<String>]) -> String {
    let width = rows.iter().map(Vec::len).fold(header.len(), usize::max);
    let mut header = header.to_vec();
    header.resize(width, String::new());
    let mut table = line(&header) + &"| --- ".repeat(width) + "|\n";
    table.extend(rows.iter().map(|row| line(row)));
    table
}

/// A table of data as one in Markdown, and a table that only lays out a page as its cells' own blocks.
pub fn from_cells(rows: &[Vec<Cell>]) -> String {
    let (captions, rows) = split_captions(rows);
    let blocks = |rows: &[Vec<Cell>]| -> String {
        rows.iter().flatten().map(|cell| format!("{}\n\n", cell.markdown)).collect()
    };
    let Some((mut header, mut body)) = header_and_body(rows) else { return blocks(captions) + &blocks(rows) };
    remove_spacers(&mut header, &mut body);
    blocks(captions) + &markdown(&header, &body)
}

/// The names that [`from_cells`] gives the columns, if any.
pub fn header(rows: &[Vec<Cell>]) -> Vec<String> {
    header_and_body(split_captions(rows).1).unwrap_or_default().0
}

/// A lone cell above the others is a caption.
fn split_captions(rows: &[Vec<Cell>]) -> (&[Vec<Cell>], &[Vec<Cell>]) {
    let is_caption = |row: &&Vec<Cell>| row.len() <= 1 && row.iter().all(|cell| cell.rows <= 1);
    rows.split_at(rows.iter().take_while(is_caption).count())
}

fn header_and_body(rows: &[Vec<Cell>]) -> Option<(Vec<String>, Vec<Vec<String>>)> {
    let is_header = |row: &&Vec<Cell>| row.iter().all(|cell| cell.is_header || cell.markdown.is_empty());
    let marked = rows.iter().take_while(is_header).count();
    // Mail makes its margins of empty cells and rows.
    let marked = if rows[..marked].iter().flatten().any(|cell| cell.is_header) { marked } else { 0 };
    let is_one_column = rows.iter().all(|row| count_filled(row) <= 1);
    if rows.is_empty() || (marked == 0 && (is_one_column || lays_out_blocks(rows))) {
        return None;
    }
    let mut grid = unmerged(rows);
    grid.iter_mut()
        .flatten()
        .filter(|cell| holds_table(cell))
        .for_each(|cell| *cell = with_tables_inline(cell));
    let mut header_rows = match marked {
        0 => usize::from(opens_with_names(&grid)),
        all if all == rows.len() => 1,
        marked => marked,
    };
    if header_rows > 0 && names_grouped_columns(&grid, header_rows) {
        header_rows += 1;
    }
    let mut body = grid.split_off(header_rows);
    body.retain(|row| row.iter().any(|cell| !cell.is_empty()));
    Some((column_names(grid), body))
}

/// Under a header that names groups of columns, a row of words with no label of its own names each column.
fn names_grouped_columns(grid: &[Vec<String>], row: usize) -> bool {
    let [groups, names, ..] = &grid[row - 1..] else { return false };
    let parts_group = |(groups, names): (&[String], &[String])| {
        !groups[0].is_empty()
            && groups[0] == groups[1]
            && names[0] != names[1]
            && !names.contains(&String::new())
    };
    groups.windows(2).zip(names.windows(2)).any(parts_group)
        && names.first().is_some_and(|label| label.is_empty() || groups.first() == Some(label))
        && names.iter().all(|name| name.is_empty() || name.contains(char::is_alphabetic))
}

/// Financial statements line their figures up with columns that are empty, or hold only a "$" or a ")". This gives
/// such signs back to their figures, and takes out the columns that then say nothing.
fn remove_spacers(header: &mut Vec<String>, body: &mut [Vec<String>]) {
    for row in body.iter_mut() {
        for at in 1..row.len() {
            let is_figure = |cell: &str| {
                cell.contains(|c: char| c.is_ascii_digit()) && !cell.contains(char::is_alphabetic)
            };
            let has_one_name = header.get(at - 1) == header.get(at);
            if has_one_name && CURRENCY_SIGNS.contains(&&*row[at - 1]) && is_figure(&row[at]) {
                row[at] = take(&mut row[at - 1]) + &row[at];
            } else if CLOSING_SIGNS.contains(&&*row[at])
                && is_figure(&row[at - 1])
                && (has_one_name || header.get(at).is_none_or(String::is_empty))
            {
                let sign = take(&mut row[at]);
                row[at - 1] += &sign;
            }
        }
    }
    let width = body.iter().map(Vec::len).fold(header.len(), usize::max);
    let is_spacer = |at: usize| {
        let is_idle = |row: &Vec<String>| {
            row.get(at).is_none_or(|cell| cell.is_empty() || row.get(at + 1) == Some(cell))
        };
        // A cell that is merged over two columns fills both, so some row must show the column to be empty.
        let is_ever_empty = || body.iter().any(|row| row.get(at).is_none_or(String::is_empty));
        is_idle(header) && body.iter().all(is_idle) && is_ever_empty()
    };
    let spacers: Vec<_> = (0..width).map(is_spacer).collect();
    for row in body.iter_mut().chain([header]).filter(|_| spacers.contains(&false)) {
        let mut spacers = spacers.iter();
        row.retain(|_| spacers.next() == Some(&false));
    }
}

fn count_filled(row: &[Cell]) -> usize {
    row.iter().filter(|cell| !cell.markdown.trim().is_empty()).count()
}

/// A table in a cell is a value if it stands beside other values, in a table that has a row of nothing but values.
fn lays_out_blocks(rows: &[Vec<Cell>]) -> bool {
    let holds_blocks = |cell: &Cell| {
        let opens_block = |line: &str| ["# ", "## ", "### ", "```"].iter().any(|mark| line.starts_with(mark));
        cell.markdown.len() > LONGEST_VALUE || cell.markdown.lines().any(opens_block)
    };
    let (nesting, plain): (Vec<_>, Vec<_>) =
        rows.iter().partition(|row| row.iter().any(|cell| holds_table(&cell.markdown)));
    rows.iter().flatten().any(holds_blocks)
        || nesting.iter().any(|row| count_filled(row) <= 1)
        || plain.iter().all(|row| count_filled(row) <= 1)
}

fn holds_table(markdown: &str) -> bool {
    markdown.contains("|\n| --- |")
}

/// Markdown cannot nest tables. In a cell, a table becomes its rows in brackets, with each value after its column's
/// name: `(Users: 5; Disk: 20 GB) (Users: 10; Disk: 50 GB)`.
fn with_tables_inline(markdown: &str) -> String {
    let inline = |lines: &[&str]| match lines {
        [header, rule, rows @ ..] if rule.starts_with("| --- |") => {
            let row = |names: &str, row: &str| {
                let names = cells_of(names).chain(std::iter::repeat(""));
                let values = names.zip(cells_of(row)).filter(|(_, value)| !value.is_empty());
                let named = values.map(|(name, value)| match name {
                    "" => value.to_owned(),
                    _ => format!("{}: {value}", name.trim_end_matches(':')),
                });
                format!("({})", Vec::from_iter(named).join("; "))
            };
            match rows {
                [] => row("", header),
                _ => Vec::from_iter(rows.iter().map(|values| row(header, values))).join(" "),
            }
        }
        _ => lines.join("\n"),
    };
    let lines: Vec<_> = markdown.lines().map(str::trim_start).collect();
    Vec::from_iter(lines.chunk_by(|a, b| a.starts_with("| ") == b.starts_with("| ")).map(inline)).join("\n")
}

/// The inverse of [`line`], in which a space stands before each border and a backslash before any other bar.
fn cells_of(line: &str) -> impl Iterator<Item = &str> {
    line.strip_prefix('|').unwrap_or(line).split(" |").map(str::trim)
}

/// The text at each place of the grid.
fn unmerged(rows: &[Vec<Cell>]) -> Vec<Vec<String>> {
    let mut spare_places = MOST_PLACES_PER_CELL * rows.iter().map(Vec::len).sum::<usize>();
    let mut grid: Vec<Vec<Option<&str>>> = vec![Vec::new(); rows.len()];
    for (top, row) in rows.iter().enumerate() {
        let mut left = 0;
        for cell in row {
            left += grid[top].iter().skip(left).take_while(|place| place.is_some()).count();
            let (mut width, mut height) = (cell.columns.max(1), cell.rows.clamp(1, rows.len() - top));
            let places = width.saturating_add(left).saturating_mul(height) - left;
            match spare_places.checked_sub(places) {
                Some(rest) => spare_places = rest,
                None => (width, height) = (1, 1),
            }
            // A cell that is its whole row is a subheading or a remark, and no column's value.
            let is_remark = row.len() == 1 && height == 1 && grid[top].is_empty();
            let repeated =
                if is_remark || cell.markdown.len() > LONGEST_REPEATED { "" } else { &cell.markdown };
            for covered in &mut grid[top..top + height] {
                covered.resize(covered.len().max(left + width), None);
                covered[left..left + width].fill(Some(repeated));
            }
            grid[top][left] = Some(&cell.markdown);
            left += width;
        }
    }
    grid.iter().map(|row| row.iter().map(|place| place.unwrap_or_default().to_owned()).collect()).collect()
}

/// Whether a first row that is not marked as a header reads as one. Two columns are as often labels and values.
fn opens_with_names(grid: &[Vec<String>]) -> bool {
    // What is raised is a footnote's mark or a unit's power.
    let has_digit = |cell: &String| cell.chars().take_while(|&c| c != '^').any(|c| c.is_ascii_digit());
    let [first, rest @ ..] = grid else { return false };
    let has_numbers_below = || rest.iter().all(|row| row.iter().any(has_digit));
    // One year may be a row's value, and so may several if another row has as many.
    let years = |row: &[String]| BTreeSet::from_iter(row.iter().filter(|cell| is_year(cell))).len();
    let are_years = || {
        first.iter().all(|cell| is_year(cell) || !has_digit(cell))
            && years(first) > 1
            && rest.iter().all(|row| years(row) < 2)
    };
    !rest.is_empty()
        && (!first.iter().any(has_digit) || are_years())
        && (first.len() > 2 || has_numbers_below())
}

pub fn is_year(text: &str) -> bool {
    text.trim_matches('*').parse().is_ok_and(|year| YEARS.contains(&year))
}

/// "2024" merged over "Q1" and "Q2" names the columns "2024 Q1" and "2024 Q2".
fn column_names(header_rows: Vec<Vec<String>>) -> Vec<String> {
    let mut columns = vec![Vec::new(); header_rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in header_rows {
        for (names, name) in columns.iter_mut().zip(row) {
            if names.last() != Some(&name) {
                names.push(name);
            }
        }
    }
    columns.iter().map(|names| names.join(" ")).collect()
}

fn line(cells: &[String]) -> String {
    let cells = cells.iter().map(|cell| single_spaced(cell).replace("\\|", "|").replace('|', "\\|"));
    cells.map(|cell| format!("| {cell} ")).collect::<String>() + "|\n"
}

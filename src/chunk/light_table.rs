//! The tables of reStructuredText, AsciiDoc and Org. One whose values cannot be told their columns is no
//! table here, and is quoted as it is written.

use std::sync::LazyLock;

use regex::Regex;

/// All that it holds are slices of the document.
pub struct Table<'a> {
    pub rows: Vec<Row<'a>>,
    /// Whether the first row names the columns.
    pub has_header: bool,
    /// In lines.
    pub length: usize,
}

pub struct Row<'a> {
    /// It runs from the start of `first` to the end of `last`.
    pub first: &'a str,
    pub last: &'a str,
    /// The markup before each cell. The first cell may have none.
    pub borders: Vec<&'a str>,
    /// The border after the last cell.
    pub closing: Option<&'a str>,
}

impl<'a> Row<'a> {
    fn new(first: &'a str, borders: Vec<&'a str>) -> Self {
        Self { first, last: first, borders, closing: None }
    }

    /// `| a | b |`
    fn between_bars(line: &'a str) -> Self {
        let mut row = Self::new(line, line.matches('|').collect());
        row.closing = row.borders.pop_if(|_| line.len() > 1 && line.ends_with('|'));
        row
    }
}

pub fn org<'a>(lines: &[&'a str]) -> Option<Table<'a>> {
    let own: Vec<_> =
        lines.iter().map(|line| line.trim_start()).take_while(|line| line.starts_with('|')).collect();
    let is_rule = |line: &&str| line.starts_with("|-");
    let from_first_row = &own[own.iter().position(|line| !is_rule(line)).unwrap_or(own.len())..];
    (!own.is_empty()).then(|| Table {
        rows: from_first_row.iter().copied().filter(|line| !is_rule(line)).map(Row::between_bars).collect(),
        has_header: from_first_row.get(1).is_some_and(is_rule),
        length: own.len(),
    })
}

/// `attributes` is the line above, such as `[cols="1,2",options="header"]`.
pub fn ascii_doc<'a>(attributes: &str, lines: &[&'a str]) -> Option<Table<'a>> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        // The second is a border, with what may stand before it: a span or a repeat, an alignment, a style.
        [r#"cols *= *(?:"([^"]*)"|([^,\]]*))"#, r"(?:(?:^|\s)([0-9.]+[+*])?[<^>.]*[adehlms]?)?\\?\|"]
            .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    let [columns, border] = &*PATTERNS;
    let fence = lines.first().filter(|line| line.starts_with("|==="))?;
    let body = &lines[1..lines[1..].iter().position(|line| line.starts_with("|==="))? + 1];
    let stated = columns.captures(attributes).and_then(|found| found.get(1).or(found.get(2)));
    let first = body.iter().position(|line| !line.is_empty())?;
    let width = match stated {
        Some(list) => column_count(list.as_str()),
        None => body[first].matches('|').count() - body[first].matches(r"\|").count(),
    };
    let mut rows: Vec<Row> = Vec::new();
    for line in body.iter().copied().filter(|line| !line.is_empty()) {
        let mut at = 0;
        for found in border.captures_iter(line).filter(|found| !found[0].ends_with(r"\|")) {
            if found.get(1).is_some() {
                return None;
            }
            let end = found.get_match().end();
            // After a space, a style is as likely the cell's last word, as in `|5 m|`.
            let start = if found.get_match().start() == 0 { 0 } else { end - 1 };
            extend(&mut rows, &line[at..start])?;
            match rows.last_mut().filter(|row| row.borders.len() < width) {
                Some(row) => {
                    row.last = &line[start..end];
                    row.borders.push(row.last);
                }
                None => rows.push(Row::new(&line[start..end], vec![&line[start..end]])),
            }
            at = end;
        }
        extend(&mut rows, &line[at..])?;
    }
    let is_set_apart = first == 0 && body.get(1) == Some(&"") && body[0].matches('|').count() >= width;
    let has_header = !attributes.contains("noheader") && (attributes.contains("header") || is_set_apart);
    let is_whole = rows.last()?.borders.len() == width && lines[body.len() + 1] == *fence;
    is_whole.then_some(Table { rows, has_header, length: body.len() + 2 })
}

/// Adds text to the last cell, of which there must be one.
fn extend<'a>(rows: &mut [Row<'a>], text: &'a str) -> Option<()> {
    if !text.trim().is_empty() {
        rows.last_mut()?.last = text.trim_end();
    }
    Some(())
}

/// `3`, `1,2,1` and `2*,1` are each three columns.
fn column_count(list: &str) -> usize {
    let repeats =
        |column: &str| column.split_once('*').and_then(|(count, _)| count.trim().parse::<u8>().ok());
    let listed = || list.split([',', ';']).map(|column| usize::from(repeats(column).unwrap_or(1))).sum();
    list.trim().parse().unwrap_or_else(|_| listed())
}

pub fn restructured_text<'a>(lines: &[&'a str]) -> Option<Table<'a>> {
    match lines[0].trim_start() {
        line if line.starts_with("+-") => grid(lines),
        line if line.starts_with('=') => simple(lines),
        line if line.starts_with(".. list-table::") => list(lines),
        _ => None,
    }
}

/// Each line is a row, since the lines of a cell that wraps lie between those of its neighbours.
fn grid<'a>(lines: &[&'a str]) -> Option<Table<'a>> {
    let own = lines.iter().map(|line| line.trim_start()).take_while(|line| line.starts_with(['+', '|']));
    let (rules, texts): (Vec<_>, Vec<_>) = own.partition(|line| line.starts_with('+'));
    let width = rules[0].matches('+').count() - 1;
    let rows: Vec<_> = texts.iter().copied().map(Row::between_bars).collect();
    let is_even = rows.iter().all(|row| row.borders.len() == width)
        && rules.concat().chars().all(|c| "+-=".contains(c));
    let has_header = rules.get(1)?.starts_with("+=");
    is_even.then_some(Table { rows, has_header, length: rules.len() + texts.len() })
}

/// Columns are where the runs of `=` above them are.
fn simple<'a>(lines: &[&'a str]) -> Option<Table<'a>> {
    let rule = lines[0];
    let starts: Vec<_> = rule
        .match_indices("= ")
        .map(|(at, _)| at + 1)
        .filter_map(|end| Some(end + rule[end..].find('=')?))
        .collect();
    let last_start = *starts.last().filter(|_| rule.chars().all(|c| c == '=' || c == ' '))?;
    let (mut rows, mut has_header) = (Vec::<Row>::new(), false);
    for (at, &line) in lines.iter().enumerate().skip(1).filter(|(_, line)| !line.is_empty()) {
        let (text, indentation) = (line.trim_start(), line.len() - line.trim_start().len());
        if line == rule && lines.get(at + 1).is_none_or(|next| next.is_empty()) {
            return Some(Table { rows, has_header, length: at + 1 });
        } else if line == rule && !has_header && rows.len() == 1 {
            has_header = true;
        } else if indentation >= last_start {
            rows.last_mut()?.last = text;
        } else if indentation < starts[0] && text.contains(|c| !"=- ".contains(c)) {
            // The space before each column that the line reaches.
            let width = console::measure_text_width(line);
            let reached = &starts[..starts.partition_point(|&start| start < width)];
            rows.push(Row::new(text, spaces_before(line, reached)?));
        } else {
            return None;
        }
    }
    None
}

/// The space before each of these columns, if each has one. A Chinese character takes two columns.
fn spaces_before<'a>(line: &'a str, columns: &[usize]) -> Option<Vec<&'a str>> {
    let (mut characters, mut reached, mut spaces) = (line.char_indices(), 0, Vec::new());
    for &column in columns {
        let (at, _) = characters.find(|&(_, c)| {
            reached += if c.is_ascii() { 1 } else { console::measure_text_width(c.encode_utf8(&mut [0; 4])) };
            reached >= column
        })?;
        spaces.push(line.get(at..=at).filter(|found| *found == " ")?);
    }
    Some(spaces)
}

/// The directive `list-table`, which has an item for each row, and in it one for each cell.
fn list<'a>(lines: &[&'a str]) -> Option<Table<'a>> {
    let indentation = |line: &str| line.len() - line.trim_start().len();
    let body =
        lines[1..].iter().take_while(|line| line.is_empty() || indentation(line) > indentation(lines[0]));
    let (mut rows, mut has_header, mut cell_column) = (Vec::<Row>::new(), false, None);
    for &line in body.clone().filter(|line| !line.is_empty()) {
        let text = line.trim_start();
        let is_item = |text: &str| text.split(' ').next().is_some_and(|bullet| matches!(bullet, "-" | "*"));
        match (cell_column, rows.last_mut()) {
            (Some(column), Some(row)) if indentation(line) >= column => {
                row.last = text;
                row.borders.extend((indentation(line) == column && is_item(text)).then(|| &text[..1]));
            }
            _ if is_item(text) => {
                let cell = Some(text[1..].trim_start()).filter(|cell| is_item(cell))?;
                cell_column = Some(line.len() - cell.len());
                rows.push(Row::new(cell, vec![&cell[..1]]));
            }
            (None, _) => {
                has_header |= text.strip_prefix(":header-rows:").is_some_and(|count| count.trim() == "1")
            }
            _ => return None,
        }
    }
    Some(Table { rows, has_header, length: 1 + body.count() })
}

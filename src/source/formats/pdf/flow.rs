//! Sentences and tables that the end of a column or a page has cut in two.
//!
//! The rest of a sentence moves to where it starts, past any footnotes, figures and running heads, so a quote is whole
//! and is cited at its first page. Rows stay on their own page, under their table's header.

use std::mem::take;
use std::ops::Range;

use super::layout::{Block, Paragraph, Table, header_row};
use super::lines::{Line, extend_cell, is_figure, is_most};
use crate::source::formats::marks;
use crate::source::formats::table::{self, Cell};
use crate::text::{is_unspaced, sentences};

/// How many blocks may come between the halves, on each side of the break. A chart's labels are dozens.
const MOST_BLOCKS_BETWEEN: usize = 64;
/// Captions and footnotes are set at least this share smaller than the text.
const SIZE_SLACK: f32 = 0.05;
/// A shorter line without a full stop is a heading or a label. Counted in bytes, which is fair to Chinese.
const SHORTEST_CUT_LINE: usize = 25;
/// The last line of a paragraph that goes on reaches this share of the paragraph's width.
const FULL_LINE_SHARE: f32 = 0.85;
/// In bytes. Text that goes on for longer without a full stop is a list, and is cited on its own page.
const LONGEST_REST: usize = 600;
/// In points. A column's border is in one place from row to row, but for the thickness of its line.
const SAME_BORDER: f32 = 4.0;
/// Two lists of labels and values line up by chance.
const FEWEST_SHARED_COLUMNS: usize = 3;
const SENTENCE_ENDS: [char; 11] = ['.', '!', '?', ':', '…', '。', '！', '？', '：', '؟', '।'];

pub fn join(pages: &mut [Vec<Block>]) {
    for at in 0..pages.len() {
        let (earlier, later) = pages.split_at_mut(at);
        let page = &mut later[0];
        if let Some(previous) = earlier.last_mut()
            && continue_table(previous, page).is_none()
        {
            continue_sentence(previous, page, true);
        }
        share_headers(page);
        for top in column_tops(page) {
            let (before, after) = page.split_at_mut(top);
            continue_sentence(before, after, false);
        }
    }
}

/// The paragraphs that stand higher than the one before them.
fn column_tops(page: &[Block]) -> Vec<usize> {
    let paragraphs: Vec<_> =
        page.iter().enumerate().filter_map(|(at, block)| Some((at, paragraph(block)?))).collect();
    let rises = paragraphs.windows(2).filter(|pair| pair[1].1.lines[0].y > pair[0].1.last_line().y);
    rises.map(|pair| pair[0].0 + 1).collect()
}

fn paragraph(block: &Block) -> Option<&Paragraph> {
    match block {
        Block::Paragraph(paragraph) => Some(paragraph),
        Block::Table(_) => None,
    }
}

/// Not a running head or a page's number, nor a paragraph that has moved.
fn is_content(block: &Block) -> bool {
    paragraph(block).is_none_or(|text| !text.markdown.is_empty() && !text.lines.iter().all(Line::is_marginal))
}

/// For each size of type, the first paragraph after the break may go on with the last one before it.
fn continue_sentence(before: &mut [Block], after: &mut [Block], is_new_page: bool) {
    let has_size = |text: &Paragraph, size: f32| (text.lines[0].size - size).abs() < SIZE_SLACK * size;
    let (mut sizes, after) = (Vec::new(), after.iter_mut().filter(|block| is_content(block)));
    for (place, block) in after.take(MOST_BLOCKS_BETWEEN).enumerate() {
        let Block::Paragraph(rest) = block else { continue };
        if sizes.iter().any(|&size| has_size(rest, size)) {
            continue;
        }
        let size = rest.lines[0].size;
        sizes.push(size);
        let mut earlier = before.iter_mut().rev().filter(|block| is_content(block)).take(MOST_BLOCKS_BETWEEN);
        let last = earlier.find(|block| paragraph(block).is_some_and(|text| has_size(text, size)));
        let Some(Block::Paragraph(open)) = last.filter(|last| is_cut(last, rest, place == 0)) else {
            continue;
        };
        if !is_new_page {
            open.markdown.extend(["\n", &take(&mut rest.markdown)]);
            open.lines.extend_from_slice(&rest.lines);
        } else if let Some(first) =
            sentences(&rest.markdown).first().filter(|first| first.end <= LONGEST_REST)
        {
            open.markdown.extend(["\n", &rest.markdown[..first.end]]);
            rest.markdown = marks::paragraph(&rest.markdown[first.end..]);
        }
    }
}

/// A small letter shows that a sentence goes on. With a name, a number or a script that has no capitals, only the
/// shapes of the two paragraphs do, and nothing may come between the break and the second.
fn is_cut(open: &Block, rest: &Paragraph, is_first: bool) -> bool {
    let Some(open) = paragraph(open) else { return false };
    let (last, next) = (open.last_line(), &rest.lines[0]);
    if ends_sentence(&open.markdown) || last.has_cells() || last.markdown().len() < SHORTEST_CUT_LINE {
        return false;
    }
    let width = |line: &Line| line.phrases[line.phrases.len() - 1].right - line.phrases[0].left;
    let widest = open.lines.iter().map(width).fold(width(next), f32::max);
    let has_prose_on_both_sides = (open.lines.len() > 1 || open.markdown.contains([',', '，']))
        && (rest.lines.len() > 1 || ends_sentence(&rest.markdown));
    let is_item = rest.markdown.starts_with("- ") || next.opens_with_label();
    let looks_cut = is_first
        && has_prose_on_both_sides
        && width(last) > FULL_LINE_SHARE * widest
        && last.is_bold() == next.is_bold()
        && !next.has_cells();
    !is_item && (rest.markdown.starts_with(char::is_lowercase) || looks_cut)
}

fn ends_sentence(text: &str) -> bool {
    // After the stop may come closing quotes and a footnote's mark.
    let is_mark = |mark: &str| !mark.contains([' ', '\n']) && !mark.contains(is_unspaced);
    let text = text.rsplit_once('^').filter(|(_, mark)| is_mark(mark)).map_or(text, |(text, _)| text);
    text.trim_end_matches([' ', '"', '”', '’', '»', ')', '）', '」', '*', '\\']).ends_with(SENTENCE_ENDS)
}

/// A shaded label across a ruled table breaks its borders. The rows below it, having no header, get that from above.
fn share_headers(page: &mut [Block]) {
    for at in 1..page.len() {
        let (before, after) = page.split_at_mut(at);
        let open = match &*before {
            [.., Block::Table(open)] => open,
            [.., Block::Table(open), Block::Paragraph(label)] if label.lines.len() == 1 => open,
            _ => continue,
        };
        if let Block::Table(rest) = &mut after[0]
            && rest.columns.len() >= FEWEST_SHARED_COLUMNS
            && rest.columns.iter().all(|column| {
                open.columns.iter().any(|above| (above.start - column.start).abs() < SAME_BORDER)
            })
            && table::header(&rest.rows).is_empty()
            && let Some(names) = places(open, rest).and_then(|places| inherited_names(open, rest, &places))
        {
            rest.rows.iter_mut().flatten().for_each(|cell| cell.is_header = false);
            rest.rows.insert(0, header_row(names));
        }
    }
}

/// The names of the columns of `open` at some places, unless `rest` has its own.
fn inherited_names(open: &Table, rest: &Table, places: &[usize]) -> Option<Vec<String>> {
    let names = table::header(&open.rows);
    let names: Vec<_> = places.iter().map(|&place| names.get(place).cloned().unwrap_or_default()).collect();
    let are_names = !names.iter().all(String::is_empty) && !names.iter().any(|name| is_figure(name));
    (are_names && !has_own_header(rest, &names)).then_some(names)
}

/// Gives the table that opens a page the header of the one that ends the page before, if it stands in its columns.
fn continue_table(previous: &mut [Block], page: &mut [Block]) -> Option<()> {
    // A caption that says "continued" may stand between the halves.
    let is_between = |block: &Block| {
        let is_aside =
            |text: &Paragraph| text.lines.len() == 1 && text.markdown.to_lowercase().contains("continued");
        !is_content(block) || paragraph(block).is_some_and(is_aside)
    };
    let Block::Table(open) = previous.iter_mut().rev().find(|block| !is_between(block))? else { return None };
    let is_lone_row =
        |block: &Block| paragraph(block).and_then(as_row).is_some_and(|row| places(open, &row).is_some());
    let first = page.iter_mut().find(|block| !is_between(block) || is_lone_row(block))?;
    if is_lone_row(first) {
        *first = Block::Table(as_row(paragraph(first)?)?);
    }
    let Block::Table(rest) = first else { return None };
    let places = places(open, rest)?;
    if let Some(names) = inherited_names(open, rest, &places) {
        rest.rows.iter_mut().flatten().for_each(|cell| cell.is_header = false);
        join_cut_row(open, rest, &places);
        if !rest.rows.is_empty() {
            rest.rows.insert(0, header_row(names));
        }
    }
    Some(())
}

/// A table's last row, alone on its page, lines up with nothing there.
fn as_row(text: &Paragraph) -> Option<Table> {
    let [line] = &text.lines[..] else { return None };
    line.has_cells().then(|| Table {
        rows: vec![line.phrases.iter().map(|phrase| Cell::plain(phrase.markdown.clone())).collect()],
        columns: line.phrases.iter().map(|phrase| phrase.stretch()).collect(),
    })
}

/// The column of `open` that each of `rest` goes on with. One that is empty on the later page is not among those.
fn places(open: &Table, rest: &Table) -> Option<Vec<usize>> {
    let place = |column: &Range<f32>| {
        let overlap = |above: &Range<f32>| above.end.min(column.end) - above.start.max(column.start);
        let overlaps = open.columns.iter().map(overlap).enumerate().filter(|(_, overlap)| *overlap > 0.0);
        overlaps.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(place, _)| place)
    };
    let places: Vec<_> = rest.columns.iter().map(place).collect::<Option<_>>()?;
    (places.is_sorted_by(|a, b| a < b) && is_most(places.len(), open.columns.len())).then_some(places)
}

/// It repeats a name, is bold, or has words over a column of figures.
fn has_own_header(rest: &Table, names: &[String]) -> bool {
    let labels = rest.rows.iter().take_while(|row| matches!(&row[..], [label] if label.columns > 1)).count();
    let [first, below @ ..] = &rest.rows[labels..] else { return true };
    let is_over_figures = |(at, cell): (usize, &Cell)| {
        let mut column = below.iter().map(|row| row.get(at).map_or("", |cell| &cell.markdown));
        cell.markdown.contains(char::is_alphabetic) && !below.is_empty() && column.all(is_figure)
    };
    let has_figures = first.iter().any(|cell| is_figure(&cell.markdown));
    first.iter().zip(names).any(|(cell, name)| !name.is_empty() && cell.markdown == *name)
        || (!has_figures && first.iter().all(|cell| cell.is_header || cell.markdown.is_empty()))
        || (!has_figures && first.iter().enumerate().any(is_over_figures))
}

/// A first row that has no label, and whose cells all start in mid-sentence, is the end of the row before.
fn join_cut_row(open: &mut Table, rest: &mut Table, places: &[usize]) {
    let is_plain = |row: &[Cell], width| row.len() == width && row.iter().all(|cell| cell.rows == 1);
    let (Some(last), Some(first)) = (open.rows.last_mut(), rest.rows.first()) else { return };
    let is_rest = |cell: &Cell| cell.markdown.is_empty() || cell.markdown.starts_with(char::is_lowercase);
    let lacks_label = places[0] > 0 || first.first().is_some_and(|cell| cell.markdown.is_empty());
    if lacks_label
        && first.iter().all(is_rest)
        && is_plain(first, places.len())
        && is_plain(last, open.columns.len())
    {
        for (cell, &place) in
            rest.rows.remove(0).iter().zip(places).filter(|(cell, _)| !cell.markdown.is_empty())
        {
            extend_cell(&mut last[place].markdown, &cell.markdown);
        }
    }
}

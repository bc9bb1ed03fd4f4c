//! Rich Text Format, as Markdown.
//!
//! The parser gives runs of text, in which headings and tables no longer show. So each control word that ends a
//! paragraph, cell or row is replaced by a numbered mark before the tokens are parsed, and found again in the text.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::mem::take;
use std::sync::LazyLock;

use regex::Regex;
use rtf_parser_tt::{ControlWord, Lexer, Parser, Part, Property, StyleBlock, Token};

use super::marks::{Marks, Script};
use super::prose::{self, Prose, Runs};
use super::table::{self, Cell};
use super::{Extraction, broken, embedded};
use crate::source::Skip;

/// Stands on both sides of a mark's number. Unicode keeps it for a program's own use.
const MARK: char = '\u{FDD0}';
/// In twips. The borders of two rows' cells that are nearer than this are one column's.
const SAME_EDGE: i32 = 40;
const DEEPEST_NESTING: usize = 16;

/// What a mark ends.
enum End {
    Paragraph(Style),
    /// With the depth of their table, from 1.
    Cell(usize),
    Row(usize, Row),
}

#[derive(Clone, Copy, Default)]
struct Style {
    /// In the style sheet.
    number: i32,
    heading: Option<usize>,
    list_level: Option<usize>,
    /// In how many tables it is.
    depth: usize,
}

#[derive(Clone, Default)]
struct Row {
    is_header: bool,
    cells: Vec<Place>,
}

#[derive(Clone, Copy, Default)]
struct Place {
    right: i32,
    joins_above: bool,
    joins_left: bool,
}

pub fn document(bytes: &[u8]) -> Result<Extraction, Skip> {
    // The parser passes over the groups that these words open.
    let unread = [
        (r"\*\annotation", "its comments"),
        (r"\*\moMath", "its equations"),
        (r"\*\objdata", "its embedded objects"),
    ];
    let source = String::from_utf8_lossy(bytes);
    let losses = unread.iter().filter(|(word, _)| source.contains(word)).map(|(_, loss)| (*loss).into());
    let losses = embedded::pictures(pictures(&source)).into_iter().chain(losses);
    Ok(Extraction { losses: losses.collect(), ..markdown(bytes)?.into() })
}

/// A picture is in hexadecimal, after the word that names its format and any others.
fn pictures(source: &str) -> impl Iterator<Item = Vec<u8>> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\\(?:pngblip|jpegblip|emfblip|wmetafile[0-9]*)(?:\\[a-zA-Z]+-?[0-9]*|\{[^{}]*\}|\s)*")
            .expect("the pattern is valid")
    });
    // These are second copies, for older programs.
    let has_copies = source.contains(r"\nonshppict") || source.contains(r"\shprslt");
    let starts =
        START.find_iter(source).filter(move |start| !has_copies || !start.as_str().starts_with(r"\wm"));
    starts.map(move |start| {
        let digits =
            source[start.end()..].chars().filter(|c| !c.is_whitespace()).map_while(|c| c.to_digit(16));
        let digits: Vec<_> = digits.map(|digit| digit as u8).collect();
        digits.as_chunks().0.iter().map(|&[high, low]| (high << 4) | low).collect()
    })
}

pub fn markdown(bytes: &[u8]) -> Result<String, Skip> {
    let source = escaped(bytes);
    // Some programs write a NUL or other padding after the last bracket.
    let source = &source[..source.rfind('}').map_or(source.len(), |last| last + 1)];
    let (mut tokens, ends) = marked(Lexer::scan(source).map_err(|error| broken("RTF", error))?);
    let numbers: Vec<_> = (0..ends.len()).map(|number| format!("{MARK}{number}{MARK}")).collect();
    ends.iter().zip(&numbers).for_each(|((at, _), number)| tokens[*at] = Token::PlainText(number));
    let mut blocks = Parser::new(tokens).parse().map_err(|error| broken("RTF", error))?.body;
    blocks.retain(|block| !block.painter.hidden);

    let (mut body, mut margins, mut notes) = (Vec::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for block in &blocks {
        match block.part {
            Part::Header | Part::Footer => margins.push(block),
            Part::Note(number) => notes.entry(number).or_default().push(block),
            _ => body.push(block),
        }
    }
    let margins = story(&margins, &ends, &mut BTreeMap::new());
    let mut text = story(&body, &ends, &mut notes);
    // A note with a mark of its writer's choosing has no reference.
    text.extend(notes.values().map(|note| story(note, &ends, &mut BTreeMap::new())));
    Ok(prose::with_margins(margins.split_inclusive("\n\n").map(str::to_owned).collect(), &text))
}

/// The lexer wants text. Bytes of a code page become the escapes that stand for them, and raw pictures go.
fn escaped(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let (mut text, mut rest) = (String::new(), bytes);
    while let [first, after @ ..] = rest {
        let digits = rest.strip_prefix(br"\bin").map(|after| after.iter().take_while(|b| b.is_ascii_digit()));
        let digits = String::from_iter(digits.into_iter().flatten().map(|&digit| char::from(digit)));
        rest = match digits.parse::<u32>() {
            Ok(length) => rest.get(r"\bin ".len() + digits.len() + length as usize..).unwrap_or_default(),
            Err(_) if first.is_ascii() => {
                text.push(char::from(*first));
                after
            }
            Err(_) => {
                text += &format!(r"\'{first:02x}");
                after
            }
        };
    }
    text.into()
}

/// The tokens, with words that the parser lacks put as ones that it has, and where each mark is to go.
fn marked(all: Vec<Token<'_>>) -> (Vec<Token<'_>>, Vec<(usize, End)>) {
    let (mut tokens, mut ends) = (Vec::with_capacity(all.len()), Vec::new());
    let (mut style, mut outer_styles) = (Style::default(), Vec::new());
    let (mut row, mut place) = (Row::default(), Place::default());
    let mut outer_row = None;
    // The level of each style that is a heading's, by its number.
    let mut headings = HashMap::new();
    let off = |word| Token::ControlSymbol((word, Property::Off));
    for mut token in all {
        // In a file that is indented for people, the parser would not know these groups, and read them as text.
        let opens_table = matches!(
            token,
            Token::IgnorableDestination
                | Token::ControlSymbol((
                    ControlWord::FontTable
                        | ControlWord::ColorTable
                        | ControlWord::StyleSheet
                        | ControlWord::Info,
                    _
                ))
        );
        tokens.pop_if(|last| {
            opens_table
                && matches!(last, Token::PlainText(text) if !text.is_empty() && text.trim().is_empty())
        });
        let mut end = None;
        match token {
            Token::OpeningBracket => outer_styles.push(style),
            Token::ClosingBracket => style = outer_styles.pop().unwrap_or_default(),
            Token::PlainText(name) if let Some(level) = heading_level(name) => {
                headings.extend((style.number > 0).then_some((style.number, level)))
            }
            Token::CRLF => end = Some(End::Paragraph(style)),
            Token::ControlSymbol((word, property)) => match word {
                ControlWord::Par | ControlWord::Sect => end = Some(End::Paragraph(style)),
                ControlWord::Cell => end = Some(End::Cell(1)),
                ControlWord::Row => end = Some(End::Row(1, row.clone())),
                ControlWord::NestCell => end = Some(End::Cell(style.depth.max(2))),
                ControlWord::NestRow => {
                    end = Some(End::Row(style.depth.max(2), row.clone()));
                    row = outer_row.take().unwrap_or(row);
                }
                ControlWord::ParStyle => {
                    style.number = property.get_value();
                    style.heading = headings.get(&style.number).copied().or(style.heading);
                }
                ControlWord::Pard => style = Style::default(),
                ControlWord::Unknown(name) => match name {
                    r"\intbl" => style.depth = style.depth.max(1),
                    r"\itap" => {
                        style.depth = property.get_value_as::<usize>().unwrap_or(1).min(DEEPEST_NESTING)
                    }
                    r"\nesttableprops" => {
                        outer_row = Some(take(&mut row));
                        tokens.pop_if(|last| *last == Token::IgnorableDestination);
                    }
                    r"\outlinelevel" => {
                        style.heading = property.get_value_as().ok().filter(|level: &usize| *level < 9)
                    }
                    r"\ls" => style.list_level = style.list_level.or(Some(0)),
                    r"\ilvl" => style.list_level = property.get_value_as().ok(),
                    r"\trowd" => row = Row::default(),
                    r"\trhdr" => row.is_header = true,
                    r"\clvmrg" => place.joins_above = true,
                    r"\clmrg" => place.joins_left = true,
                    r"\cellx" => row.cells.push(Place { right: property.get_value(), ..take(&mut place) }),
                    r"\deleted" | r"\striked" => {
                        token = Token::ControlSymbol((ControlWord::Strikethrough, property))
                    }
                    r"\nosupersub" => {
                        tokens.push(off(ControlWord::Superscript));
                        token = off(ControlWord::Subscript);
                    }
                    r"\emspace" | r"\enspace" | r"\qmspace" => token = Token::PlainText(" "),
                    // The parser passes over what is marked as optional, as text boxes and some footnotes are.
                    r"\shpinst" | r"\footnote" => {
                        _ = tokens.pop_if(|last| *last == Token::IgnorableDestination)
                    }
                    // These are second copies, for older programs.
                    r"\shprslt" | r"\nonesttables" if tokens.last() == Some(&Token::OpeningBracket) => {
                        tokens.push(Token::IgnorableDestination)
                    }
                    _ => {}
                },
                _ => {}
            },
            _ => {}
        }
        ends.extend(end.map(|end| (tokens.len(), end)));
        tokens.push(token);
    }
    (tokens, ends)
}

/// From 0, if this is the name of such a style, as the style sheet has it: `heading 1;`.
fn heading_level(name: &str) -> Option<usize> {
    let name = name.trim_start().strip_suffix(';')?;
    name.strip_prefix("heading ").or(name.strip_prefix("Heading "))?.parse::<usize>().ok()?.checked_sub(1)
}

/// The body, the margins or a note. Each of the `notes` that it refers to is taken into it.
fn story(
    blocks: &[&StyleBlock],
    ends: &[(usize, End)],
    notes: &mut BTreeMap<u32, Vec<&StyleBlock>>,
) -> String {
    let mut writer = Writer::default();
    for StyleBlock { painter, part, text, .. } in blocks {
        if let Part::NoteReference(number) = part {
            let note = story(&notes.remove(number).unwrap_or_default(), ends, &mut BTreeMap::new());
            let note = note.trim_start_matches('^').trim_start_matches(&number.to_string());
            writer.prose.aside(&format!("[note {number}] {}", note.trim_start()));
            writer.runs.push((Marks::default(), format!(" [note {number}]")));
            continue;
        }
        let script = match (painter.superscript, painter.subscript) {
            (true, _) => Script::Super,
            (_, true) => Script::Sub,
            _ => Script::Baseline,
        };
        for (at, piece) in text.split(MARK).enumerate() {
            match piece.parse().ok().filter(|_| at % 2 == 1).and_then(|number: usize| ends.get(number)) {
                Some((_, end)) => writer.end(end),
                None if piece.is_empty() => {}
                None => writer.runs.push((Marks { is_struck: painter.strike, script }, piece.to_owned())),
            }
        }
    }
    writer.finish()
}

#[derive(Default)]
struct Writer {
    prose: Prose,
    runs: Runs,
    /// The open ones, from the outermost.
    tables: Vec<OpenTable>,
}

#[derive(Default)]
struct OpenTable {
    cell: Prose,
    cells: Vec<String>,
    rows: Vec<(Row, Vec<String>)>,
}

impl Writer {
    fn end(&mut self, end: &End) {
        let mut runs = take(&mut self.runs);
        let (End::Paragraph(Style { depth, .. }) | End::Cell(depth) | End::Row(depth, _)) = end;
        self.nest_to(*depth);
        match (end, self.tables.last_mut()) {
            (End::Paragraph(_), Some(table)) => table.cell.paragraph(&runs),
            (End::Paragraph(style), None) => match style.heading {
                Some(level) => self.prose.heading(level + 1, &runs),
                None => match take_label(&mut runs, style.list_level.is_some()) {
                    Some(label) => self.prose.item(style.list_level.unwrap_or(0), &label, &runs),
                    None => self.prose.paragraph(&runs),
                },
            },
            (End::Cell(_), Some(table)) => {
                table.cell.paragraph(&runs);
                table.cells.push(take(&mut table.cell).finish().trim().to_owned());
            }
            (End::Row(_, row), Some(table)) => table.rows.push((row.clone(), take(&mut table.cells))),
            (_, None) => {}
        }
    }

    /// Ends the tables that lie deeper, and opens those that are missing.
    fn nest_to(&mut self, depth: usize) {
        while self.tables.len() > depth
            && let Some(ended) = self.tables.pop()
        {
            let around = self.tables.last_mut().map_or(&mut self.prose, |outer| &mut outer.cell);
            around.block(&table::from_cells(&cells(ended.rows)));
            // These are left where a row has no end.
            around.block(&(ended.cells.join(" ") + " " + &ended.cell.finish()));
        }
        self.tables.resize_with(depth, OpenTable::default);
    }

    fn finish(mut self) -> String {
        self.end(&End::Paragraph(Style::default()));
        self.prose.finish()
    }
}

/// An item's number is written out before a tab, for programs that cannot count. A bullet gives an empty label.
fn take_label(runs: &mut Runs, is_item: bool) -> Option<String> {
    const LONGEST_LABEL: usize = 12;
    let text: String = runs.iter().map(|(_, text)| text.as_str()).collect();
    let (label, rest) =
        text.trim_start().split_once('\t').filter(|(label, _)| label.len() <= LONGEST_LABEL)?;
    let is_bullet = matches!(label.trim(), "•" | "·" | "◦" | "▪" | "\u{F0B7}")
        || (is_item && (label == "o" || !label.contains(char::is_alphanumeric)));
    if !is_item && !is_bullet {
        return None;
    }
    let mut before_rest = text.len() - rest.len();
    for (_, run) in runs {
        before_rest -= run.drain(..before_rest.min(run.len())).as_str().len();
    }
    Some(if is_bullet { String::new() } else { label.trim().to_owned() })
}

/// A row gives only the right edge of each cell, so a cell's columns are the edges of all rows that it reaches.
fn cells(rows: Vec<(Row, Vec<String>)>) -> Vec<Vec<Cell>> {
    let mut edges: Vec<_> = rows.iter().flat_map(|(row, _)| &row.cells).map(|place| place.right).collect();
    edges.sort_unstable();
    edges.dedup_by(|next, edge| next.saturating_sub(*edge) < SAME_EDGE);
    // Rows that have as many cells each are aligned, however their borders wander.
    let is_even = rows.windows(2).all(|pair| pair[0].1.len() == pair[1].1.len());
    let mut table: Vec<Vec<Cell>> = Vec::new();
    // For each column, the row and the index of the last cell that started in it.
    let mut above: HashMap<usize, (usize, usize)> = HashMap::new();
    for (bottom, (row, texts)) in rows.into_iter().enumerate() {
        table.push(Vec::new());
        let mut column = 0;
        for (at, markdown) in texts.into_iter().enumerate() {
            let place = row.cells.get(at).copied().unwrap_or_default();
            let reach = if is_even { 0 } else { edges.partition_point(|&edge| edge <= place.right) };
            let columns = reach.saturating_sub(column).max(1);
            match above.get(&column) {
                Some(&(top, index))
                    if place.joins_above && markdown.is_empty() && top + table[top][index].rows == bottom =>
                {
                    table[top][index].rows += 1
                }
                _ if place.joins_left
                    && markdown.is_empty()
                    && let Some(left) = table[bottom].last_mut() =>
                {
                    left.columns += columns
                }
                _ => {
                    above.insert(column, (bottom, table[bottom].len()));
                    table[bottom].push(Cell { markdown, columns, rows: 1, is_header: row.is_header });
                }
            }
            column += columns;
        }
    }
    table
}

//! Widening a quote to the unit that was asked for: a whole list, function or table, or what follows it.

use std::collections::HashSet;

use super::piece::Piece;
use super::quote::{Quote, is_title};
use crate::answer::question::{REQUEST_WORDS, Unit};
use crate::chunk::{self, BlockKind, Chunk, Definition, Excerpt};
use crate::collection::Corpus;
use crate::location::Location;
use crate::search::{Query, Ranked};
use crate::source::{Document, stem};
use crate::text::Analyzer;

/// The list that is wanted is under a heading of one of these first passages.
const PASSAGES_WITH_LISTS: usize = 4;
/// Of a question that only may want a list, the share that the list's heading must have.
const LEAST_COVERAGE_BY_HEADING: f32 = 0.6;
/// What a marker and a bullet add to each piece, in characters.
const FRAME: usize = 8;
/// A table with more columns than this is hard to read in a terminal.
const MOST_COLUMNS_SHOWN_WHOLE: usize = 4;
/// Of a row with more than this, not even the short cells are shown unasked.
const MOST_COLUMNS_BESIDE_ASKED: usize = 6;
/// In characters. A longer cell that has nothing to do with the question is left out of a wide row.
const LONGEST_IDLE_CELL: usize = 60;

/// An item, a row or a heading, with all that must stand beside it.
type Member<'a> = Vec<Excerpt<'a>>;

/// A file as the index has it, with all that it says.
pub struct Page {
    path: String,
    document: Document,
    chunks: Vec<Chunk>,
}

impl Page {
    /// Nothing, if the file no longer has the chunk.
    pub fn around(corpus: &Corpus, path: &str, chunk: &Chunk) -> Option<Self> {
        let document = corpus.read_document(path).ok()?;
        let is_there = chunk.locate(path, 0..chunk.text.len()).lines_in(&document.text).contains(&chunk.text);
        is_there.then(|| Self {
            path: path.to_owned(),
            chunks: chunk::chunks_around(&document, chunk.start_line),
            document,
        })
    }

    fn excerpts(&self) -> impl Iterator<Item = (usize, Excerpt<'_>)> {
        self.chunks.iter().flat_map(Chunk::excerpts).map(|excerpt| (excerpt.locate("").start_line, excerpt))
    }

    /// As many of the members as there is room for, and always the first.
    fn quote<'a>(&self, members: impl IntoIterator<Item = Member<'a>>, mut room: usize) -> Option<Quote> {
        let (mut pieces, mut left_out) = (Vec::new(), 0);
        for member in members {
            match room.checked_sub(member.iter().map(|excerpt| excerpt.text().chars().count() + FRAME).sum())
            {
                left if pieces.is_empty() || (left.is_some() && left_out == 0) => {
                    room = left.unwrap_or(0);
                    pieces.extend(member.iter().map(|excerpt| Piece::of(&self.path, excerpt)));
                }
                _ => left_out += 1,
            }
        }
        Some(Quote { left_out, ..Quote::of(pieces.first()?.clone(), pieces) })
    }

    /// What follows a quote, without what has been `said`.
    pub fn after(&self, quote: &Quote, said: &str, room: usize) -> Option<Quote> {
        let line = quote.core.location().start_line;
        let is_new =
            |excerpt: &Excerpt| excerpt.kind() != BlockKind::Heading && !said.contains(&excerpt.text());
        let in_section = |excerpt: &Excerpt| excerpt.chunk.title == quote.core.chunk.title;
        let rest =
            self.excerpts().filter(|(at, excerpt)| (*at >= line || in_section(excerpt)) && is_new(excerpt));
        let mut rest = rest.map(|(_, excerpt)| excerpt).peekable();
        let title = rest.peek()?.chunk.title.clone();
        let quote = self.quote(
            rest.take_while(|excerpt| excerpt.chunk.title == title).map(|excerpt| vec![excerpt]),
            room,
        )?;
        Some(Quote { left_out: 0, heading: Some(title).filter(|title| !title.is_empty()), ..quote })
    }

    /// A section's headings, or else its items or rows. A summary makes do with the start of each paragraph.
    fn members(&self, section: Option<&Definition>, headings: &[Definition], unit: Unit) -> Vec<Member<'_>> {
        let (start, end) = section.map_or((0, usize::MAX), |section| (section.name_line, section.end_line));
        let inner: Vec<_> =
            headings.iter().filter(|one| start < one.name_line && one.name_line <= end).collect();
        let depth = inner.iter().map(|one| one.depth).min();
        let children: Vec<_> = inner.into_iter().filter(|one| Some(one.depth) == depth).collect();
        if let ([only], None) = (&children[..], section) {
            return self.members(Some(only), headings, unit);
        }
        let within = self.excerpts().filter(|(line, _)| start < *line && *line <= end);
        if children.len() <= 1 {
            return items(within.map(|(_, excerpt)| excerpt), unit);
        }
        let (lines, mut members) =
            (HashSet::<usize>::from_iter(children.iter().map(|one| one.name_line)), Vec::new());
        for (line, excerpt) in within {
            match (excerpt.kind(), members.last_mut()) {
                (BlockKind::Heading, _) if lines.contains(&line) => members.push(vec![excerpt]),
                (BlockKind::Paragraph, Some(member)) if unit == Unit::Summary && member.len() == 1 => {
                    member.push(excerpt)
                }
                _ => {}
            }
        }
        members
    }
}

/// An item is whole, with those that are nested in it. The first of each list brings the headings and the sentence
/// above it, which may say that these are the ones that are not allowed.
fn items<'a>(excerpts: impl Iterator<Item = Excerpt<'a>>, unit: Unit) -> Vec<Member<'a>> {
    let (mut members, mut above): (Vec<Member>, Member) = Default::default();
    for excerpt in excerpts {
        let opens_block =
            excerpt.chunk.text[excerpt.block.range.start..excerpt.range.start].trim().is_empty();
        let is_member = match excerpt.kind() {
            BlockKind::Item => opens_block && excerpt.block.depth <= 1,
            BlockKind::Paragraph => opens_block && unit == Unit::Summary,
            kind => kind == BlockKind::Row,
        };
        match (excerpt.kind(), members.last_mut()) {
            _ if is_member => members.push(above.drain(..).chain([excerpt]).collect()),
            (BlockKind::Item, Some(member)) => member.push(excerpt),
            (BlockKind::Heading | BlockKind::Header, _) => above.push(excerpt),
            (BlockKind::Paragraph, _) => {
                above.retain(|earlier| earlier.kind() != BlockKind::Paragraph || is_title(earlier));
                above.push(excerpt);
            }
            _ => {}
        }
    }
    members
}

/// The members of the section whose heading has most of the question, and the share of it that the heading has.
pub fn list(
    corpus: &Corpus,
    query: &Query,
    passages: &[Ranked],
    unit: Unit,
    room: usize,
) -> Option<(Quote, f32)> {
    let (mut analyzer, mut best) = (Analyzer::default(), None::<(Quote, f32)>);
    let of_request = query.coverage(&mut analyzer, &[REQUEST_WORDS]);
    let mut coverage_by = |titles: &[&str]| {
        (query.coverage(&mut analyzer, &[titles, &[REQUEST_WORDS]].concat()) - of_request)
            / (1.0 - of_request).max(f32::EPSILON)
    };
    for passage in passages.iter().take(PASSAGES_WITH_LISTS).filter(|passage| !passage.chunk.is_code) {
        let titles = [passage.chunk.title.as_str(), stem(&passage.path)];
        if unit == Unit::Several && coverage_by(&titles) < LEAST_COVERAGE_BY_HEADING {
            continue;
        }
        let Some(page) = Page::around(corpus, &passage.path, &passage.chunk) else { continue };
        let (headings, line) = (chunk::outline(&page.document), passage.chunk.end_line);
        let around = headings.iter().rev().filter(|one| (one.start_line..=one.end_line).contains(&line));
        for section in around.map(Some).chain([None]) {
            let name = section.map_or(stem(&passage.path), |section| &section.title);
            let coverage = coverage_by(&[name]);
            let is_fit = match &best {
                Some((_, known)) => coverage > *known,
                None if unit == Unit::Several => coverage >= LEAST_COVERAGE_BY_HEADING,
                None => {
                    coverage > 0.0
                        || passage.is_same(&passages[0])
                            && section.is_none_or(|one| passage.chunk.title.ends_with(&one.title))
                }
            };
            let members = if is_fit { page.members(section, &headings, unit) } else { Vec::new() };
            if members.len() > 1 {
                best = page
                    .quote(members, room)
                    .map(|quote| (Quote { heading: Some(name.to_owned()), ..quote }, coverage));
            }
        }
    }
    best
}

/// The whole function that some code is in, if there is room for it.
pub fn function(corpus: &Corpus, quote: &Quote, room: usize) -> Option<Quote> {
    let (Piece { path, chunk, .. }, own) = (&quote.core, quote.core.location());
    let mut around = chunk
        .definitions
        .iter()
        .filter(|one| one.start_line <= own.end_line && own.start_line <= one.end_line);
    let function = around.find(|one| one.kind.is_callable())?;
    // Lines are copied straight from the file here, so none may hold a private key.
    let document = corpus.read_document(path).ok().filter(|document| document.withheld.is_empty())?;
    let place = Location { start_line: function.start_line, end_line: function.end_line, ..own };
    let code = place.lines_in(&document.text);
    if code.chars().count() > room || !code.contains(quote.core.excerpt().source().trim()) {
        return None;
    }
    let whole = Chunk::of_text(&place, &chunk.title, code.trim_end());
    let piece =
        Piece::of(path, &Excerpt { chunk: &whole, block: whole.blocks.first()?, range: 0..whole.text.len() });
    Some(Quote { heading: Some(function.title.clone()), ..Quote::of(piece.clone(), vec![piece]) })
}

/// Whether the question has all the words of one of a row's cells, if the quote is a row of a sheet.
pub fn names_row(query: &Query, quote: &Quote) -> Option<bool> {
    let (row, mut analyzer) = (quote.core.excerpt(), Analyzer::default());
    let asked = analyzer.words(&query.text);
    let is_named = |(_, cell): (String, String)| {
        let words = analyzer.words(&cell);
        !words.is_empty() && words.iter().all(|word| asked.contains(word))
    };
    (row.kind() == BlockKind::Row && row.chunk.division.row.is_some())
        .then(|| row.cells().into_iter().any(is_named))
}

/// The columns of a wide table that the question names, after the first, which names the rows.
fn named_columns(query: &Query, row: &Excerpt) -> Option<Vec<usize>> {
    let (mut analyzer, cells) = (Analyzer::default(), row.cells());
    let asked = analyzer.words(&query.text);
    let names: Vec<_> = cells.iter().map(|(column, _)| analyzer.words(column)).collect();
    // "Payload" names "Payload kg", but "level" names none of "Level 1" to "Level 5".
    let is_own = |word: &String| {
        names.iter().filter(|name| name.contains(word)).count() == 1
            && query.term(word).is_some()
            && word.is_ascii()
    };
    let is_named = |name: &[String]| {
        name.iter().any(is_own) || (!name.is_empty() && name.iter().all(|word| asked.contains(word)))
    };
    let named: Vec<_> = (1..cells.len()).filter(|&at| is_named(&names[at])).collect();
    (cells.len() > MOST_COLUMNS_SHOWN_WHOLE && !named.is_empty()).then_some([vec![0], named].concat())
}

/// The two columns that a question compares, for the rows that it names or else for all.
pub fn compared_columns(corpus: &Corpus, query: &Query, quote: &Quote, room: usize) -> Option<Quote> {
    let (core, mut analyzer) = (quote.core.excerpt(), Analyzer::default());
    let (header, columns) =
        (core.header()?, named_columns(query, &core).filter(|columns| columns.len() > 2)?);
    let (page, header_line) =
        (Page::around(corpus, &quote.core.path, &quote.core.chunk)?, header.locate("").start_line);
    let table = page.excerpts().filter(|(line, _)| *line > header_line).map(|(_, row)| row);
    let mut rows: Vec<_> = table.take_while(|row| row.kind() == BlockKind::Row).collect();
    let mut is_named = |row: &Excerpt| {
        row.cells().first().is_some_and(|(_, key)| query.coverage(&mut analyzer, &[key]) > 0.0)
    };
    if rows.iter().any(&mut is_named) {
        rows.retain(is_named);
    }
    let room = room * core.cells().len() / (columns.len() + 1);
    let mut whole = page.quote([header].into_iter().chain(rows).map(|row| vec![row]), room)?;
    whole.pieces.iter_mut().for_each(|piece| piece.columns = Some(columns.clone()));
    Some(whole)
}

/// Leaves out of the rows of each wide table the columns that have nothing to do with the question.
pub fn narrow_rows(query: &Query, quotes: &mut [Quote]) {
    let mut analyzer = Analyzer::default();
    let mut shown: Vec<(Location, Vec<usize>)> = Vec::new();
    for piece in quotes.iter().flat_map(|quote| &quote.pieces) {
        let row = piece.excerpt();
        let Some((header, mut columns)) = row.header().zip(named_columns(query, &row)) else { continue };
        let (cells, mut is_asked_about) =
            (row.cells(), |cell: &str| query.coverage(&mut analyzer, &[cell]) > 0.0);
        // Unless the question names the row, a column that it names may be a condition, and another one the answer.
        let is_lookup = cells.len() > MOST_COLUMNS_BESIDE_ASKED && is_asked_about(&cells[0].1);
        let mut is_shown =
            |cell: &str| is_asked_about(cell) || (!is_lookup && cell.chars().count() <= LONGEST_IDLE_CELL);
        columns.extend((0..cells.len()).filter(|&at| is_shown(&cells[at].1)));
        shown.push((header.locate(&piece.path), columns));
    }
    for piece in quotes.iter_mut().flat_map(|quote| &mut quote.pieces).filter(|piece| piece.columns.is_none())
    {
        let table =
            piece.excerpt().header().map_or_else(|| piece.location(), |header| header.locate(&piece.path));
        let columns: Vec<_> =
            shown.iter().filter(|(of, _)| *of == table).flat_map(|(_, columns)| columns.clone()).collect();
        piece.columns = Some(columns).filter(|columns| !columns.is_empty());
    }
}

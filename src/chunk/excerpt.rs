//! The smallest parts of a chunk that can be quoted alone: a sentence, a row, a field of front
//! matter, or a few lines of code.

use std::ops::Range;

use super::Chunk;
use super::block::{Block, BlockKind, bullet};
use super::sheet::column_names;
use super::tabular::{split_box, tick};
use super::visible::{CELL, without_markup};
use crate::location::Location;
use crate::text::{estimate_tokens, is_unspaced, lines_with_ranges, sentences, single_spaced, trimmed};

/// A short function or a command with its options fits.
const MOST_CODE_LINES: usize = 12;
/// Text without full stops, such as a log or a plain list, is quoted by the line past this.
const MOST_SENTENCE_TOKENS: usize = 160;
/// Editors and typesetters wrap Chinese at more characters than this, so a shorter line was ended on purpose.
const SHORTEST_WRAPPED_LINE: usize = 30;

#[derive(Clone, Debug)]
pub struct Excerpt<'a> {
    pub chunk: &'a Chunk,
    /// The block that it is all or part of.
    pub block: &'a Block,
    /// Within the chunk's text.
    pub range: Range<usize>,
}

impl Chunk {
    /// All that it says, in order. Comments and what is wholly struck out are not among them.
    pub fn excerpts(&self) -> Vec<Excerpt<'_>> {
        let mut excerpts = Vec::new();
        for block in &self.blocks {
            let text = &self.text[block.range.clone()];
            let parts = match block.kind {
                BlockKind::Comment => continue,
                BlockKind::Code => code_runs(text),
                BlockKind::Paragraph | BlockKind::Item => statements(text),
                // Tabs at the start of a row are empty cells.
                BlockKind::Header | BlockKind::Row if text.starts_with('\t') => {
                    std::iter::once(0..text.trim_end().len()).collect()
                }
                _ => vec![trimmed(text, 0..text.len())],
            };
            let start = block.range.start;
            excerpts.extend(parts.into_iter().map(|part| Excerpt {
                chunk: self,
                block,
                range: start + part.start..start + part.end,
            }));
        }
        // Rules and lone brackets say nothing.
        excerpts.retain(|excerpt| self.read(excerpt.range.clone(), None).contains(char::is_alphanumeric));
        excerpts
    }

    /// Its lines as a reader sees them, each with its number, without the headings that are in its title.
    pub fn body_lines(&self) -> Vec<(usize, String)> {
        let body = self.blocks.iter().find(|block| block.kind != BlockKind::Heading);
        let body_start = body.map_or(0, |block| block.range.start);
        let lines = lines_with_ranges(&self.text)
            .zip(self.start_line..)
            .filter(|((range, _), _)| range.end > body_start);
        let readable = lines.map(|((range, _), number)| (number, self.read(range, Some("~~"))));
        let with_borders = |(number, line): (usize, String)| match line.contains(CELL) {
            true => (number, row(&cells(&line))),
            false => (number, line.trim().to_owned()),
        };
        readable.map(with_borders).filter(|(_, line)| line.contains(char::is_alphanumeric)).collect()
    }

    /// The share of what a reader sees that only points elsewhere, as in a table of contents, or is a comment.
    pub fn hollow_share(&self) -> f32 {
        let letters = |range: &Range<usize>| {
            self.masked()
                .get(range.clone())
                .unwrap_or_default()
                .chars()
                .filter(|c| c.is_alphanumeric())
                .count()
        };
        let of_kind =
            |kind| self.blocks.iter().filter(move |block| block.kind == kind).map(|block| &block.range);
        let hollow: usize = self.links.iter().chain(of_kind(BlockKind::Comment)).map(letters).sum();
        if hollow == 0 {
            return 0.0;
        }
        let body =
            letters(&(0..self.text.len())).saturating_sub(of_kind(BlockKind::Heading).map(letters).sum());
        hollow as f32 / body.max(hollow) as f32
    }

    pub fn code_share(&self) -> f32 {
        let code = self.blocks.iter().filter(|block| block.kind == BlockKind::Code);
        code.map(|block| block.range.len()).sum::<usize>() as f32 / self.text.len().max(1) as f32
    }

    pub(super) fn masked(&self) -> &str {
        self.visible.as_deref().unwrap_or(&self.text)
    }

    /// A range without its markup. What is struck out stands between two `strike_mark`s, or is left out.
    fn read(&self, range: Range<usize>, strike_mark: Option<&str>) -> String {
        let part = |range: Range<usize>| without_markup(self.masked().get(range).unwrap_or_default(), CELL);
        let (mut text, mut at) = (String::new(), range.start);
        for struck in self.struck.iter().filter(|struck| struck.start < range.end && range.start < struck.end)
        {
            let struck = struck.start.max(at)..struck.end.min(range.end);
            text += &part(at..struck.start);
            at = struck.end;
            let struck = part(struck);
            match strike_mark {
                Some(mark) => text += &format!("{mark}{}{mark}", struck.trim_matches(' ')),
                None => text.extend(struck.matches(CELL)),
            }
        }
        text + &part(at..range.end)
    }
}

impl<'a> Excerpt<'a> {
    pub fn kind(&self) -> BlockKind {
        self.block.kind
    }

    /// The file's own text.
    pub fn source(&self) -> &'a str {
        &self.chunk.text[self.range.clone()]
    }

    pub fn locate(&self, path: &str) -> Location {
        self.chunk.locate(path, self.range.clone())
    }

    /// The bullet or number of the item that it opens.
    pub fn bullet(&self) -> Option<&'a str> {
        bullet(self.source())
            .filter(|_| self.kind() == BlockKind::Item && self.range.start == self.block.range.start)
    }

    /// How many `#` open a heading.
    pub fn heading_level(&self) -> usize {
        self.source().bytes().take_while(|&byte| byte == b'#').count()
    }

    /// Whether it is all or part of an item whose box is not ticked.
    pub fn is_open_task(&self) -> bool {
        self.kind() == BlockKind::Item && tick(&self.chunk.text[self.block.range.clone()]) == Some(false)
    }

    /// Lines of a Markdown table that were read without its header are parsed as a paragraph, and count too.
    pub fn is_in_table(&self) -> bool {
        self.kind() == BlockKind::Row
            || (self.kind() == BlockKind::Paragraph && self.source().starts_with('|'))
    }

    /// As a reader sees it: on one line unless it is code, with `~~` around what is struck out.
    pub fn text(&self) -> String {
        self.tidied(self.chunk.read(self.range.clone(), Some("~~")))
    }

    /// As [`Self::text`], without what is struck out.
    pub fn standing_text(&self) -> String {
        self.tidied(self.chunk.read(self.range.clone(), None))
    }

    /// What stands, as a model reads it best. A row becomes "Plan: Business, Seats: 50".
    pub fn as_prose(&self) -> String {
        if self.kind() != BlockKind::Row {
            return self.standing_text();
        }
        let named = |(column, cell): (String, String)| {
            if column.is_empty() { cell } else { format!("{column}: {cell}") }
        };
        self.cells()
            .into_iter()
            .filter(|(_, cell)| !cell.is_empty())
            .map(named)
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// As [`Self::as_prose`], with a task's box in words.
    pub fn as_statement(&self) -> String {
        let prose = self.as_prose();
        match split_box(&prose) {
            Some((true, task)) => format!("Done:{task}"),
            Some((false, task)) => format!("Not done yet:{task}"),
            None => prose,
        }
    }

    /// The header of a row's table, however far above it is.
    pub fn header(&self) -> Option<Self> {
        let before = self.chunk.blocks.iter().take_while(|block| block.range.start <= self.block.range.start);
        let (chunk, block) =
            match before.filter(|block| !matches!(block.kind, BlockKind::Row | BlockKind::Comment)).last() {
                Some(block) => (self.chunk, block),
                None => self.chunk.lead.as_deref().and_then(|lead| Some((lead, lead.blocks.first()?)))?,
            };
        (self.kind() == BlockKind::Row && block.kind == BlockKind::Header).then(|| Self {
            chunk,
            block,
            range: block.range.clone(),
        })
    }

    /// What stands in each cell of a row, after the name of its column, which may be empty.
    pub fn cells(&self) -> Vec<(String, String)> {
        let columns = self.header().as_ref().map(Self::standing_cells).unwrap_or_default();
        let skipped =
            if std::ptr::eq(self.block, &self.chunk.blocks[0]) { self.chunk.first_column } else { 0 };
        columns
            .into_iter()
            .skip(skipped)
            .chain(std::iter::repeat_with(String::new))
            .zip(self.standing_cells())
            .collect()
    }

    /// The cells of a header or a row, as [`Self::text`] shows them.
    pub fn shown_cells(&self) -> Vec<String> {
        self.split(&self.chunk.read(self.range.clone(), Some("~~")))
    }

    pub(super) fn standing_cells(&self) -> Vec<String> {
        self.split(&self.chunk.read(self.range.clone(), None))
    }

    /// A sheet's header may have several rows.
    fn split(&self, text: &str) -> Vec<String> {
        match self.kind() {
            BlockKind::Header if self.chunk.division.row.is_some() => {
                column_names(&Vec::from_iter(text.lines().map(cells)))
            }
            _ => cells(text),
        }
    }

    fn tidied(&self, text: String) -> String {
        match self.kind() {
            BlockKind::Code => self.source().to_owned(),
            BlockKind::Header | BlockKind::Row => row(&self.split(&text)),
            _ => {
                let text = single_spaced(&text.replace(CELL, " "));
                // Markdown's bullets are masked already, and those of plain text are not.
                let unmasked = self.bullet().filter(|_| self.chunk.visible.is_none());
                unmasked
                    .and_then(|bullet| text.strip_prefix(bullet))
                    .map_or(&*text, str::trim_start)
                    .to_owned()
            }
        }
    }
}

fn cells(row: &str) -> Vec<String> {
    let row = row.trim_start_matches([' ', '\t', '\n']);
    row.strip_prefix(CELL).unwrap_or(row).split(CELL).map(single_spaced).collect()
}

fn row(cells: &[String]) -> String {
    format!("| {} |", cells.join(" | "))
}

/// Runs of lines between blank lines, none too long to quote.
fn code_runs(code: &str) -> Vec<Range<usize>> {
    let lines: Vec<_> = lines_with_ranges(code).collect();
    let paragraphs = lines.split(|(_, line)| line.trim().is_empty()).filter(|lines| !lines.is_empty());
    let runs = paragraphs
        .flat_map(|lines| lines.chunks(lines.len().div_ceil(lines.len().div_ceil(MOST_CODE_LINES))));
    runs.map(|run| run[0].0.start..trimmed(code, run[run.len() - 1].0.clone()).end).collect()
}

/// The sentences of a paragraph, and its lines where those are statements of their own.
fn statements(paragraph: &str) -> Vec<Range<usize>> {
    let mut statements = Vec::new();
    for sentence in sentences(paragraph) {
        let text = &paragraph[sentence.clone()];
        let is_long = estimate_tokens(text) > MOST_SENTENCE_TOKENS;
        let lines: Vec<_> = lines_with_ranges(text).collect();
        let is_wrapped = |(range, _): &(Range<usize>, &str), (_, next): &(Range<usize>, &str)| {
            let whole_line =
                paragraph[..sentence.start + range.end - 1].rsplit('\n').next().unwrap_or_default();
            !is_long && !is_ended_on_purpose(whole_line.trim(), next.trim())
        };
        let place = |run: &[(Range<usize>, &str)]| {
            trimmed(paragraph, sentence.start + run[0].0.start..sentence.start + run[run.len() - 1].0.end)
        };
        statements.extend(lines.chunk_by(is_wrapped).map(place));
    }
    statements
}

/// Chinese notes often leave out the full stop, and lines such as "Owner: Li" have none in any language.
fn is_ended_on_purpose(line: &str, next: &str) -> bool {
    let has_label = |line: &str| {
        line.split_once(": ")
            .or(line.split_once('：'))
            .is_some_and(|(label, _)| label.split(' ').count() <= 3)
    };
    let is_short_chinese = line.contains(is_unspaced) && line.chars().count() < SHORTEST_WRAPPED_LINE;
    !line.ends_with([',', '，', '、', ':', '：'])
        && (is_short_chinese || (has_label(line) && has_label(next)))
}

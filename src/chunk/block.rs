//! A document as typed blocks. It is parsed into these once, and all that quotes, shows or checks
//! its text works from them.

use std::cell::OnceCell;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Chunk;
use super::annotation::{Annotation, Annotator};
use super::visible::CELL;
use crate::source::Document;
use crate::text::{count_newlines, lines_with_ranges, trimmed};

/// This much of what a lead-in announces goes with it. That is a screen of code or a short list.
const MOST_SEQUEL_BYTES: usize = 600;
/// A chunk leans on no more than the end of a paragraph.
const MOST_LEAD_IN_BYTES: usize = 400;
/// Each chunk of a table keeps the header, and counts the cells before its start. Longer rows are not read that way.
const MOST_ROW_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BlockKind {
    Heading,
    Paragraph,
    /// The first paragraph of a list item, from its bullet on.
    Item,
    /// The row that names a table's columns.
    Header,
    Row,
    /// Without its fences.
    Code,
    /// One key of the front matter, with its value.
    Field,
    /// An HTML comment or an earlier message that mail quotes, which can be found but is no part of what the document says.
    Comment,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredBlock", into = "StoredBlock")]
pub struct Block {
    pub kind: BlockKind,
    /// How many lists enclose it.
    pub depth: u8,
    pub range: Range<usize>,
}

/// Field names would take more room in the index than the blocks themselves.
type StoredBlock = (BlockKind, u8, usize, usize);

impl From<StoredBlock> for Block {
    fn from((kind, depth, start, end): StoredBlock) -> Self {
        Self { kind, depth, range: start..end }
    }
}

impl From<Block> for StoredBlock {
    fn from(Block { kind, depth, range }: Block) -> Self {
        (kind, depth, range.start, range.end)
    }
}

/// A parsed document. Each list is in reading order, and its ranges do not overlap.
#[derive(Default)]
pub struct Structure {
    pub blocks: Vec<Block>,
    /// The text with its markup masked, if it has any.
    pub visible: Option<String>,
    pub struck: Vec<Range<usize>>,
    pub links: Vec<Range<usize>>,
    /// Those of source code.
    pub comments: Vec<Range<usize>>,
    pub tables: Vec<Range<usize>>,
    /// A sheet's runs of rows, each with its header. Its tables may stand side by side, and so have no range.
    pub headed_rows: Vec<(Range<usize>, Range<usize>)>,
    /// The tags and links in the text, each with its offset.
    pub annotations: Vec<(usize, Annotation)>,
    /// What the front matter says of the whole document.
    pub declared: Vec<Annotation>,
    /// Found once a chunk needs the line of a block outside it.
    pub(super) line_ends: OnceCell<Vec<usize>>,
}

impl Structure {
    pub fn of_code(text: &str) -> Self {
        Self {
            blocks: vec![Block { kind: BlockKind::Code, depth: 0, range: 0..text.len() }],
            ..Self::default()
        }
    }

    /// Text without markup has paragraphs between blank lines, and items after bullets.
    pub fn of_plain_text(text: &str) -> Self {
        let (mut blocks, mut is_open) = (Vec::<Block>::new(), false);
        for (range, line) in lines_with_ranges(text) {
            let (range, is_item) = (trimmed(text, range), bullet(line).is_some());
            match blocks.last_mut() {
                _ if range.is_empty() => {}
                Some(open) if is_open && !is_item => open.range.end = range.end,
                _ => {
                    let kind = if is_item { BlockKind::Item } else { BlockKind::Paragraph };
                    blocks.push(Block { kind, depth: is_item.into(), range: range.clone() });
                }
            }
            is_open = !range.is_empty();
        }
        Self { blocks, annotations: Annotator::default().finish(text, 0), ..Self::default() }
    }

    /// A range of the text as a chunk that has no name yet, with the blocks outside it that it leans on.
    pub fn chunk(&self, document: &Document, range: Range<usize>, start_line: usize) -> Chunk {
        let text = &document.text;
        let placed = |part: Range<usize>, line| Chunk {
            division: document.division_at(part.start),
            ..self.slice(text, part, line)
        };
        let neighbour = |part: Range<usize>| {
            let line_ends =
                self.line_ends.get_or_init(|| text.match_indices('\n').map(|(at, _)| at).collect());
            let line = 1 + line_ends.partition_point(|&end| end < part.start);
            overlapping(&document.withheld, |key| key, &part).is_empty().then(|| Box::new(placed(part, line)))
        };
        let position = |offset| self.annotations.partition_point(|(at, _)| *at < offset);
        let annotations = self.annotations[position(range.start)..position(range.end)].iter();
        Chunk {
            annotations: annotations.map(|(at, annotation)| (at - range.start, annotation.clone())).collect(),
            lead: self.lead(text, &range).and_then(neighbour),
            sequel: self.sequel(text, &range).and_then(neighbour),
            ..placed(range, start_line)
        }
    }

    pub fn slice(&self, text: &str, range: Range<usize>, start_line: usize) -> Chunk {
        let own = &text[range.clone()];
        let clip = |part: &Range<usize>| {
            part.start.max(range.start) - range.start..part.end.min(range.end) - range.start
        };
        let blocks = &self.blocks[overlapping(&self.blocks, |block| &block.range, &range)];
        let clipped = |parts: &[Range<usize>]| -> Vec<_> {
            parts[overlapping(parts, |part| part, &range)].iter().map(clip).collect()
        };
        let visible = self.visible.as_ref().and_then(|visible| visible.get(range.clone()));
        Chunk {
            start_line,
            end_line: start_line + count_newlines(own),
            text: own.to_owned(),
            visible: visible.filter(|visible| *visible != own).map(str::to_owned),
            blocks: blocks.iter().map(|block| Block { range: clip(&block.range), ..*block }).collect(),
            first_column: self.first_column(blocks.first(), range.start),
            struck: clipped(&self.struck),
            links: clipped(&self.links),
            comments: clipped(&self.comments),
            is_code: !blocks.is_empty() && blocks.iter().all(|block| block.kind == BlockKind::Code),
            ..Chunk::default()
        }
    }

    /// The column at `offset`, in a row that was too long for one chunk.
    fn first_column(&self, block: Option<&Block>, offset: usize) -> usize {
        let before = || {
            let start = block.filter(|block| block.kind == BlockKind::Row)?.range.start;
            let visible = self.visible.as_ref()?;
            if offset.checked_sub(start)? > MOST_ROW_BYTES {
                return Some(usize::MAX);
            }
            // A cell that starts right at the offset counts, and the row's own first border does not.
            let next = visible.get(offset..)?.trim_start_matches([' ', '\n']);
            let before = visible.get(start..offset)?.trim_start_matches([' ', '\n']);
            let borders = before.strip_prefix(CELL).unwrap_or(before).matches(CELL).count();
            Some(borders + usize::from(!before.is_empty() && next.starts_with(CELL)))
        };
        before().unwrap_or(0)
    }

    /// The header of the table that the range starts in, or the paragraph that announces its list or code.
    fn lead(&self, text: &str, range: &Range<usize>) -> Option<Range<usize>> {
        let at = overlapping(&self.blocks, |block| &block.range, range).next()?;
        let lead = match self.blocks[at].kind {
            BlockKind::Row if !self.headed_rows.is_empty() => {
                let run = overlapping(&self.headed_rows, |(rows, _)| rows, &self.blocks[at].range).next()?;
                return Some(self.headed_rows[run].1.clone()).filter(|header| header.len() <= MOST_ROW_BYTES);
            }
            BlockKind::Row => {
                let table = overlapping(&self.tables, |table| table, &self.blocks[at].range).next()?;
                let blocks =
                    &self.blocks[overlapping(&self.blocks, |block| &block.range, &self.tables[table])];
                let first =
                    blocks.iter().find(|block| matches!(block.kind, BlockKind::Header | BlockKind::Row))?;
                return (first.kind == BlockKind::Header && first.range.len() <= MOST_ROW_BYTES)
                    .then(|| first.range.clone());
            }
            BlockKind::Item | BlockKind::Code => &self.blocks[at.checked_sub(1)?],
            _ => return None,
        };
        let start =
            lead.range.start.max(text.ceil_char_boundary(lead.range.end.saturating_sub(MOST_LEAD_IN_BYTES)));
        (self.blocks[at].range.start >= range.start && lead.announces(&self.blocks[at]))
            .then_some(start..lead.range.end)
    }

    /// The first lines of the list or code that the range's last paragraph announces.
    fn sequel(&self, text: &str, range: &Range<usize>) -> Option<Range<usize>> {
        let after = overlapping(&self.blocks, |block| &block.range, range).end;
        let (last, next) = (&self.blocks[after.checked_sub(1)?], self.blocks.get(after)?);
        let limit = text.floor_char_boundary(next.range.start + MOST_SEQUEL_BYTES);
        let run = self.blocks[after..].iter().take_while(|block| {
            (block.kind == next.kind || block.kind == BlockKind::Row) && block.range.start < limit
        });
        let end = match run.last()?.range.end {
            end if end <= limit => end,
            _ => next.range.start + text[next.range.start..limit].rfind('\n')?,
        };
        (last.range.end <= range.end && last.announces(next))
            .then_some(next.range.start..trimmed(text, next.range.start..end).end)
    }
}

impl Block {
    /// Whether `next` is the code, table or list that this block of prose opens.
    pub fn announces(&self, next: &Self) -> bool {
        matches!(self.kind, BlockKind::Paragraph | BlockKind::Item)
            && (matches!(next.kind, BlockKind::Code | BlockKind::Header)
                || (next.kind == BlockKind::Item && next.depth > self.depth))
    }
}

/// The bullet or number that opens a list item.
pub fn bullet(line: &str) -> Option<&str> {
    let (marker, _) = line.trim_start().split_once([' ', '\t'])?;
    let is_number = marker.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u8>().is_ok());
    (is_number || matches!(marker, "-" | "*" | "+" | "•")).then_some(marker)
}

/// The positions of the sorted parts that overlap a range.
fn overlapping<T>(parts: &[T], range_of: impl Fn(&T) -> &Range<usize>, range: &Range<usize>) -> Range<usize> {
    let first = parts.partition_point(|part| range_of(part).end <= range.start);
    first..first + parts[first..].partition_point(|part| range_of(part).start < range.end)
}

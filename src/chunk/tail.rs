//! The last chunks of a large log or CSV file, which can be made again without dividing all that comes before them.

use serde::{Deserialize, Serialize};

use super::Chunk;
use crate::source::{Document, FileType};
use crate::text::count_newlines;

/// A file with fewer is read again whole in a few milliseconds.
const FEWEST_CHUNKS: usize = 200;
/// These are read with the tail, since a table's title and header are among them.
const HEAD_CHUNKS: usize = 3;
/// Added text may change how the last chunk or two are packed.
const FEWEST_TAIL_CHUNKS: usize = 4;
/// The first line of a tail may fit into the head's last chunk, which shifts every cut. Then an earlier start is tried.
const STARTS_TRIED: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tail {
    /// The offset at which the head ends.
    head_end: usize,
    /// The offset at which it starts, which is that of a line.
    pub start: usize,
    pub start_line: usize,
    start_row: Option<usize>,
    pub chunks_before: usize,
}

impl Tail {
    /// Nothing for a kind of file in which later text can change earlier chunks, as a link's definition does in Markdown.
    pub fn of(document: &Document, chunks: &[Chunk]) -> Option<Self> {
        if !matches!(document.file_type, FileType::Text | FileType::Delimited) || chunks.len() < FEWEST_CHUNKS
        {
            return None;
        }
        let whole = Self { head_end: 0, start: 0, start_line: 1, start_row: None, chunks_before: 0 };
        let head_end = whole.offset_of_line(document, chunks[HEAD_CHUNKS].start_line)?;
        Self { head_end, ..whole }.advanced(document, chunks)
    }

    /// A later tail among this one's chunks, once those are many. It has been seen to give those very chunks again.
    pub fn advanced(&self, document: &Document, chunks: &[Chunk]) -> Option<Self> {
        let latest = chunks.len().checked_sub(FEWEST_TAIL_CHUNKS).filter(|&at| at > STARTS_TRIED)?;
        (1..=latest).rev().take(STARTS_TRIED).find_map(|at| {
            let Chunk { start_line, ref division, .. } = chunks[at];
            let tail = Self {
                start: self.offset_of_line(document, start_line)?,
                start_line,
                start_row: division.row,
                chunks_before: self.chunks_before + at,
                ..*self
            };
            (chunks[at - 1].end_line < start_line && tail.chunks(document)? == chunks[at..]).then_some(tail)
        })
    }

    /// The chunks from its start on, of a document whose text before that is as it was.
    pub fn chunks(&self, document: &Document) -> Option<Vec<Chunk>> {
        let (head, tail) = (document.text.get(..self.head_end)?, document.text.get(self.start..)?);
        if document.withheld.iter().any(|key| key.start < self.head_end || key.end > self.start) {
            return None;
        }
        let abridged = Document::of_text(document.file_type, [head, tail].concat()).with_rows();
        let (mut chunks, first_line) = (super::chunks(&abridged), count_newlines(head) + 1);
        let mut chunks = chunks.split_off(chunks.iter().position(|chunk| chunk.end_line >= first_line)?);
        let first_row = chunks.first().filter(|first| first.start_line == first_line)?.division.row;
        let lines_left_out = self.start_line.checked_sub(first_line)?;
        let rows_left_out = self.start_row.unwrap_or(0).checked_sub(first_row.unwrap_or(0))?;
        let move_down = |chunk: &mut Chunk| {
            if chunk.start_line >= first_line {
                chunk.start_line += lines_left_out;
                chunk.end_line += lines_left_out;
                chunk.division.row = chunk.division.row.map(|row| row + rows_left_out);
            }
        };
        for chunk in &mut chunks {
            chunk.lead.iter_mut().chain(&mut chunk.sequel).for_each(|neighbour| move_down(neighbour));
            move_down(chunk);
        }
        Some(chunks)
    }

    /// Of a line after its first.
    fn offset_of_line(&self, document: &Document, line: usize) -> Option<usize> {
        let mut line_ends = document.text.get(self.start..)?.match_indices('\n');
        Some(self.start + line_ends.nth(line.checked_sub(self.start_line + 1)?)?.0 + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tail_of_a_growing_file_has_the_chunks_of_the_whole() {
        for (path, seed) in [("app.log", 1), ("app.log", 2), ("orders.csv", 3), ("orders.csv", 4)] {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut lines = |count: usize| -> String {
                let line = |_| {
                    let note = ["paid", "\"late, and\nlost\"", "已退款", "sent by ship"][random.usize(..4)];
                    format!("{},Customer {},{note},{}\n", random.u32(..), random.u8(..), random.u16(..))
                };
                (0..count).map(line).collect()
            };
            let read = |text: &str| Document::of_text(FileType::of(path), text.to_owned()).with_rows();
            let mut text = format!("Order,Customer,Note,Amount\n{}", lines(4000));
            let mut chunks = crate::chunk::chunks(&read(&text));
            let mut tail = Tail::of(&read(&text), &chunks).unwrap();
            let first = tail;
            for added in [1, 0, 7, 1, 120, 30] {
                text += &lines(added);
                let (document, own) = (read(&text), tail.chunks(&read(&text)).unwrap());
                chunks.splice(tail.chunks_before.., own.clone());
                assert!(chunks == crate::chunk::chunks(&document), "{path}, seed {seed}, {added} added");
                tail = tail.advanced(&document, &own).unwrap_or(tail);
            }
            assert!(tail.start > first.start);
        }
    }

    #[test]
    fn a_table_whose_header_is_not_in_the_head_has_no_tail() {
        let rows =
            |name: &str| (0..3000).map(|row| format!("{name} {row},{row},{}\n", row * 7)).collect::<String>();
        let text = format!("Item,Price,Tax\n{}\nTown,Area,People\n{}", rows("Tea"), rows("Lund"));
        let document = Document::of_text(FileType::Delimited, text).with_rows();
        let chunks = crate::chunk::chunks(&document);
        assert!(chunks.len() > FEWEST_CHUNKS && chunks.last().unwrap().tags == "Town Area People");
        assert_eq!(Tail::of(&document, &chunks), None);
    }
}

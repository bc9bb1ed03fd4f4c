//! Joining small blocks of text into chunks, and breaking up the blocks that are too large.

use std::ops::Range;

use text_splitter::{ChunkConfig, ChunkSizer, TextSplitter};

use crate::masking::keep_whole;
use crate::text::{estimate_tokens, is_unspaced, trimmed};

/// No chunk is longer than this, however much of it is markup or white space.
const MOST_BYTES_PER_TOKEN: usize = 24;
/// The splitter's time grows faster than its input, so it is fed this much at a time.
const SPLITTER_BYTES: usize = 64 << 10;

/// A place where a chunk may start.
#[derive(Clone, Copy)]
pub struct Cut {
    pub offset: usize,
    /// A new subject starts here, so a chunk should too.
    pub is_firm: bool,
}

pub fn size(text: &str) -> usize {
    estimate_tokens(text).max(text.len() / MOST_BYTES_PER_TOKEN)
}

/// Divides `range` into consecutive ranges of about `limit` tokens, at the sorted `cuts` where it can.
pub fn pack(text: &str, range: Range<usize>, cuts: &[Cut], limit: usize) -> Vec<Range<usize>> {
    // A scrap this small says little alone, so its neighbour may run over the limit to take it in.
    let scrap = limit / 5;
    let mut packed: Vec<(Range<usize>, usize)> = Vec::new();
    let first = Cut { offset: range.start, is_firm: false };
    let inner = cuts.iter().filter(|cut| range.start < cut.offset && cut.offset < range.end);
    let ends = inner.clone().map(|cut| cut.offset).chain([range.end]);
    for (cut, end) in std::iter::once(&first).chain(inner).zip(ends) {
        for (index, (block, tokens)) in fitting_blocks(text, cut.offset..end, limit).into_iter().enumerate() {
            let is_firm = cut.is_firm && index == 0;
            let is_last_scrap = block.end == range.end && tokens < scrap && !is_firm;
            match packed.last_mut() {
                Some((open, held))
                    if *held < scrap || is_last_scrap || (!is_firm && *held + tokens <= limit) =>
                {
                    open.end = block.end;
                    *held += tokens;
                }
                _ => packed.push((block, tokens)),
            }
        }
    }
    // A chunk is masked alone when it goes out.
    let mut starts: Vec<_> = packed.iter().map(|(block, _)| block.start - range.start).collect();
    keep_whole(&text[range.clone()], starts.get_mut(1..).unwrap_or_default());
    let starts = starts.iter().map(|start| range.start + start);
    let ends = starts.clone().skip(1).chain([range.end]);
    starts.zip(ends).map(|(start, end)| start..end).filter(|chunk| !chunk.is_empty()).collect()
}

/// The block with its size if it fits, or else its paragraphs, lines, sentences or words that do.
fn fitting_blocks(text: &str, block: Range<usize>, limit: usize) -> Vec<(Range<usize>, usize)> {
    let tokens = size(&text[block.clone()]);
    if tokens <= limit {
        return vec![(block, tokens)];
    }
    let splitter = TextSplitter::new(ChunkConfig::new(limit).with_sizer(Estimate).with_trim(false));
    let mut blocks = Vec::new();
    let mut start = block.start;
    while start < block.end {
        let end = text.floor_char_boundary(start + SPLITTER_BYTES).min(block.end);
        // The splitter would look up all the words of a run in a dictionary, once for each chunk.
        let run = first_unspaced_run(&text[start..end], limit);
        if let Some(run) = run.as_ref().filter(|run| run.start == 0) {
            blocks.push((start..start + run.end, limit));
            start += run.end;
            continue;
        }
        let is_cut_off = end < block.end && run.is_none();
        let end = run.map_or(end, |run| start + run.start);
        let mut found: Vec<_> = splitter.chunk_indices(&text[start..end]).collect();
        // The last part ends where the feed did, not where the text suggests, so it is fed again.
        let unfinished = if is_cut_off && found.len() > 1 { found.pop() } else { None };
        blocks.extend(found.iter().map(|(at, part)| (start + at..start + at + part.len(), size(part))));
        start = unfinished.map_or(end, |(at, _)| start + at);
    }
    blocks
}

/// The first `length` characters in a row with no space or punctuation, in a script that does without spaces.
fn first_unspaced_run(text: &str, length: usize) -> Option<Range<usize>> {
    let (mut start, mut count) = (0, 0);
    if text.is_ascii() {
        return None;
    }
    text.char_indices().find_map(|(at, c)| {
        let end = at + c.len_utf8();
        (start, count) = if is_unspaced(c) { (start, count + 1) } else { (end, 0) };
        (count == length).then_some(start..end)
    })
}

/// The parts of `range` that lie outside the sorted `gaps`.
pub fn around(text: &str, range: Range<usize>, gaps: &[Range<usize>]) -> Vec<Range<usize>> {
    let gaps = gaps.iter().filter(|gap| gap.start < range.end && range.start < gap.end);
    let starts = [range.start].into_iter().chain(gaps.clone().map(|gap| gap.end));
    let parts = starts.zip(gaps.map(|gap| gap.start).chain([range.end])).filter(|(start, end)| start < end);
    parts.filter_map(|(start, end)| tidy(text, start..end)).collect()
}

/// The range without blank lines at its ends, keeping its first line's indentation.
pub fn tidy(text: &str, range: Range<usize>) -> Option<Range<usize>> {
    let range = text.floor_char_boundary(range.start)..text.floor_char_boundary(range.end);
    let content = trimmed(text, range.clone());
    let line_start =
        text[range.start..content.start].rfind('\n').map_or(range.start, |at| range.start + at + 1);
    (!content.is_empty()).then_some(line_start..content.end)
}

struct Estimate;

impl ChunkSizer for Estimate {
    fn size(&self, chunk: &str) -> usize {
        size(chunk)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chinese_without_a_break_is_cut_by_count_and_not_by_dictionary() {
        let text = format!("前言。{}", "连接池耗尽以后重新启动服务".repeat(100));
        let blocks = fitting_blocks(&text, 0..text.len(), 400);
        let lengths: Vec<_> = blocks.iter().map(|(block, _)| text[block.clone()].chars().count()).collect();
        assert_eq!(lengths, [3, 400, 400, 400, 100]);
    }
}

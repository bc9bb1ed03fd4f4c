//! The smallest parts of a passage that can be quoted alone: a sentence, a table row, a list item,
//! or a few lines of code.

use std::ops::Range;

use super::Citation;
use crate::chunk::{Chunk, plain_text};
use crate::source::FileType;
use crate::text::{count_newlines, estimate_tokens, lines_with_ranges, sentences, single_spaced, trimmed};

/// A short function or a command with its options fits.
const MOST_CODE_LINES: usize = 12;
/// Text without full stops, such as a log or a plain list, is quoted by the line past this.
const MOST_SENTENCE_TOKENS: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Heading,
    Sentence,
    /// A sentence that opens a list item.
    Item,
    Row,
    Code,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Excerpt {
    /// Within the passage's text.
    pub range: Range<usize>,
    pub shape: Shape,
}

pub fn excerpts(chunk: &Chunk) -> Vec<Excerpt> {
    let text = &chunk.text;
    let mut excerpts = Vec::new();
    for (block, shape) in if chunk.is_code { vec![(0..text.len(), Shape::Code)] } else { blocks(text) } {
        let within = |range: Range<usize>| block.start + range.start..block.start + range.end;
        match shape {
            Shape::Code => excerpts.extend(
                code_runs(&text[block.clone()]).into_iter().map(|run| Excerpt { range: within(run), shape }),
            ),
            Shape::Heading | Shape::Row => excerpts.push(Excerpt { range: trimmed(text, block), shape }),
            Shape::Sentence | Shape::Item => {
                let parts = sentences(&text[block.clone()])
                    .into_iter()
                    .flat_map(|sentence| by_line_if_long(text, within(sentence)));
                excerpts.extend(parts.enumerate().map(|(at, range)| Excerpt {
                    range,
                    shape: if at == 0 { shape } else { Shape::Sentence },
                }));
            }
        }
    }
    // Rules, table borders and lone brackets say nothing.
    excerpts.retain(|excerpt| text[excerpt.range.clone()].contains(char::is_alphanumeric));
    excerpts
}

/// The text of a range as a reader sees it.
pub fn readable(path: &str, chunk: &Chunk, excerpt: &Excerpt) -> String {
    let text = &chunk.text[excerpt.range.clone()];
    let plain = match excerpt.shape {
        Shape::Code => return text.to_owned(),
        _ if FileType::of(path).reads_as_markdown() => {
            plain_text(&text.lines().map(str::trim_start).collect::<Vec<_>>().join("\n"))
        }
        _ => text.to_owned(),
    };
    single_spaced(&plain)
}

/// Cites a range of a passage's text. The quote comes from the passage, so it cannot be wrong.
pub fn cite(id: usize, path: &str, chunk: &Chunk, range: Range<usize>) -> Citation {
    let start_line = chunk.start_line + count_newlines(&chunk.text[..range.start]);
    let quote = chunk.text[range].to_owned();
    let (page, cell) = (chunk.division.page, chunk.division.cell);
    Citation {
        id,
        path: path.to_owned(),
        start_line,
        end_line: start_line + count_newlines(&quote),
        page,
        cell,
        quote,
    }
}

/// Reads by the line, since a passage may start in the middle of a list or a table.
fn blocks(text: &str) -> Vec<(Range<usize>, Shape)> {
    let mut blocks: Vec<(Range<usize>, Shape)> = Vec::new();
    let (mut is_fenced, mut is_open) = (false, false);
    for (range, line) in lines_with_ranges(text) {
        let line = line.trim();
        let is_fence = line.starts_with("```") || line.starts_with("~~~");
        is_fenced ^= is_fence;
        if is_fence || (line.is_empty() && !is_fenced) {
            is_open = false;
            continue;
        }
        let shape = if is_fenced { Shape::Code } else { shape_of(line) };
        match blocks.last_mut().filter(|_| is_open && matches!(shape, Shape::Code | Shape::Sentence)) {
            Some((open, _)) => open.end = range.end,
            None => blocks.push((range, shape)),
        }
        is_open = !matches!(shape, Shape::Heading | Shape::Row);
    }
    blocks
}

fn shape_of(line: &str) -> Shape {
    let (marker, _) = line.split_once(' ').unwrap_or_default();
    let is_number = marker
        .strip_suffix(['.', ')'])
        .is_some_and(|number| number.len() <= 2 && number.parse::<u8>().is_ok());
    match marker {
        _ if line.starts_with('|') => Shape::Row,
        _ if !marker.is_empty() && marker.bytes().all(|byte| byte == b'#') => Shape::Heading,
        _ if is_number || matches!(marker, "-" | "*" | "+" | "•") => Shape::Item,
        _ => Shape::Sentence,
    }
}

/// Runs of lines between blank lines, none too long to quote.
fn code_runs(code: &str) -> Vec<Range<usize>> {
    let lines: Vec<_> = lines_with_ranges(code).collect();
    let paragraphs = lines.split(|(_, line)| line.trim().is_empty()).filter(|lines| !lines.is_empty());
    let runs = paragraphs
        .flat_map(|lines| lines.chunks(lines.len().div_ceil(lines.len().div_ceil(MOST_CODE_LINES))));
    runs.map(|run| run[0].0.start..trimmed(code, run[run.len() - 1].0.clone()).end).collect()
}

fn by_line_if_long(text: &str, sentence: Range<usize>) -> Vec<Range<usize>> {
    if estimate_tokens(&text[sentence.clone()]) <= MOST_SENTENCE_TOKENS {
        return vec![sentence];
    }
    let lines = lines_with_ranges(&text[sentence.clone()]);
    lines.map(|(line, _)| trimmed(text, sentence.start + line.start..sentence.start + line.end)).collect()
}

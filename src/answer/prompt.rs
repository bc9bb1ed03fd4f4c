//! What the model is shown: the best passages that fit, numbered by sentence and fenced as data.

use std::sync::LazyLock;

use regex::Regex;

use super::Rejected;
use super::evidence::{Evidence, Passage};
use crate::chunk::{BlockKind, Chunk};
use crate::search::Ranked;
use crate::text::{digest, estimate_tokens, single_spaced};

/// A heading or a blank line between two chunks does not part them.
const WIDEST_GAP: usize = 2;
const LONGEST_REPEATED_CLAIM: usize = 300;

/// A chunk that a model may be shown, with its file's path.
pub type Placed = (String, Chunk);

pub fn system(has_schema: bool, may_look: bool, has_tables: bool) -> String {
    let (format, looking) = match has_schema {
        true => (include_str!("prompts/json.txt"), include_str!("prompts/look_in_json.txt")),
        false => (include_str!("prompts/prose.txt"), include_str!("prompts/look.txt")),
    };
    let querying = if has_tables { include_str!("prompts/tables.txt") } else { "" };
    let tools = if may_look { [looking, querying].concat() } else { String::new() };
    [include_str!("prompts/system.txt"), format, &tools].concat()
}

/// `first`, and as many of the first chunks as leave the message within `budget` tokens.
pub fn pack(question: &str, first: &Evidence, chunks: &[Placed], budget: usize) -> Evidence {
    let mut taken = Vec::new();
    let joined =
        |taken: &[&Placed]| joined(first.clone(), taken.iter().map(|(path, chunk)| (path.as_str(), chunk)));
    let fits = |taken: &[&Placed]| tokens(&message(question, &joined(taken))) <= budget;
    if fits(&Vec::from_iter(chunks)) {
        return joined(&Vec::from_iter(chunks));
    }
    for chunk in chunks {
        taken.push(chunk);
        if !fits(&taken) {
            taken.pop();
        }
    }
    joined(&taken)
}

/// Errs high: many LLMs spend more than one token on a Chinese character.
pub fn tokens(text: &str) -> usize {
    estimate_tokens(text) + text.chars().filter(|c| !c.is_ascii()).count() / 2
}

pub fn merged(hits: &[&Ranked]) -> Evidence {
    joined(Evidence::default(), hits.iter().map(|hit| (hit.path.as_str(), &hit.chunk)))
}

/// Neighbours become one passage, which stands where the first of them did.
fn joined<'a>(mut evidence: Evidence, chunks: impl Iterator<Item = (&'a str, &'a Chunk)>) -> Evidence {
    let mut by_place: Vec<_> = chunks.enumerate().collect();
    by_place.sort_by_key(|(_, (path, chunk))| (*path, chunk.start_line));
    let mut runs: Vec<_> = by_place
        .chunk_by(|(_, (path, one)), (_, (next_path, next))| {
            path == next_path && next.start_line <= one.end_line + WIDEST_GAP
        })
        .collect();
    runs.sort_by_key(|run| run.iter().map(|&(rank, _)| rank).min());
    for run in runs {
        let chunks = run.iter().map(|&(_, (_, chunk))| chunk.clone()).collect();
        evidence.add(Passage { path: run[0].1.0.to_owned(), chunks });
    }
    evidence
}

pub fn message(question: &str, evidence: &Evidence) -> String {
    format!("{}\n\nQuestion: {question}", fenced(evidence))
}

/// Only kb's own markers start a line, so a file cannot pose as another source. The fence is named
/// after a hash of what it holds, so a file cannot close it.
pub fn fenced(evidence: &Evidence) -> String {
    let mut body = String::new();
    for (passage, number) in evidence.passages().iter().zip(1..) {
        body += &format!("\n[{number}] {}\n", inert(&passage.path));
        let (mut title, mut columns) = ("", String::new());
        for sentence in evidence.sentences(number) {
            if sentence.chunk.title != title {
                title = &sentence.chunk.title;
                body += &format!("Section: {}\n", inert(title));
            }
            if sentence.excerpt.kind() == BlockKind::Header {
                columns.clone_from(&sentence.text);
            } else if let Some(header) = sentence.excerpt.header().filter(|header| header.text() != columns) {
                columns = header.text();
                body += &format!("Columns: {}\n", inert(&columns));
            }
            let text = match sentence.excerpt.kind() {
                BlockKind::Code => sentence.text.lines().flat_map(|line| ["\n    ", line]).collect(),
                _ => format!(" {}", inert(&sentence.text)),
            };
            body += &format!("[{}]{text}\n", sentence.marker);
        }
    }
    for table in &evidence.tables {
        body += &format!("\nTable {}\n", Vec::from_iter(table.lines().map(inert)).join("\n  "));
    }
    let fence = format!("evidence-{:012x}", digest(&[body.as_bytes()]) >> 16);
    format!("<{fence}>{body}</{fence}>")
}

/// On one line, and with a file's own footnote marks made unlike kb's markers.
fn inert(text: &str) -> String {
    static FOOTNOTE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(^|\W)\[([0-9.]+)\]").expect("the pattern is valid"));
    FOOTNOTE.replace_all(&single_spaced(text), "$1(note $2)").into_owned()
}

/// Asks for the failed claims again, as many of them as `budget` tokens allow.
pub fn repair(failed: &[Rejected], budget: usize) -> String {
    with_failures(include_str!("prompts/repair.txt"), failed, budget)
}

pub fn repair_data(failed: &[Rejected], budget: usize) -> String {
    with_failures(include_str!("prompts/repair_data.txt"), failed, budget)
}

fn with_failures(request: &str, failed: &[Rejected], budget: usize) -> String {
    let mut message = request.to_owned();
    for Rejected { text, reason } in failed {
        let line = format!("- {:?}: {reason}\n", &text[..text.floor_char_boundary(LONGEST_REPEATED_CLAIM)]);
        if tokens(&message) + tokens(&line) <= budget {
            message += &line;
        }
    }
    message
}

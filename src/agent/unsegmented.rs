//! Opens the answers that the first two releases saved, which have a text and no segments.

use std::sync::LazyLock;

use regex::Regex;

use crate::answer::{AnswerMode, Segment, SegmentKind, Shape};

static QUOTE: LazyLock<Regex> = LazyLock::new(|| {
    let code = r"`{3,}\n(?<code>(?s:.*?))\n`{3,}\n\[(?<code_id>[0-9]+)\]";
    let line = r"(?<bullet>- |[0-9]+[.)] )?(?<text>.+?)(?: \[(?<id>[0-9]+)\])?";
    Regex::new(&format!(r"(?m)(?<gap>\n*)(?:{code}|{line})$")).expect("the pattern is valid")
});

pub fn segments(mode: AnswerMode, text: &str, unchecked: &[String]) -> Vec<Segment> {
    match mode {
        AnswerMode::Quoted => quotes(text),
        AnswerMode::Generated => sentences(text, unchecked),
    }
}

fn quotes(text: &str) -> Vec<Segment> {
    let mut segments: Vec<Segment> = Vec::new();
    for found in QUOTE.captures_iter(text) {
        let [gap, code, code_id, bullet, text, id] = ["gap", "code", "code_id", "bullet", "text", "id"]
            .map(|name| found.name(name).map_or("", |part| part.as_str()));
        let (lead, is_under_row) = (
            [gap, bullet].concat(),
            gap == "\n" && segments.last().is_some_and(|last| !last.cells.is_empty()),
        );
        let segment = match text.strip_prefix("| ").and_then(|row| row.strip_suffix(" |")) {
            Some(row) => {
                let shape = if is_under_row { Shape::Row } else { Shape::Header };
                Segment::of_cells(shape, &lead, row.split(" | ").map(str::to_owned).collect())
            }
            None if code_id.is_empty() => Segment::new(SegmentKind::Quote, Shape::Text, &lead, text),
            None => Segment::new(SegmentKind::Quote, Shape::Code, &lead, code),
        };
        segments.push(segment.citing([code_id, id].concat().parse().ok()));
    }
    segments
}

/// What lies between the unchecked sentences keeps its markers in its text.
fn sentences(mut text: &str, unchecked: &[String]) -> Vec<Segment> {
    let mut segments = Vec::new();
    for sentence in unchecked {
        let mut places =
            text.match_indices(sentence.as_str()).map(|(start, _)| (start, start + sentence.len()));
        let Some((start, end)) = places.find(|&(_, end)| !text[end..].starts_with(" [")) else { continue };
        let (stated, lead) = match &text[..start] {
            before if before.contains(char::is_alphabetic) => (before, ""),
            before => ("", before),
        };
        segments
            .extend((!stated.is_empty()).then(|| Segment::new(SegmentKind::Stated, Shape::Text, "", stated)));
        let shape = if sentence.ends_with(['`', '~', '|']) { Shape::Code } else { Shape::Text };
        segments.push(Segment::new(SegmentKind::Unchecked, shape, lead, sentence));
        text = &text[end..];
    }
    segments.push(Segment::new(SegmentKind::Stated, Shape::Text, "", text));
    segments
}

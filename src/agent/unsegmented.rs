//! Opens the answers that the first two releases saved, which have a text and no segments.

use std::sync::LazyLock;

use regex::Regex;

use crate::answer::{AnswerMode, Segment, SegmentKind, Shape};

static QUOTE: LazyLock<Regex> = LazyLock::new(|| {
    let code = r"`{3,}\n(?<code>(?s:.*?))\n`{3,}\n\[(?<code_id>[0-9]+)\]";
    let line = r"(?<bullet>- |[0-9]+[.)] )?(?<text>.+?)(?: \[(?<id>[0-9]+)\])?";
    Regex::new(&format!(r"(?m)(?<gap>\n*)(?:{code}|{line})$")).expect("the pattern is valid")
});

static MARKERS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"([ \n])((?:\[[0-9]+\])+)").expect("the pattern is valid"));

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
        segments.extend(cited(stated));
        let shape = if sentence.ends_with(['`', '~', '|']) { Shape::Code } else { Shape::Text };
        segments.push(Segment::new(SegmentKind::Unchecked, shape, lead, sentence));
        text = &text[end..];
    }
    segments.extend(cited(text));
    segments
}

/// Cuts a text at its markers. Those of a block of code stand on the line after it.
fn cited(text: &str) -> Vec<Segment> {
    let stated = |shape, words: &str| {
        let (lead, words) = words.split_at(words.len() - words.trim_start().len());
        Segment::new(SegmentKind::Stated, shape, lead, words)
    };
    let (mut segments, mut taken) = (Vec::new(), 0);
    for found in MARKERS.captures_iter(text) {
        let shape = if &found[1] == "\n" { Shape::Code } else { Shape::Text };
        let ids = found[2].split(['[', ']']).filter_map(|id| id.parse().ok());
        segments.push(stated(shape, &text[taken..found.get_match().start()]).citing(ids));
        taken = found.get_match().end();
    }
    segments.extend((taken < text.len()).then(|| stated(Shape::Text, &text[taken..])));
    segments
}

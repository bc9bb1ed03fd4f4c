//! Setting quotes out as an answer: each passage's together, in the order that the file has them.

use super::quote::Quote;
use crate::answer::{Citation, Segment, SegmentKind, Shape};
use crate::chunk::{BlockKind, Excerpt};

/// The answer and its citations. The passage of the first quote comes first.
pub fn lay_out(quotes: &[&Quote]) -> (Vec<Segment>, Vec<Citation>) {
    let (mut segments, mut citations) = (Vec::new(), Vec::new());
    for (path, mut parts) in by_section(quotes) {
        let place = |part: &Excerpt| (part.locate(path).start_line, part.range.start);
        parts.sort_by_key(place);
        parts.dedup_by_key(|part| (part.locate(path).start_line, part.source()));
        let mut gap = if segments.is_empty() { "" } else { "\n\n" };
        for run in parts.chunk_by(runs_on) {
            let whole = Excerpt { range: run[0].range.start..run[run.len() - 1].range.end, ..run[0].clone() };
            let id = citations.len() + 1;
            segments.push(segment(&whole, gap, parts.len() > run.len()).citing([id]));
            gap = "\n";
            let citation = Citation::of(id, path, whole.chunk, whole.range);
            citations.push(citation);
        }
    }
    (segments, citations)
}

/// A long table is several passages, and its rows still belong together.
fn by_section<'a>(quotes: &[&Quote<'a>]) -> Vec<(&'a str, Vec<Excerpt<'a>>)> {
    let mut sections: Vec<(_, Vec<_>)> = Vec::new();
    for quote in quotes {
        let section = (quote.passage.path.as_str(), &quote.passage.chunk.title);
        match sections.iter_mut().find(|(known, _)| *known == section) {
            Some((_, parts)) => parts.extend_from_slice(&quote.parts),
            None => sections.push((section, quote.parts.clone())),
        }
    }
    sections.into_iter().map(|((path, _), parts)| (path, parts)).collect()
}

/// Whether two excerpts read as one: neighbours in a block, unless a line's end parts them. Only
/// code, and sentences with a space between them, are wrapped by chance.
fn runs_on(one: &Excerpt, next: &Excerpt) -> bool {
    let between =
        one.chunk.text.get(one.range.end..next.range.start).filter(|_| std::ptr::eq(one.block, next.block));
    let has_stop = one.kind() == BlockKind::Code || one.text().ends_with(['.', '!', '?']);
    between.is_some_and(|between| between.trim().is_empty() && (has_stop || !between.contains('\n')))
}

fn segment(excerpt: &Excerpt, gap: &str, has_company: bool) -> Segment {
    let lead = match excerpt.bullet() {
        Some(number) if number.starts_with(|c: char| c.is_ascii_digit()) => format!("{gap}{number} "),
        Some(_) if has_company => format!("{gap}- "),
        _ => gap.to_owned(),
    };
    let (shape, text) = match excerpt.kind() {
        BlockKind::Code => (Shape::Code, dedented(&excerpt.text())),
        BlockKind::Header => return Segment::of_cells(Shape::Header, &lead, excerpt.shown_cells()),
        BlockKind::Row => return Segment::of_cells(Shape::Row, &lead, excerpt.shown_cells()),
        _ => (Shape::Text, excerpt.text()),
    };
    Segment::new(SegmentKind::Quote, shape, &lead, text)
}

fn dedented(code: &str) -> String {
    let indentation = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let common = code.lines().filter(|line| !line.trim().is_empty()).map(indentation).min().unwrap_or(0);
    code.lines().map(|line| line.get(common..).unwrap_or_default()).collect::<Vec<_>>().join("\n")
}

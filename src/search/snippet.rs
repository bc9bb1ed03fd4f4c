//! Which lines of a hit show why it matched? The terminal, the page and the tools all ask here.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use unicode_width::UnicodeWidthChar;

use super::{Query, Ranked};
use crate::chunk::{Chunk, front_matter};
use crate::collection::Corpus;
use crate::source::FileType;
use crate::text::{Analyzer, Form, normalize};

const USUAL_LINES: usize = 3;
/// Lines that hold an identifier or the very query are shown beyond the usual number, up to this.
const MOST_LINES: usize = 8;
/// A line with this much of the best line's matches is a match too, as a second call is, and goes before mere context.
const LEAST_SHARE_OF_BEST: f32 = 0.6;
/// How much of a long line is kept before its first match, in characters.
const LEAD_IN: usize = 20;

/// By path, the lines of front matter that match, with their numbers.
pub(super) type FrontMatters = HashMap<String, Vec<(usize, String)>>;

/// A line as a reader sees it.
#[derive(Clone, Debug)]
pub struct Line {
    pub number: usize,
    pub text: String,
    /// In order, and without overlaps.
    pub matches: Vec<Range<usize>>,
}

/// The positions of some lines or sentences, in the order in which to show them while there is room: first those
/// that between them hold all that matched, then other good matches, and then the neighbours of the best.
pub fn by_relevance(query: &Query, pieces: &[&str]) -> Vec<usize> {
    let mut analyzer = query.analyzer();
    let matched: Vec<_> = pieces.iter().map(|piece| matched_terms(query, &mut analyzer, piece)).collect();
    let weight = |at: usize, shown: &[usize]| -> f32 {
        let is_new = |term: &&str| shown.iter().all(|&earlier| !matched[earlier].contains_key(term));
        matched[at].iter().filter(|(term, _)| is_new(term)).map(|(_, weight)| weight).sum()
    };
    let mut order = Vec::new();
    loop {
        let gains = (0..pieces.len()).rev().map(|at| (at, weight(at, &order)));
        match gains.max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((at, gain)) if gain > 0.0 => order.push(at),
            _ => break,
        }
    }
    let best = order.first().copied();
    let bar = best.map_or(f32::INFINITY, |best| LEAST_SHARE_OF_BEST * weight(best, &[]));
    let mut rest: Vec<_> = (0..pieces.len()).filter(|at| !order.contains(at)).collect();
    // What follows a match says more than what leads up to it.
    let distance = |at: usize| best.map_or(at, |best| if at > best { at - best } else { 2 * (best - at) });
    rest.sort_by_cached_key(|&at| (weight(at, &[]) < bar, distance(at)));
    order.extend(rest);
    order
}

/// Each with its weight. The query letter for letter counts as a term that outweighs all the others.
fn matched_terms<'a>(query: &'a Query, analyzer: &mut Analyzer, piece: &str) -> BTreeMap<&'a str, f32> {
    let (piece, mut matched) = (normalize(piece), BTreeMap::new());
    analyzer.analyze(&piece, |found| {
        matched.extend(query.term(found.text).map(|term| (&*term.text, term.weight * term.idf)));
    });
    if query.is_spelled_in(&piece) {
        matched.insert("", 1.0 + matched.values().sum::<f32>());
    }
    matched
}

/// The few lines that stand for a chunk, in the file's order. Its file's front matter may have some of them.
pub(super) fn pick(query: &Query, chunk: &Chunk, front_matter: &[(usize, String)]) -> Vec<Line> {
    let mut lines: BTreeMap<_, _> = chunk.body_lines().into_iter().collect();
    // What was asked for letter for letter may be markup, which a reader does not see.
    if query.is_literal() {
        for (own, number) in chunk.text.lines().zip(chunk.start_line..) {
            if query.is_spelled_in(own)
                && !lines.get(&number).is_some_and(|seen| query.is_spelled_in(seen))
                && !query.is_spelled_in(&chunk.title)
            {
                lines.insert(number, own.trim().to_owned());
            }
        }
    }
    let above = front_matter.iter().filter(|(number, _)| *number < chunk.start_line);
    // The chunk's own lines come first, so that they win a tie.
    let mut lines: Vec<_> = lines.into_iter().chain(above.cloned()).collect();
    let mut chosen = by_relevance(query, &lines.iter().map(|(_, text)| &**text).collect::<Vec<_>>());
    let mut analyzer = query.analyzer();
    let has_name = |at: &usize| {
        let is_name = |term: &&str| match query.term(term) {
            Some(term) => term.form == Form::Compound,
            None => query.is_literal(),
        };
        matched_terms(query, &mut analyzer, &lines[*at].1).keys().any(is_name)
    };
    let further = chosen.split_off(USUAL_LINES.min(chosen.len()));
    chosen.extend(further.into_iter().take(MOST_LINES).filter(has_name).take(MOST_LINES - USUAL_LINES));
    chosen.sort_unstable_by_key(|&at| lines[at].0);
    let marked = |(number, text): (usize, String)| Line { number, matches: query.matches(&text), text };
    chosen.into_iter().map(|at| marked(std::mem::take(&mut lines[at]))).collect()
}

/// The lines that stand for a chunk where nothing was searched for.
pub(super) fn opening(chunk: &Chunk) -> Vec<Line> {
    let lines = chunk.body_lines().into_iter().take(USUAL_LINES);
    lines.map(|(number, text)| Line { number, text, matches: Vec::new() }).collect()
}

/// A document's tags count for each of its chunks, so they may be all that a hit matched by.
pub(super) fn front_matters(corpus: &Corpus, query: &Query, hits: &[Ranked]) -> FrontMatters {
    let read = |hit: &Ranked| {
        let document =
            corpus.read_document(&hit.path).ok().filter(|document| document.digest == hit.digest)?;
        let lines = document.text[..front_matter(&document.text).end].lines().map(str::to_owned);
        Some((1..).zip(lines).filter(|(_, line)| !query.matches(line).is_empty()).collect())
    };
    let mut found = HashMap::new();
    for hit in hits.iter().filter(|hit| FileType::of(&hit.path) == FileType::Markdown) {
        if !hit.chunk.tags.is_empty() && !query.matches(&hit.chunk.tags).is_empty() {
            found.entry(hit.path.clone()).or_insert_with(|| read(hit).unwrap_or_default());
        }
    }
    found
}

impl Line {
    /// Plain text and matches by turns, starting and ending with plain text. A line of more than `width` columns is cut down to
    /// the stretch with the most different matches, with `…` where the rest was.
    pub fn parts(&self, width: usize) -> Vec<String> {
        let Range { start, end } = self.best_stretch(width);
        let shown = self.matches.iter().filter(|span| span.start >= start && span.start < end);
        let inner = shown.flat_map(|span| [span.start, span.end.min(end)]);
        let bounds: Vec<_> = [start].into_iter().chain(inner).chain([end]).collect();
        let mut parts: Vec<_> =
            bounds.windows(2).map(|pair| self.text[pair[0]..pair[1]].to_owned()).collect();
        if start > 0 {
            parts[0].insert(0, '…');
        }
        if let Some(last) = parts.last_mut().filter(|_| end < self.text.len()) {
            last.push('…');
        }
        parts
    }

    fn best_stretch(&self, width: usize) -> Range<usize> {
        let text = &self.text;
        if fitting(text, width) == text.len() {
            return 0..text.len();
        }
        let from = |start: usize| start..start + fitting(&text[start..], width.saturating_sub(2));
        let around = |span: &Range<usize>| {
            let lead_in = LEAD_IN.min(width / 4);
            let earliest = text[..span.start].char_indices().nth_back(lead_in).map_or(0, |(at, _)| at);
            let space = text[earliest..span.start].find(' ').filter(|_| earliest > 0);
            from(space.map_or(earliest, |space| earliest + space + 1))
        };
        // A long match is a whole name or phrase, and says more than a short one.
        let worth = |stretch: &Range<usize>| {
            let first = self.matches.partition_point(|span| span.start < stretch.start);
            let within = self.matches[first..].iter().take_while(|span| span.end <= stretch.end);
            let mut different: Vec<_> = within.map(|span| text[span.clone()].to_lowercase()).collect();
            different.sort_unstable();
            different.dedup();
            different.concat().len()
        };
        self.matches.iter().rev().map(around).chain([from(0)]).max_by_key(worth).unwrap_or_default()
    }
}

/// The length of the longest start of the text that takes at most `width` columns.
fn fitting(text: &str, width: usize) -> usize {
    let mut taken = 0;
    let is_over = |(_, c): &(usize, char)| {
        taken += c.width().unwrap_or(1);
        taken > width
    };
    text.char_indices().find(is_over).map_or(text.len(), |(at, _)| at)
}

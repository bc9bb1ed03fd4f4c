//! Answering with the files' own sentences, or not at all.

use anyhow::Result;

use super::Citation;
use super::excerpt::{Excerpt, Shape, cite, excerpts, readable};
use super::judge::{Judge, Reading};
use crate::index::Index;
use crate::search::{Found, Ranked};

/// An answer is nearly always in one of these, and each costs a pass of a model over its sentences.
const PASSAGES_READ: usize = 4;
/// A passage that the reranker puts this far behind another is not read closely, unless it has a table.
const HOPELESS_GAP: f32 = 7.0;
const MOST_QUOTES: usize = 3;
/// A short paragraph. The best quote is given whole, however long it is.
const LONGEST_ANSWER: usize = 580;
/// How far behind the best a further quote may be. One from its paragraph often completes it; one
/// from elsewhere must stand by itself.
const GAP_WITHIN_PARAGRAPH: f32 = 5.0;
const GAP_ELSEWHERE: f32 = 1.5;

/// An excerpt, with those that it cannot be understood without.
struct Quote<'a> {
    passage: &'a Ranked,
    parts: Vec<Excerpt>,
    confidence: f32,
}

/// The answer with its citations, both empty if the files do not tell.
pub fn answer(index: &Index, found: &Found) -> Result<(String, Vec<Citation>)> {
    let mut quotes = judged_quotes(index, found)?;
    quotes.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
    let (mut answer, mut citations) = (String::new(), Vec::new());
    let Some(best) = quotes.first().filter(|best| best.confidence >= 0.0) else {
        return Ok((answer, citations));
    };

    let mut taken = 0;
    for quote in &quotes {
        let gap = if quote.shares_paragraph_with(best) { GAP_WITHIN_PARAGRAPH } else { GAP_ELSEWHERE };
        let (text, cited) = quote.render(&citations);
        let fits = answer.is_empty() || answer.chars().count() + text.chars().count() <= LONGEST_ANSWER;
        if taken < MOST_QUOTES && best.confidence - quote.confidence <= gap && fits && !cited.is_empty() {
            answer += &text;
            citations.extend(cited);
            taken += 1;
        }
    }
    Ok((answer.trim_end().to_owned(), citations))
}

fn judged_quotes<'a>(index: &Index, found: &'a Found) -> Result<Vec<Quote<'a>>> {
    let judge = Judge::new(index, found)?;
    let best_logit =
        found.ranked.iter().filter_map(|passage| passage.signals.reranker).fold(f32::MIN, f32::max);
    let has_hope = |passage: &&Ranked| {
        passage.chunk.text.contains("\n|")
            || passage.signals.reranker.is_none_or(|logit| best_logit - logit < HOPELESS_GAP)
    };
    let mut quotes = Vec::new();
    for passage in most_promising(found).into_iter().filter(has_hope).take(PASSAGES_READ) {
        let all = excerpts(&passage.chunk);
        let units: Vec<_> =
            (0..all.len()).filter_map(|at| with_context(&passage.chunk.text, &all, at)).collect();
        let read = |parts: &Vec<Excerpt>| Reading {
            text: as_prose(passage, parts),
            is_row: parts[0].shape == Shape::Row,
        };
        let confidences = judge.confidences(passage, &units.iter().map(read).collect::<Vec<_>>())?;
        quotes.extend(units.into_iter().zip(confidences).map(|(parts, confidence)| Quote {
            passage,
            parts,
            confidence,
        }));
    }
    Ok(quotes)
}

/// The passages in order, except that code which the question did not ask for waits for the prose.
fn most_promising(found: &Found) -> Vec<&Ranked> {
    let mut passages: Vec<_> = found.ranked.iter().collect();
    if let Some(after_first) = passages.get_mut(1..) {
        after_first.sort_by_key(|passage| passage.signals.role.is_some());
    }
    passages
}

/// The excerpt with its table's header, or with what it announces. A heading or a header alone is no answer.
fn with_context(text: &str, all: &[Excerpt], at: usize) -> Option<Vec<Excerpt>> {
    let excerpt = &all[at];
    let is_header = |row: &Excerpt| {
        let next_line = text[row.range.end..].lines().nth(1).unwrap_or_default();
        next_line.contains('-') && !next_line.contains(char::is_alphanumeric)
    };
    let mut parts = vec![excerpt.clone()];
    match excerpt.shape {
        Shape::Heading => return None,
        Shape::Row if is_header(excerpt) => return None,
        Shape::Row => {
            let header =
                all[..at].iter().rev().take_while(|row| row.shape == Shape::Row).find(|row| is_header(row));
            parts.splice(..0, header.cloned());
        }
        Shape::Sentence | Shape::Item if text[excerpt.range.clone()].ends_with([':', '：']) => {
            let following = all[at + 1..].iter().take_while(|next| next.shape != Shape::Heading);
            // A sentence in an item goes on from the line before it, or is indented under it.
            let is_in_list = |next: &&Excerpt| {
                let before = text[..next.range.start].trim_end_matches(' ');
                next.shape != Shape::Sentence || !before.ends_with("\n\n") || before.len() < next.range.start
            };
            match following.clone().next().map(|next| next.shape) {
                Some(Shape::Item) => {
                    parts.extend(
                        following.take_while(is_in_list).filter(|next| next.shape == Shape::Item).cloned(),
                    );
                }
                _ => parts.extend(following.take(1).cloned()),
            }
        }
        _ => {}
    }
    Some(parts)
}

/// The parts as a judge should read them. A table's row becomes "Plan: Business, Seats: 50".
fn as_prose(passage: &Ranked, parts: &[Excerpt]) -> String {
    let texts: Vec<_> = parts.iter().map(|part| readable(&passage.path, &passage.chunk, part)).collect();
    match &texts[..] {
        [header, row] if parts[0].shape == Shape::Row => {
            let cells = header.trim_matches('|').split('|').zip(row.trim_matches('|').split('|'));
            cells
                .map(|(name, value)| format!("{}: {}", name.trim(), value.trim()))
                .collect::<Vec<_>>()
                .join(", ")
        }
        _ => texts.join(" "),
    }
}

impl Quote<'_> {
    fn shares_paragraph_with(&self, other: &Self) -> bool {
        let (own, others) = (&self.parts[0], &other.parts[0]);
        let (first, second) =
            if own.range.start < others.range.start { (own, others) } else { (others, own) };
        let between = || &self.passage.chunk.text[first.range.start..second.range.start];
        std::ptr::eq(self.passage, other.passage)
            && second.shape == Shape::Sentence
            && between().split('\n').skip(1).all(|line| !line.starts_with(['-', '*', '|']))
            && !between().contains("\n\n")
    }

    /// Its lines of the answer and their citations, without what `earlier` ones have said.
    fn render(&self, earlier: &[Citation]) -> (String, Vec<Citation>) {
        let Ranked { path, chunk, .. } = self.passage;
        let (mut text, mut citations) = (String::new(), Vec::new());
        for part in &self.parts {
            let citation = cite(earlier.len() + citations.len() + 1, path, chunk, part.range.clone());
            if earlier.iter().all(|said| said.quote != citation.quote) {
                let (words, id) = (readable(path, chunk, part), citation.id);
                text += &match part.shape {
                    Shape::Code => format!("```\n{}\n```\n[{id}]\n", dedented(&words)),
                    Shape::Item if self.parts.len() > 1 && !words.starts_with(['-', '*', '•']) => {
                        format!("- {words} [{id}]\n")
                    }
                    _ => format!("{words} [{id}]\n"),
                };
                citations.push(citation);
            }
        }
        (text, citations)
    }
}

fn dedented(code: &str) -> String {
    let indentation = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let common = code.lines().map(indentation).min().unwrap_or(0);
    code.lines().map(|line| &line[common..]).collect::<Vec<_>>().join("\n")
}

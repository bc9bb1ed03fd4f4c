//! The second hop: passages that the best quote leads on to, and what each other quote adds to it.

use std::collections::HashSet;

use super::signals::Candidate;
use crate::chunk::{Chunk, TITLE_SEPARATOR, note_name};
use crate::search::{Found, Query, Ranked, is_test_or_example};
use crate::source::FileType;
use crate::text::{Analyzer, normalize};

/// Of the passages that the best one names, and of those that merely rank high beside it.
const NAMED_PASSAGES: usize = 2;
const OTHER_PASSAGES: usize = 2;
/// Search ranks source code below a manual, which may still not tell. So the best of the code is read too.
const SOURCE_PASSAGES: usize = 2;
/// In bytes. A shorter title is in many sentences by chance.
const SHORTEST_NAME: usize = 4;

/// The passages to read next, of those that the second search and then the first have found.
pub fn passages<'a>(best: &Candidate, searches: [&'a Found; 2], read: &[&Ranked]) -> Vec<&'a Ranked> {
    let mut unread: Vec<&Ranked> = Vec::new();
    for passage in searches.into_iter().flat_map(|found| &found.ranked) {
        if !read.iter().chain(&unread).any(|known| known.is_same(passage)) {
            unread.push(passage);
        }
    }
    let first = &best.quote.core;
    let (mut named, others): (Vec<_>, Vec<_>) = unread.into_iter().partition(|passage| {
        passage.path != first.path && leads_to(&first.chunk.text, &first.chunk, &passage.path, &passage.chunk)
    });
    let prose = best.quote.as_prose();
    named.sort_by_key(|passage| !names(&prose, &passage.chunk));
    let (mut source, mut others): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|passage| FileType::of(&passage.path).is_code());
    source.retain(|passage| !is_test_or_example(&passage.path, &passage.chunk.title));
    // What the question alone finds comes first, since the best quote may not be the answer.
    source.sort_by_key(|passage| {
        searches[1].ranked.iter().position(|known| known.is_same(passage)).unwrap_or(usize::MAX)
    });
    named.truncate(NAMED_PASSAGES);
    others.truncate(OTHER_PASSAGES);
    source.truncate(SOURCE_PASSAGES);
    [named, others, source].concat()
}

/// Keeps the quote of each passage that is nearest to the question, then the second nearest of each, and so on.
pub fn thin_out(hops: &mut Vec<Candidate>, most: usize) {
    let nearness = |one: &Candidate| one.signals["coverage"] + one.signals.get("closeness").unwrap_or(&0.0);
    for of_passage in hops.chunk_by_mut(Candidate::is_beside) {
        of_passage.sort_by(|a, b| nearness(b).total_cmp(&nearness(a)));
        for (one, place) in of_passage.iter_mut().zip(1u16..) {
            one.signals.extend([("is_hop", 1.0), ("place", f32::from(place).ln())]);
        }
    }
    hops.sort_by(|a, b| a.signals["place"].total_cmp(&b.signals["place"]));
    hops.truncate(most);
}

/// Whether some text of the chunk `from` names another chunk's page, links to it, or uses what it defines.
fn leads_to(text: &str, from: &Chunk, path: &str, to: &Chunk) -> bool {
    let mut links = from.annotations.iter().filter_map(|(_, annotation)| annotation.target());
    names(text, to) || links.any(|link| note_name(&link.path) == note_name(path))
}

fn names(text: &str, chunk: &Chunk) -> bool {
    if chunk.is_code {
        let mut defined = chunk.own_definitions().filter(|definition| definition.is_distinctive());
        return defined.any(|definition| text.contains(definition.name()));
    }
    // "Mercury (planet)" and "Paris, Texas" are called by the start of their titles.
    let page = chunk.title.split(TITLE_SEPARATOR).next().unwrap_or_default();
    let name = page.split(['(', ',', '（']).next().unwrap_or_default().trim();
    name.len() >= SHORTEST_NAME && normalize(text).to_lowercase().contains(&normalize(name).to_lowercase())
}

/// Gives each of the `others` the signals of how it stands to the best, and the best those of what it lacks.
pub fn relate(query: &Query, best: &mut Candidate, others: &mut [Candidate]) {
    let mut analyzer = Analyzer::default();
    let (first, prose) = (&best.quote.core, best.quote.as_prose());
    let whole = format!("{}\n{}", best.subject, first.chunk.plain());
    let new_words = |analyzer: &mut Analyzer, text: &str| -> HashSet<String> {
        analyzer.telling_words(text).into_iter().filter(|word| query.term(word).is_none()).collect()
    };
    let found_words = new_words(&mut analyzer, &prose);
    let covered_by_passage = query.coverage(&mut analyzer, &[&whole]);
    let is_source = |one: &&Candidate| one.signals["is_source"] > 0.0;
    let nearest_source = others
        .iter()
        .chain([&*best])
        .filter(is_source)
        .filter_map(|one| one.signals.get("closeness").copied())
        .reduce(f32::max);
    for other in others.iter_mut() {
        let own = &other.quote.core;
        let (is_beside, is_elsewhere) = (own.is_in_passage_of(first), own.path != first.path);
        let lines_apart = own.location().start_line.abs_diff(first.location().start_line);
        let shared = new_words(&mut analyzer, &other.text).intersection(&found_words).count();
        let title_words =
            new_words(&mut analyzer, other.subject.split(['(', ',']).next().unwrap_or_default());
        let signals = [
            ("passage_gain", query.coverage(&mut analyzer, &[&whole, &other.text]) - covered_by_passage),
            ("is_beside", f32::from(is_beside)),
            ("is_next", f32::from(is_beside && lines_apart <= 1)),
            ("is_named", f32::from(is_elsewhere && names(&prose, &own.chunk))),
            (
                "is_nearest_source",
                f32::from(is_source(&&*other) && other.signals.get("closeness").copied() == nearest_source),
            ),
            ("is_asked_for", f32::from(names(&query.text, &own.chunk))),
            ("shared", (shared as f32).ln_1p()),
            (
                "shared_title",
                title_words.intersection(&found_words).count() as f32 / title_words.len().max(1) as f32,
            ),
            ("best_coverage", best.signals["passage_coverage"]),
            ("best_share", best.chance),
        ];
        other.signals.extend(signals);
    }
    let gaining = || others.iter().filter(|other| other.signals["passage_gain"] > 0.0);
    let elsewhere = gaining().filter(|other| other.quote.core.path != first.path);
    let bridge = elsewhere.map(|other| other.signals["shared_title"]).fold(0.0, f32::max);
    let lacking = gaining().map(|other| other.signals["passage_gain"]).fold(0.0, f32::max);
    best.signals.extend([("bridge", bridge), ("lacking", lacking)]);
}

//! Do two passages give different values for one thing, and which is the newer?

use std::cmp::{Ordering, Reverse};

use super::finding::Finding;
use super::quote::Quote;
use super::statement::{Change, Statement};
use crate::collection::Corpus;
use crate::search::dating::stated_date;
use crate::store::dot;
use crate::text::Analyzer;

/// Dating a file may run git.
const MOST_RIVALS: usize = 3;
/// Two sentences that share this much of their other words, or are this near in meaning, say the same of something.
const LEAST_SHARED_WORDS: f32 = 0.5;
const LEAST_COSINE: f32 = 0.75;

pub struct Conflict {
    /// Newest first, as far as that is known.
    pub quotes: Vec<Quote>,
    pub standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// They may be about different things, such as two kinds of staff.
    Unclear,
    /// The first says that it replaces the others.
    Replaced,
    Disagreeing,
}

/// A statement, with its date.
struct Side<'a> {
    statement: &'a Statement<'a>,
    quote: Quote,
}

/// The best quote with those that give another value, if any do.
pub fn of(corpus: &Corpus, finding: &Finding) -> Option<Conflict> {
    let (query, mut analyzer) = (&finding.found.query, Analyzer::default());
    let mut statements = finding.candidates.iter().map(|one| Statement::new(query, one, &mut analyzer));
    let best = statements.next().flatten()?;
    let is_suspect = |other: &Statement| {
        let (own, rival) = (&best.candidate.quote.core, &other.candidate.quote.core);
        let may_differ =
            || best.changes(other).is_some() || (other.differs_from(&best) && other.is_on_question_as(&best));
        (own.path != rival.path || own.chunk.title != rival.chunk.title)
            && (other.changes(&best).is_some() || may_differ())
    };
    let suspects: Vec<_> = statements.flatten().filter(is_suspect).take(MOST_RIVALS).collect();
    let own = (!suspects.is_empty()).then(|| Side::of(corpus, &best))?;

    let mut rivals: Vec<(Side, Standing)> = Vec::new();
    for rival in suspects.iter().map(|suspect| Side::of(corpus, suspect)) {
        let standing = rival
            .changes(&own)
            .or_else(|| own.changes(&rival))
            .or_else(|| rival.differs(&own, corpus, finding));
        let is_new = rivals.iter().all(|(known, _)| !known.quote.core.is_in_passage_of(&rival.quote.core));
        rivals.extend(standing.filter(|_| is_new).map(|standing| (rival, standing)));
    }
    let standing = rivals.iter().map(|(_, standing)| *standing).max()?;
    rivals.retain(|(_, own)| *own != Standing::Unclear || standing == Standing::Unclear);
    let mut sides: Vec<_> = [own].into_iter().chain(rivals.into_iter().map(|(side, _)| side)).collect();
    let are_dated = sides.iter().all(|side| side.quote.date.is_some());
    sides.sort_by_cached_key(|side| {
        Reverse((side.quote.date.filter(|_| are_dated), side.statement.changes(&best)))
    });
    let shown =
        |side: Side| if standing == Standing::Unclear { side.quote.under_page_name() } else { side.quote };
    Some(Conflict { quotes: sides.into_iter().map(shown).collect(), standing })
}

impl<'a> Side<'a> {
    fn of(corpus: &Corpus, statement: &'a Statement<'a>) -> Self {
        let quote = &statement.candidate.quote;
        Self {
            statement,
            quote: Quote { date: stated_date(corpus, &quote.core.path, &quote.core.chunk), ..quote.clone() },
        }
    }

    fn order(&self, other: &Self) -> Option<Ordering> {
        Some(self.quote.date?.cmp(&other.quote.date?))
    }

    /// Words for a change are common, so without dates only the replacement of a figure counts.
    fn changes(&self, other: &Self) -> Option<Standing> {
        match (self.statement.changes(other.statement)?, self.order(other)) {
            (Change::Replaces, Some(Ordering::Greater)) => Some(Standing::Replaced),
            (Change::Reverses, Some(Ordering::Greater)) => Some(Standing::Disagreeing),
            (Change::Replaces, None) if self.statement.differs_in_figure(other.statement) => {
                Some(Standing::Replaced)
            }
            _ => None,
        }
    }

    /// Two names may both be right, so they disagree only if one is the later.
    fn differs(&self, other: &Self, corpus: &Corpus, finding: &Finding) -> Option<Standing> {
        let (own, rival) = (self.statement, other.statement);
        let may_differ = self.order(other).is_some_and(Ordering::is_ne)
            || (self.quote.core.path != other.quote.core.path && own.differs_in_figure(rival));
        let cosine = || {
            let embedder = corpus.embedder(&finding.found.meaning.as_ref()?.model).ok()?;
            let vectors = embedder.embed_sentences(&[&own.text, &rival.text]).ok()?;
            Some(dot(&vectors[0], &vectors[1]))
        };
        // A worked example has more figures than its rule, and contradicts none of them.
        let is_rival = may_differ
            && own.figures.len() == rival.figures.len()
            && own.differs_from(rival)
            && own.is_on_question_as(rival);
        let is_alike = || {
            own.shared_words(rival) >= LEAST_SHARED_WORDS
                || (own.figures.len() <= 1 && cosine().is_some_and(|cosine| cosine >= LEAST_COSINE))
        };
        (is_rival && is_alike()).then(|| {
            if own.may_have_other_subject(rival) { Standing::Unclear } else { Standing::Disagreeing }
        })
    }
}

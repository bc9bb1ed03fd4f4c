//! The cited text, taken apart once for all the claims that cite it.

use std::collections::HashSet;

use super::literals::Haystack;
use crate::answer::evidence::Sentence;
use crate::answer::quantity::Quantity;
use crate::chunk::{BlockKind, TITLE_SEPARATOR};
use crate::text::{Analyzer, Form, estimate_tokens, is_stop_word, normalize};

/// A sentence with a figure and no more tokens than this has no subject of its own: "(Default 100)".
const FRAGMENT_TOKENS: usize = 8;

/// A sentence, a row or a few lines of code that a claim may rest on.
pub struct Premise<'a> {
    pub sentence: Sentence<'a>,
    /// As a model reads it.
    pub prose: String,
    pub tokens: usize,
    /// What it leaves unsaid: its headings, the lead-in to its list or code, and the subject of a fragment.
    pub context: Vec<String>,
    pub terms: HashSet<String>,
    pub context_terms: HashSet<String>,
    pub figures: Vec<Quantity>,
}

/// The premises of one passage.
pub struct Premises<'a> {
    pub all: Vec<Premise<'a>>,
    pub haystack: Haystack,
    /// Headings included, since a marker may name one.
    pub sentence_count: usize,
}

impl<'a> Premises<'a> {
    pub fn new(sentences: Vec<Sentence<'a>>, analyzer: &mut Analyzer) -> Self {
        let (mut all, mut headings, mut lead_in) =
            (Vec::<Premise>::new(), Vec::<(usize, String)>::new(), None);
        let sentence_count = sentences.len();
        for sentence in sentences {
            let (excerpt, prose) = (&sentence.excerpt, sentence.excerpt.as_statement());
            // Lines that a tool has read come without a title, and have their headings among them.
            let mut context: Vec<_> = match sentence.chunk.title.as_str() {
                "" => headings.iter().map(|(_, heading)| heading.clone()).collect(),
                title => title.split(TITLE_SEPARATOR).map(str::to_owned).collect(),
            };
            match excerpt.kind() {
                BlockKind::Heading => {
                    let level = excerpt.heading_level();
                    headings.retain(|&(outer, _)| outer < level);
                    headings.push((level, prose.clone()));
                    lead_in = None;
                }
                BlockKind::Paragraph => lead_in = announces(&prose).then(|| prose.clone()),
                _ => context.extend(lead_in.clone()),
            }
            let (tokens, figures) = (estimate_tokens(&prose), Quantity::all_in(&prose));
            if excerpt.kind() == BlockKind::Item && tokens <= FRAGMENT_TOKENS && !figures.is_empty() {
                let before =
                    all.last().filter(|last| last.sentence.excerpt.block.range == excerpt.block.range);
                context.extend(before.map(|before| before.prose.clone()));
            }
            all.push(Premise {
                tokens,
                terms: terms(&prose, analyzer),
                context_terms: terms(&context.join("\n"), analyzer),
                figures,
                context,
                prose,
                sentence,
            });
        }
        let haystack = haystack(&all);
        // Headings and the names of columns count as the context of what is under them.
        let is_body = |premise: &Premise| !matches!(premise.kind(), BlockKind::Heading | BlockKind::Header);
        if all.iter().any(is_body) {
            all.retain(is_body);
        }
        Self { all, haystack, sentence_count }
    }
}

impl Premise<'_> {
    pub fn kind(&self) -> BlockKind {
        self.sentence.excerpt.kind()
    }
}

/// The words by which a claim is matched with its premises. Chinese gives its pairs of characters.
pub fn terms(text: &str, analyzer: &mut Analyzer) -> HashSet<String> {
    let (text, mut terms) = (normalize(text), HashSet::new());
    analyzer.analyze(&text, |term| {
        if term.form != Form::Character && !is_stop_word(&text[term.span]) {
            terms.insert(term.text.to_owned());
        }
    });
    terms
}

/// The premises with their headings and file names, which a claim may draw on too.
pub fn haystack<'p, 'a: 'p>(premises: impl IntoIterator<Item = &'p Premise<'a>>) -> Haystack {
    let (mut prose, mut markup, mut last_place) = (String::new(), String::new(), String::new());
    for premise in premises {
        let place = format!("{}\n{}\n", premise.sentence.path, premise.context.join("\n"));
        if place != last_place {
            prose += &place;
            last_place = place;
        }
        prose.extend([&premise.prose, "\n"]);
        // What is struck out bears nothing.
        if premise.sentence.text == premise.sentence.excerpt.standing_text() {
            markup.extend([premise.sentence.excerpt.source(), "\n"]);
        }
    }
    Haystack::new(&prose).with_markup(&markup)
}

fn announces(sentence: &str) -> bool {
    sentence.ends_with([':', '：', '…']) || sentence.ends_with("...")
}

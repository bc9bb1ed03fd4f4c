//! The cited text, taken apart once for all the claims that cite it.

use super::literals::Haystack;
use super::statement::Statement;
use crate::answer::evidence::Sentence;
use crate::chunk::{BlockKind, TITLE_SEPARATOR};
use crate::text::Analyzer;

/// A sentence, a row or a few lines of code that a claim may rest on.
pub struct Premise<'a> {
    pub sentence: Sentence<'a>,
    /// As a model reads it.
    pub prose: String,
    pub statement: Statement,
    /// What it leaves unsaid: its headings, and the lead-in to its list or code.
    pub context: Statement,
    /// Of a row, with the name of each one's column.
    pub cells: Vec<Statement>,
    pub columns: Vec<Statement>,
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
        let (mut all, mut headings, mut lead_in) = (Vec::new(), Vec::<(usize, String)>::new(), String::new());
        let sentence_count = sentences.len();
        for sentence in sentences {
            let (excerpt, prose) = (&sentence.excerpt, sentence.excerpt.as_prose());
            // Lines that a tool has read come without a title, and have their headings among them.
            let trail: Vec<_> = headings.iter().map(|(_, heading)| heading.as_str()).collect();
            let title = Some(sentence.chunk.title.clone()).filter(|title| !title.is_empty());
            let mut context = title.unwrap_or_else(|| trail.join(TITLE_SEPARATOR));
            match excerpt.kind() {
                BlockKind::Heading => {
                    let level = excerpt.source().bytes().take_while(|&byte| byte == b'#').count();
                    headings.retain(|&(outer, _)| outer < level);
                    headings.push((level, prose.clone()));
                    lead_in.clear();
                }
                BlockKind::Paragraph => {
                    lead_in = if announces(&prose) { prose.clone() } else { String::new() }
                }
                _ if !lead_in.is_empty() => context = format!("{context}. {lead_in}"),
                _ => {}
            }
            let cells = if excerpt.kind() == BlockKind::Row { excerpt.cells() } else { Vec::new() };
            // A cell is one clause with the name of its column.
            let clauses: Vec<_> = cells.iter().map(|(column, cell)| format!("{column} {cell}")).collect();
            all.push(Premise {
                statement: Statement::new(
                    &if cells.is_empty() { prose.clone() } else { clauses.join("; ") },
                    analyzer,
                ),
                context: Statement::new(context.trim_start_matches(['.', ' ']), analyzer),
                cells: cells.iter().map(|(_, cell)| Statement::new(cell, analyzer)).collect(),
                columns: cells.iter().map(|(column, _)| Statement::new(column, analyzer)).collect(),
                prose,
                sentence,
            });
        }
        let haystack = haystack(&all);
        // A heading counts as the context of what is under it.
        let is_body = |premise: &Premise| premise.sentence.excerpt.kind() != BlockKind::Heading;
        if all.iter().any(is_body) {
            all.retain(is_body);
        }
        Self { all, haystack, sentence_count }
    }
}

impl Premise<'_> {
    pub fn is_row(&self) -> bool {
        !self.cells.is_empty()
    }
}

/// The premises with their headings and file names, which a claim may draw on too.
pub fn haystack<'p, 'a: 'p>(premises: impl IntoIterator<Item = &'p Premise<'a>>) -> Haystack {
    let (mut prose, mut markup, mut last_place) = (String::new(), String::new(), String::new());
    for premise in premises {
        let place = format!("{}\n{}\n", premise.sentence.path, premise.context.text);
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

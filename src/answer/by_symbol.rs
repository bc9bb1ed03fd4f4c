//! Answering "What calls X?" and "Where is X defined?" from the name's symbol, which has every place.
//! A search has only the best few.

use anyhow::Result;

use super::{Answer, AnswerMode, AskOptions, Citation, Segment, SegmentKind, Shape};
use crate::collection::Corpus;
use crate::location::Location;
use crate::search::{Filter, Hit};
use crate::symbol::{self, Name, Question, Symbol, UseKind, Wanted};
use crate::text::{is_unspaced, single_spaced};

const MOST_PLACES: usize = 20;

/// Nothing, unless it is such a question and the code knows the name.
pub fn answer(corpus: &Corpus, question: &str, options: &AskOptions) -> Result<Option<Answer>> {
    let asked = Question::parse(question).filter(|asked| Name::parse(&asked.name).is_ok());
    let Some(Question { name, wanted }) = asked else { return Ok(None) };
    let symbol = symbol::find(corpus, &name, &Filter::of(&corpus.workspace, &options.searching())?)?;
    let has_calls = symbol.uses.iter().any(|one| one.kind == UseKind::Call);
    // "Where is overtime defined?" is not about a variable that happens to be called that.
    let is_plain_word = name.chars().all(char::is_lowercase) && !question.contains('`');
    let is_defined = symbol.definitions.iter().any(|one| !is_plain_word || !one.kind.is_minor());
    if !(is_defined || (wanted == Wanted::Calls && has_calls)) {
        return Ok(None);
    }

    let places = places(&symbol, wanted, has_calls);
    let citations: Vec<_> =
        places.iter().zip(1..=MOST_PLACES).map(|(&(hit, line), id)| cite(id, hit, line)).collect();
    let mut lines: Vec<_> = citations.iter().map(list_item).collect();
    match (places.len() - citations.len(), question.contains(is_unspaced)) {
        (0, _) => {}
        (more, false) => lines.push(Segment::note("\n\n", format!("`kb symbol {name}` lists {more} more."))),
        (more, true) => lines.push(Segment::note("\n\n", format!("另有 {more} 处，见 `kb symbol {name}`。"))),
    }
    let snapshot_of = |(hit, _): &(&Hit, usize)| hit.collection.clone().zip(hit.snapshot.clone());
    Ok(Some(Answer {
        note: places
            .is_empty()
            .then(|| format!("{name} is defined, and no indexed code uses it by that name")),
        snapshots: places.iter().filter_map(snapshot_of).collect(),
        warnings: symbol.caveats.clone(),
        ..Answer::new(question, AnswerMode::Quoted, lines, citations)
    }))
}

/// Each hit, with its line that has the name.
fn places(symbol: &Symbol, wanted: Wanted, has_calls: bool) -> Vec<(&Hit, usize)> {
    // A function that is only handed to others is called by whoever gets it.
    let last_kind = match wanted {
        Wanted::Definitions => {
            let is_defined = symbol.definitions.iter().any(|one| one.kind.defines_name());
            let best = symbol.definitions.iter().filter(|one| one.kind.defines_name() == is_defined);
            return best.map(|one| (&one.hit, one.name_line)).collect();
        }
        Wanted::Calls if has_calls => UseKind::Call,
        Wanted::Calls | Wanted::Uses => UseKind::Reference,
    };
    symbol.uses.iter().filter(|one| one.kind <= last_kind).map(|one| (&one.hit, one.hit.start_line)).collect()
}

fn cite(id: usize, hit: &Hit, line: usize) -> Citation {
    let quote = hit.text.split('\n').nth(line - hit.start_line).unwrap_or_default().trim();
    Citation::at(id, Location { start_line: line, end_line: line, ..hit.location() }, &hit.title, quote)
}

fn list_item(citation: &Citation) -> Segment {
    let Citation { id, title, quote, .. } = citation;
    let place = citation.location().to_string();
    let text = format!("{}, {}: {}", code_span(&place), code_span(title), code_span(quote));
    Segment::new(SegmentKind::Quote, Shape::Text, if *id == 1 { "- " } else { "\n- " }, text).citing([*id])
}

fn code_span(code: &str) -> String {
    let ticks = code.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let (fence, padding) = ("`".repeat(ticks + 1), if ticks > 0 { " " } else { "" });
    format!("{fence}{padding}{}{padding}{fence}", single_spaced(code))
}

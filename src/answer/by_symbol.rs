//! Answering "What calls X?", "What inherits from X?" and the like from the name's symbol, which has every place.
//! A search has only the best few.

use anyhow::Result;

use super::{Answer, AnswerMode, Citation, Confidence, Request, Segment, SegmentKind, Shape};
use crate::chunk::DefinitionKind;
use crate::collection::Corpus;
use crate::location::Location;
use crate::remark::{Remark, remark};
use crate::search::Hit;
use crate::symbol::{self, Callee, Name, Question, Symbol, UseKind, Wanted};
use crate::text::{is_unspaced, single_spaced};

const MOST_PLACES: usize = 20;
/// A callee takes less room than a place, since only its name is shown.
const MOST_CALLEES: usize = 40;
/// Of those that are left out.
const MOST_NAMED: usize = 100;

/// Nothing, unless it is such a question and the code knows the name.
pub fn answer(corpus: &Corpus, request: &Request) -> Result<Option<Answer>> {
    let question = request.question;
    let asked = Question::parse(question).filter(|asked| Name::parse(&asked.name).is_ok());
    let Some(Question { name, wanted }) = asked else { return Ok(None) };
    let filter = request.filter(corpus)?;
    let symbol = symbol::find(corpus, &name, &filter)?;
    let caller = request.caller(corpus);
    let may_show = |hit: &Hit| {
        !request.is_for_model || caller.may_quote(&hit.location().path, hit.start_line, &hit.text)
    };
    let listing = Listing { question, symbol: &symbol, may_show: &may_show };
    // "Where is overtime defined?" is not about a variable that happens to be called that.
    let is_plain_word = name.chars().all(char::is_lowercase) && !question.contains('`');
    let is_defined = symbol.definitions.iter().any(|one| !is_plain_word || !one.kind.is_minor());
    let is = |fits: fn(DefinitionKind) -> bool| symbol.definitions.iter().any(|one| fits(one.kind));
    let has_calls = symbol.uses.iter().any(|one| one.kind == UseKind::Call);

    Ok(match wanted {
        Wanted::Calls if has_calls => listing.of_uses(UseKind::Call),
        // A function that is only handed to others is called by whoever gets it.
        Wanted::Calls | Wanted::Uses => is_defined.then(|| listing.of_uses(UseKind::Reference)).flatten(),
        Wanted::Callees => symbol::callees(corpus, &symbol)?.and_then(|callees| listing.of_callees(callees)),
        Wanted::Definitions => is_defined.then(|| listing.of_definitions()).flatten(),
        Wanted::Implementations if !is(|kind| kind == DefinitionKind::Interface) => {
            is_defined.then(|| listing.of_definitions()).flatten()
        }
        Wanted::Implementations | Wanted::Subtypes => match symbol::subtypes(corpus, &symbol, &filter)? {
            subtypes if !subtypes.is_empty() || is(DefinitionKind::has_members) => {
                listing.of_subtypes(subtypes)
            }
            // Each class that implements a method defines it.
            _ => is(DefinitionKind::is_callable).then(|| listing.of_definitions()).flatten(),
        },
    })
}

struct Listing<'a> {
    question: &'a str,
    symbol: &'a Symbol,
    may_show: &'a dyn Fn(&Hit) -> bool,
}

impl Listing<'_> {
    fn of_definitions(&self) -> Option<Answer> {
        let definitions = &self.symbol.definitions;
        let is_defined = definitions.iter().any(|one| one.kind.defines_name());
        let best = definitions.iter().filter(|one| one.kind.defines_name() == is_defined);
        self.of_places(best.map(|one| (&one.hit, one.name_line)).collect())
    }

    fn of_uses(&self, last_kind: UseKind) -> Option<Answer> {
        let uses = self.symbol.uses.iter().filter(|one| one.kind <= last_kind);
        self.of_places(uses.map(|one| (&one.hit, one.hit.start_line)).collect())
    }

    /// Takes each hit with its line that has the name.
    fn of_places(&self, places: Vec<(&Hit, usize)>) -> Option<Answer> {
        let places = self.permitted(places, |(hit, _)| hit)?;
        let (name, more) = (&self.symbol.name, places.len().saturating_sub(MOST_PLACES));
        let (mut segments, citations) = list(&places);
        segments.extend((more > 0).then(|| {
            let note = self.worded(
                format!("`kb symbol {name}` lists {more} more."),
                format!("另有 {more} 处，见 `kb symbol {name}`。"),
            );
            Segment::note("\n\n", note)
        }));
        let hits = places.iter().map(|(hit, _)| *hit);
        Some(self.answer(segments, citations, hits, remark!("no indexed code uses it by that name")))
    }

    fn of_subtypes(&self, subtypes: Vec<Hit>) -> Option<Answer> {
        let subtypes = self.permitted(subtypes, |hit| hit)?;
        let (mut segments, citations) =
            list(&Vec::from_iter(subtypes.iter().map(|hit| (hit, hit.start_line))));
        segments.extend(self.left_out(subtypes.iter().skip(MOST_PLACES).map(|hit| &*hit.title).collect()));
        // Only a struct's subtypes all name it.
        let is_struct = self.symbol.definitions.iter().any(|one| one.kind == DefinitionKind::Type);
        let is_guessed = !is_struct && subtypes.iter().any(|hit| symbol::is_go(&hit.path));
        segments.extend(is_guessed.then(|| {
            let note = self.worded(
                "A Go type need not name its interfaces. kb goes by the names of methods, if the interface is indexed.",
                "Go 类型无需声明它实现的接口。kb 只按方法名匹配，且接口须已被索引。",
            );
            Segment::note("\n\n", note)
        }));
        let answer = self.answer(
            segments,
            citations,
            subtypes.iter(),
            remark!("nothing indexed inherits from it by that name"),
        );
        Some(Answer {
            confidence: if is_guessed { Some(Confidence::Low) } else { answer.confidence },
            ..answer
        })
    }

    /// Under each definition, the names that it calls. The code's own are the last to be left out.
    fn of_callees(&self, callees: Vec<Callee>) -> Option<Answer> {
        let callees = self.permitted(callees, |one| &one.hit)?;
        let mut order: Vec<_> = (0..callees.len()).collect();
        order.sort_by_key(|&at| !callees[at].is_indexed);
        let (shown, left_out) = order.split_at_mut(callees.len().min(MOST_CALLEES));
        shown.sort_unstable();

        let (mut segments, mut citations) = (Vec::new(), Vec::<Citation>::new());
        for Callee { hit, name, .. } in shown.iter().map(|&at| &callees[at]) {
            let (cited, last) = (cite(citations.len() + 1, hit, hit.start_line), citations.last());
            let path = cited.location().path;
            if last.is_none_or(|last| last.title != cited.title || last.location().path != path) {
                let (title, path) = (code_span(&hit.title), code_span(&path));
                let heading = self
                    .worded(format!("{title}, in {path}, calls:"), format!("{path} 中的 {title} 调用了："));
                segments.push(Segment::note(if segments.is_empty() { "" } else { "\n\n" }, heading));
            }
            if last.is_none_or(|last| last.location() != cited.location()) {
                citations.push(cited);
            }
            segments.push(
                Segment::new(SegmentKind::Quote, Shape::Text, "\n- ", code_span(name))
                    .citing([citations.len()]),
            );
        }
        segments.extend(self.left_out(left_out.iter().map(|&at| &*callees[at].name).collect()));
        Some(self.answer(
            segments,
            citations,
            callees.iter().map(|one| &one.hit),
            remark!("it calls nothing by name"),
        ))
    }

    /// Nothing if a guard withholds them all, since an empty list would say that there are none.
    fn permitted<T>(&self, mut found: Vec<T>, hit: impl Fn(&T) -> &Hit) -> Option<Vec<T>> {
        let had_any = !found.is_empty();
        found.retain(|one| (self.may_show)(hit(one)));
        (!had_any || !found.is_empty()).then_some(found)
    }

    fn left_out(&self, names: Vec<&str>) -> Option<Segment> {
        let more = Some(names.len()).filter(|more| *more > 0)?;
        let named = names.into_iter().take(MOST_NAMED).map(code_span);
        let named = Vec::from_iter(named.chain((more > MOST_NAMED).then(|| "…".to_owned()))).join(", ");
        Some(Segment::note(
            "\n\n",
            self.worded(format!("{more} more: {named}"), format!("另有 {more} 个：{named}")),
        ))
    }

    fn answer<'h>(
        &self,
        segments: Vec<Segment>,
        citations: Vec<Citation>,
        hits: impl Iterator<Item = &'h Hit>,
        if_empty: Remark,
    ) -> Answer {
        Answer {
            note: citations
                .is_empty()
                .then(|| remark!("{name} is defined, and {if_empty}", name = self.symbol.name, if_empty)),
            snapshots: hits.filter_map(|hit| hit.collection.clone().zip(hit.snapshot.clone())).collect(),
            warnings: self.symbol.caveats.clone(),
            ..Answer::new(self.question, AnswerMode::Quoted, segments, citations)
        }
    }

    /// In the question's language.
    fn worded<T>(&self, english: T, chinese: T) -> T {
        if self.question.contains(is_unspaced) { chinese } else { english }
    }
}

fn list(places: &[(&Hit, usize)]) -> (Vec<Segment>, Vec<Citation>) {
    let citations: Vec<_> =
        places.iter().zip(1..=MOST_PLACES).map(|(&(hit, line), id)| cite(id, hit, line)).collect();
    (citations.iter().map(list_item).collect(), citations)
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

//! The evidence for a model's answer, which grows as the model searches and reads for what it lacks.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::evidence::Passage;
use super::prompt::Placed;
use super::{Request, structured};
use crate::chunk::Chunk;
use crate::collection::Corpus;
use crate::llm::{ToolCall, ToolSpec};
use crate::search::Filter;
use crate::text::single_spaced;
use crate::tools::clip::shorten;
use crate::tools::{Lookup, READ, SEARCH};

/// Each with the argument that a reply in JSON gives it.
const TOOLS: [(&str, &str, Lookup); 2] = [("search", "query", SEARCH), ("read", "path", READ)];
/// A fact that the first search missed takes one round, and one that depends on that takes another.
const MOST_ROUNDS: usize = 3;
const MOST_CALLS_A_ROUND: usize = 5;
const LONGEST_LOG_LINE: usize = 300;

pub struct Lookups<'a> {
    corpus: &'a Corpus,
    request: &'a Request<'a>,
    /// From each search and read, best first.
    finds: Vec<Vec<Placed>>,
    /// What has been looked up, so that the model does not ask for it again.
    log: Vec<String>,
    made: HashSet<String>,
    rounds_left: usize,
}

impl<'a> Lookups<'a> {
    pub fn new(corpus: &'a Corpus, request: &'a Request<'a>, first: Vec<Placed>) -> Self {
        let rounds_left = if request.may_look { MOST_ROUNDS } else { 0 };
        Self { corpus, request, finds: vec![first], log: Vec::new(), made: HashSet::new(), rounds_left }
    }

    pub fn may_go_on(&self) -> bool {
        self.rounds_left > 0
    }

    pub fn names() -> Vec<&'static str> {
        TOOLS.iter().map(|(name, ..)| *name).collect()
    }

    pub fn specs() -> Vec<ToolSpec> {
        TOOLS.iter().map(|(.., lookup)| (lookup.spec)()).collect()
    }

    /// The calls that a reply in JSON asks for, unless it has begun to answer.
    pub fn calls_in(reply: &str) -> Vec<ToolCall> {
        let has_claims =
            serde_json::from_str::<Value>(reply).is_ok_and(|reply| !reply["claims"][0].is_null());
        let calls = TOOLS.iter().filter(|_| !has_claims).flat_map(|&(name, argument, _)| {
            structured::list(reply, name).into_iter().map(move |text| ToolCall {
                id: name.to_owned(),
                name: name.to_owned(),
                arguments: json!({argument: text}).to_string(),
                fault: None,
            })
        });
        calls.collect()
    }

    /// The best of each search come before the second best of any, so that a small window has some of all.
    pub fn chunks(&self) -> Vec<Placed> {
        let mut all: Vec<_> = self.finds.iter().rev().flat_map(|finds| finds.iter().enumerate()).collect();
        all.sort_by_key(|&(rank, _)| rank);
        let mut chunks: Vec<Placed> = Vec::new();
        for (_, (path, chunk)) in all {
            let holds = |outer: &Placed, (path, inner): (&String, &Chunk)| {
                outer.0 == *path
                    && (outer.1.start_line..=outer.1.end_line).contains(&inner.start_line)
                    && outer.1.text.contains(&inner.text)
            };
            if !chunks.iter().any(|known| holds(known, (path, chunk))) {
                let new = (path.clone(), chunk.clone());
                chunks.retain(|(path, known)| !holds(&new, (path, known)));
                chunks.push(new);
            }
        }
        chunks
    }

    /// What follows the question in a later request.
    pub fn report(&self) -> String {
        let last = if self.may_go_on() { "" } else { "\nYou cannot look again. Answer from this evidence." };
        match self.log.is_empty() {
            true => String::new(),
            false => {
                format!("\n\nThe evidence includes what you have looked up:\n{}{last}", self.log.join("\n"))
            }
        }
    }

    /// A round that only repeats earlier calls is the last.
    pub fn run(&mut self, calls: &[ToolCall]) {
        let made_before = self.made.len();
        for call in calls.iter().take(MOST_CALLS_A_ROUND) {
            let asked = format!("{} {}", call.name, call.arguments);
            if self.made.insert(asked.clone()) {
                let outcome = self.look_up(call).unwrap_or_else(|error| format!("error: {error:#}"));
                let line = single_spaced(&format!("- {asked} {outcome}"));
                self.log.push(shorten(&line, LONGEST_LOG_LINE).into_owned());
            }
        }
        self.rounds_left = if self.made.len() > made_before { self.rounds_left.saturating_sub(1) } else { 0 };
    }

    /// Adds the call's excerpts to the evidence, and returns what else it said.
    fn look_up(&mut self, call: &ToolCall) -> Result<String> {
        let (.., lookup) = TOOLS.iter().find(|(name, ..)| *name == call.name).context("no such tool")?;
        let arguments = serde_json::from_str(&call.arguments).context("bad arguments")?;
        let output = lookup.call(&arguments, &self.request.reader(self.corpus))?;

        // `read` opens more than a search goes through, and the question is put to the indexed files.
        let (view, reader) = (self.corpus.view()?, self.request.reader(self.corpus));
        let filter = Filter::of(&self.corpus.workspace, &self.request.options.searching())?;
        let allowed = filter.passing(&view.snapshot)?.0;
        let mut chunks = Vec::new();
        for excerpt in &output.excerpts {
            let is_allowed = view.snapshot.catalog.position(&excerpt.path).is_some_and(|at| allowed[at]);
            ensure!(
                is_allowed && reader.may_read(&excerpt.path),
                "it is not among the files that the question is put to"
            );
            let document = self.corpus.read_document(&excerpt.path).ok();
            let passage = Passage::new(&excerpt.location(), &excerpt.title, &excerpt.text, document.as_ref());
            chunks.extend(passage.chunks.into_iter().map(|chunk| (excerpt.path.clone(), chunk)));
        }
        self.finds.push(chunks);
        Ok(output.text)
    }
}

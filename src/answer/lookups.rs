//! The evidence for a model's answer, which grows as the model searches and reads for what it lacks.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::computed::tables_for;
use super::evidence::{Evidence, Passage};
use super::prompt::Placed;
use super::{Request, gather, structured};
use crate::chunk::Chunk;
use crate::collection::Corpus;
use crate::llm::{ToolCall, ToolSpec};
use crate::table::{Library, Table};
use crate::text::single_spaced;
use crate::tools::clip::shorten;
use crate::tools::{Lookup, READ, SEARCH, SQL};

/// Each with the argument that a reply in JSON gives it.
const TOOLS: [(&str, &str, Lookup); 3] =
    [("search", "query", SEARCH), ("read", "path", READ), ("sql", "query", SQL)];
/// A fact that the first search missed takes one round, and one that depends on that takes another.
const MOST_ROUNDS: usize = 3;
const MOST_CALLS_A_ROUND: usize = 5;
/// Of a call, and of what it said, in the log.
const LONGEST_LOGGED: usize = 400;

pub struct Lookups<'a> {
    corpus: &'a Corpus,
    request: &'a Request<'a>,
    /// From each search and read, best first.
    finds: Vec<Vec<Placed>>,
    /// The tables that the question may be about, and the results of queries. They come before any passage.
    pub of_tables: Evidence,
    /// What has been looked up, so that the model does not ask for it again.
    log: Vec<String>,
    made: HashSet<String>,
    rounds_left: usize,
}

impl<'a> Lookups<'a> {
    pub fn new(corpus: &'a Corpus, request: &'a Request<'a>, first: Vec<Placed>) -> Result<Self> {
        let (mut of_tables, caller) = (Evidence::default(), request.caller(corpus));
        if request.may_look {
            let may_read = |path: &str| caller.may_read(path);
            let library = Library::open(corpus, &request.filter(corpus)?, Some(&may_read))?;
            of_tables.tables =
                tables_for(&library, request, &first)?.into_iter().map(Table::description).collect();
        }
        let rounds_left = if request.may_look { MOST_ROUNDS } else { 0 };
        Ok(Self {
            corpus,
            request,
            finds: vec![first],
            of_tables,
            log: Vec::new(),
            made: HashSet::new(),
            rounds_left,
        })
    }

    pub fn has_tables(&self) -> bool {
        !self.of_tables.tables.is_empty()
    }

    fn tools(&self) -> impl Iterator<Item = &'static (&'static str, &'static str, Lookup)> {
        let has_tables = self.has_tables();
        TOOLS.iter().filter(move |(name, ..)| *name != "sql" || has_tables)
    }

    pub fn may_go_on(&self) -> bool {
        self.rounds_left > 0
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.tools().map(|(name, ..)| *name).collect()
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        self.tools().map(|(.., lookup)| (lookup.spec)()).collect()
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
        let mut chunks: Vec<Placed> = Vec::new();
        for (path, chunk) in gather::by_rank(self.finds.iter().rev()) {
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
                let [asked, outcome] = [&asked, &outcome].map(|text| shorten(text, LONGEST_LOGGED));
                self.log.push(single_spaced(&format!("- {asked} {outcome}")));
            }
        }
        self.rounds_left = if self.made.len() > made_before { self.rounds_left.saturating_sub(1) } else { 0 };
    }

    /// Adds the call's excerpts to the evidence, and returns what else it said.
    fn look_up(&mut self, call: &ToolCall) -> Result<String> {
        let (.., lookup) = TOOLS.iter().find(|(name, ..)| *name == call.name).context("no such tool")?;
        let arguments = serde_json::from_str(&call.arguments).context("bad arguments")?;
        let caller = self.request.caller(self.corpus);
        let output = lookup.call(&arguments, &caller)?;
        if let Some(computation) = output.excerpts.first().and_then(|excerpt| excerpt.computation.clone()) {
            self.of_tables.add_result(computation);
            return Ok(output.text);
        }

        // `read` opens more than a search goes through, and the question is put to the indexed files.
        let view = self.corpus.view()?;
        let allowed = self.request.filter(self.corpus)?.passing(&view.snapshot)?.0;
        let (mut chunks, mut documents) = (Vec::new(), HashMap::new());
        for excerpt in &output.excerpts {
            let is_allowed = view.snapshot.catalog.position(&excerpt.path).is_some_and(|at| allowed[at]);
            ensure!(
                is_allowed && caller.may_read(&excerpt.path),
                "it is not among the files that the question is put to"
            );
            let document = documents
                .entry(&excerpt.path)
                .or_insert_with(|| self.corpus.read_document(&excerpt.path).ok());
            let passage = Passage::new(&excerpt.location(), &excerpt.title, &excerpt.text, document.as_ref());
            chunks.extend(passage.chunks.into_iter().map(|chunk| (excerpt.path.clone(), chunk)));
        }
        self.finds.push(chunks);
        Ok(output.text)
    }
}

//! A question, with all that says how to answer it.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::Form;
use crate::collection::Corpus;
use crate::llm::{CancellationToken, Llm, LlmOptions};
use crate::search::{Conditions, Filter, SearchOptions};
use crate::tools::Caller;

/// The passages that one search hands to an answer.
const PASSAGES: usize = 20;
/// The tokens that one search or read of a model's may bring.
const LOOKUP_TOKENS: usize = 2500;

/// How [`Kb::ask`](crate::Kb::ask) answers.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AskOptions {
    /// Only files that match one of these, and none of those that start with `!`.
    pub globs: Vec<String>,
    /// Only files with these tags, dates and front matter.
    pub conditions: Conditions,
    /// The model that writes the answer. Without one, the answer is quoted and nothing is sent anywhere.
    pub llm: Option<LlmOptions>,
    /// Give no answer in place of one with [`Confidence::Low`].
    pub sure: bool,
    /// The questions so far with their answers, oldest first, which the question may follow up.
    pub history: Vec<(String, String)>,
    /// Give a quoted answer the signals behind it.
    pub explain: bool,
    /// The answer is to be data, in this form. That takes a model.
    pub(crate) form: Option<Arc<Form>>,
    /// The only file to fill in the form from.
    pub(crate) file: Option<String>,
    /// Only files that are also in this folder.
    pub(crate) folder: Option<String>,
}

impl AskOptions {
    pub(super) fn searching(&self) -> SearchOptions {
        let (globs, conditions) = (self.globs.clone(), self.conditions.clone());
        let folder = self.file.as_ref().or(self.folder.as_ref()).cloned();
        SearchOptions { limit: PASSAGES, globs, conditions, folder, ..SearchOptions::default() }
    }
}

#[derive(Clone)]
pub struct Request<'a> {
    pub question: &'a str,
    pub options: &'a AskOptions,
    /// The model that writes the answer. Without one, the answer is quoted.
    pub llm: Option<&'a Llm>,
    /// Whether a model gets the answer or its evidence, so that the guards decide which files may be drawn on.
    pub(super) is_for_model: bool,
    pub(super) guard: &'a dyn Fn(&Path) -> bool,
    /// Whether the model may search and read for what the first search missed.
    pub(super) may_look: bool,
    pub cancel: CancellationToken,
}

impl<'a> Request<'a> {
    pub fn new(question: &'a str, options: &'a AskOptions, llm: Option<&'a Llm>) -> Self {
        Self {
            question,
            options,
            llm,
            is_for_model: llm.is_some(),
            guard: &|_| true,
            may_look: options.form.is_none(),
            cancel: CancellationToken::new(),
        }
    }

    /// For a caller that hands the answer to a model, or may.
    pub fn for_model(self) -> Self {
        Self { is_for_model: true, ..self }
    }

    pub fn with_tools(self, has_tools: bool) -> Self {
        Self { may_look: self.may_look && has_tools, ..self }
    }

    pub fn until(self, cancel: &CancellationToken) -> Self {
        Self { cancel: cancel.clone(), ..self }
    }

    pub(super) fn filter(&self, corpus: &Corpus) -> Result<Filter> {
        Filter::of(&corpus.workspace, &self.options.searching())
    }

    pub(super) fn caller<'b>(&'b self, corpus: &'b Corpus) -> Caller<'b> {
        let mut caller = Caller::new(corpus, LOOKUP_TOKENS, &self.cancel, self.guard);
        caller.filter = Some(self.options.searching()).filter(SearchOptions::has_filter);
        caller
    }
}

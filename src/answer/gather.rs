//! Finding the passages for each part of a question, and those that a first find leads on to.

use anyhow::Result;

use super::Request;
use super::question::Question;
use crate::collection::Corpus;
use crate::search::{self, Context, Found, Purpose, Query, SearchOptions};

/// What the first find's words count for in the search for a second, where the question's count for 1.
const WEIGHT_OF_FIRST_FIND: f32 = 0.8;
/// Only the few of these that the first find names, or that are source code, are read.
const SECOND_HITS: usize = 40;

/// The passages that the request may draw on.
pub fn search(corpus: &Corpus, request: &Request, query: &Query) -> Result<Found> {
    search_with(corpus, request, query.clone(), &request.options.searching())
}

/// Searches for the question and a sentence that was found for it together. That leads to the page of a name in the
/// sentence, and to later mentions of what it says. A reranker would only favour the first find again.
pub fn follow(corpus: &Corpus, request: &Request, first: &Found, sentence: &str) -> Result<Found> {
    let Query { terms, text, .. } = Query::parse(sentence)?;
    let context = Context { text, weight: WEIGHT_OF_FIRST_FIND, is_needed: false };
    let options = SearchOptions {
        limit: SECOND_HITS,
        reranker: Some("none".to_owned()),
        conditions: request.options.conditions.clone().during(first.period),
        is_plain_text: true,
        ..request.options.searching()
    };
    search_with(corpus, request, first.query.clone().in_context(terms, context), &options)
}

/// For a model, which reads all of them: the best passages for each part come before the second best for any.
pub fn for_model(corpus: &Corpus, request: &Request, question: &Question) -> Result<Found> {
    let mut found = search(corpus, request, &question.whole)?;
    if let Some(form) = &request.options.form {
        form.widen(corpus, &mut found, request.options)?;
        guard(corpus, request, &mut found);
    } else if question.parts.len() > 1 {
        let most = found.ranked.len();
        let mut lists = vec![std::mem::take(&mut found.ranked)];
        for part in &question.parts {
            lists.push(search(corpus, request, &part.query)?.ranked);
        }
        for passage in by_rank(lists) {
            if found.ranked.len() < most && !found.ranked.iter().any(|known| known.is_same(&passage)) {
                found.ranked.push(passage);
            }
        }
    }
    Ok(found)
}

/// The first of every list, then the second of every list, and so on.
pub fn by_rank<T>(lists: impl IntoIterator<Item = impl IntoIterator<Item = T>>) -> impl Iterator<Item = T> {
    let mut all: Vec<_> = lists.into_iter().flat_map(|list| list.into_iter().enumerate()).collect();
    all.sort_by_key(|&(rank, _)| rank);
    all.into_iter().map(|(_, item)| item)
}

fn search_with(corpus: &Corpus, request: &Request, query: Query, options: &SearchOptions) -> Result<Found> {
    let mut found = search::search_for(corpus, query, options, Purpose::Evidence)?;
    guard(corpus, request, &mut found);
    Ok(found)
}

fn guard(corpus: &Corpus, request: &Request, found: &mut Found) {
    if request.is_for_model {
        let caller = request.caller(corpus);
        found.ranked.retain(|hit| caller.may_quote(&hit.path, hit.chunk.start_line, &hit.chunk.text));
    }
}

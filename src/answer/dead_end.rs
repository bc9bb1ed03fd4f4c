//! What a user can try next, when there is no answer.

use anyhow::Result;
use serde::Serialize;

use super::{Answer, AnswerStatus, Request};
use crate::collection::Corpus;
use crate::remark::Remark;
use crate::search::{Filter, Query};
use crate::source::stem;
use crate::text::{Analyzer, Form};

const MOST_SKIPPED_FILES: usize = 3;

/// A file that kb could not read.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SkippedFile {
    pub path: String,
    /// Words that follow the file's name.
    pub reason: Remark,
}

/// Gives a denial the unread files that may have the answer. It stays a denial if they cannot be listed.
pub fn with_leads(corpus: &Corpus, request: &Request, answer: Answer) -> Answer {
    if answer.status != AnswerStatus::NotFound || answer.error.is_some() {
        return answer;
    }
    let skipped = skipped_files(corpus, request).unwrap_or_default();
    Answer { skipped, ..answer }
}

/// Those whose names share most with the question.
fn skipped_files(corpus: &Corpus, request: &Request) -> Result<Vec<SkippedFile>> {
    let (query, view, caller) = (Query::parse(request.question)?, corpus.view()?, request.caller(corpus));
    let filter = Filter::of(&corpus.workspace, &request.options.searching())?;
    let (mut analyzer, mut fitting) = (Analyzer::default(), Vec::new());
    for file in view.current_files() {
        let Some(skip) = file.skip.as_ref().filter(|skip| skip.reason.is_surprising()) else { continue };
        let mut shared = 0;
        analyzer.analyze(stem(&file.path), |term| {
            let is_telling = query.term(term.text).is_some_and(|asked| asked.weight == 1.0);
            shared += usize::from(is_telling && term.form != Form::Character);
        });
        if shared > 0 && filter.matches(&file.path) {
            fitting.push((shared, SkippedFile { path: file.path.clone(), reason: skip.remark() }));
        }
    }
    fitting.sort_by_key(|(shared, _)| std::cmp::Reverse(*shared));
    let readable = fitting.into_iter().map(|(_, file)| file).filter(|file| caller.may_read(&file.path));
    Ok(readable.take(MOST_SKIPPED_FILES).collect())
}

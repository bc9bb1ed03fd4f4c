//! What do the files say, and does each claim hold? Knows nothing of the agent.

mod by_symbol;
mod check;
mod citation;
mod claims;
mod computed;
mod conclusion;
mod data;
mod dead_end;
mod draft;
mod evidence;
mod gather;
mod generated;
mod lookups;
mod prompt;
mod quantity;
mod question;
mod queue;
mod quoted;
mod request;
mod result;
mod second_judge;
mod segment;
mod sourcing;
mod stream;
mod structured;
mod table_use;
mod verify;
mod writer;

use std::path::Path;

use anyhow::{Result, ensure};

pub use check::{CheckedClaim, Verdict};
pub use citation::Citation;
pub use computed::Computed;
pub use conclusion::faults_of_reply;
pub use data::{Form, Schema};
pub use dead_end::SkippedFile;
pub use draft::{Draft, Latitude};
pub use evidence::{Evidence, Passage};
pub use prompt::repair as repair_request;
pub use request::{AskOptions, Request};
pub use result::{Answer, AnswerMode, AnswerStatus, Confidence, Rejected};
pub use segment::{Marks, Segment, SegmentKind, Shape};
pub use stream::{AnswerEvent, Cancellation, ask_streaming};
pub use verify::{LONGEST_TEXT, Verification, VerifyOptions, verify};
pub use writer::{Author, Outcome, Progress, Writer};

use crate::collection::Corpus;
use crate::guard::{self, Occasion};
use crate::llm::Cancelled;
use crate::search;
use crate::source::Skip;

/// What stands above quotes of low confidence.
pub const UNSURE: &str = "kb is not sure that these quotes answer the question.";
pub const UNSURE_OF_VALUE: &str = "kb is not sure that this is the calculation that you asked for.";

/// The one way to ask. `on_progress` is given a model's segments as they pass the check. Quotes come only in the
/// answer, also where they stand in for a model that failed.
pub fn ask(corpus: &Corpus, request: &Request, on_progress: &mut dyn FnMut(Progress)) -> Result<Answer> {
    let Request { options, llm, .. } = *request;
    ensure!(
        options.form.is_none() || llm.is_some(),
        "an answer in a schema needs a language model; name one, as in --llm ollama/qwen3:8b"
    );
    let occasion = request.is_for_model.then(|| Occasion::alone(corpus, llm, &request.cancel));
    let guard = occasion.map(guard::for_reading).transpose()?;
    let guard = |file: &Path| guard.as_ref().is_none_or(|may_read| may_read(file));
    let request = &Request { guard: &guard, ..request.clone() };

    let by_symbol = if options.form.is_none() { by_symbol::answer(corpus, request)? } else { None };
    let answer = match (by_symbol, llm) {
        (Some(answer), _) => answer,
        (None, Some(llm)) => generated::answer(corpus, llm, request, on_progress)?,
        (None, None) => computed::answer_or_quote(corpus, request)?,
    };
    ensure!(!request.cancel.is_cancelled(), Cancelled);
    Ok(dead_end::with_leads(corpus, request, answer))
}

/// The files that `options` allows and that match `glob`, each with the reason if it cannot be read.
pub fn files_matching(
    corpus: &Corpus,
    glob: &str,
    options: &AskOptions,
) -> Result<Vec<(String, Option<Skip>)>> {
    let view = corpus.view()?;
    let wanted = search::Filter::new(&corpus.workspace, &[glob.to_owned()])?;
    let allowed = search::Filter::of(&corpus.workspace, &options.searching())?.passing(&view.snapshot)?.0;
    let files = view.snapshot.catalog.files.iter().zip(allowed);
    let files =
        files.filter(|(file, is_allowed)| *is_allowed && wanted.matches(&file.path)).map(|(file, _)| file);
    let expected = files.filter(|file| file.skip.as_ref().is_none_or(|skip| skip.reason.is_surprising()));
    Ok(expected.map(|file| (file.path.clone(), file.skip.clone())).collect())
}

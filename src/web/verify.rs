//! A text in, and a stream of verdicts out.

use anyhow::ensure;
use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;

use super::bearings::Bearings;
use super::reply::{Refusal, messages, streaming, typed};
use super::scope::Within;
use crate::VerifyOptions;
use crate::answer::{self, LONGEST_TEXT};
use crate::llm::Cancelled;

/// Room for JSON's escapes, so that the text's own limit is the one that a person meets.
pub const LARGEST_BODY: usize = 4 * LONGEST_TEXT;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Text {
    text: String,
}

pub async fn verify(
    Within(kb): Within,
    given: Result<Json<Text>, JsonRejection>,
) -> Result<Response, Refusal> {
    let Text { text } = given?.0;
    Ok(streaming(move |send, cancel| {
        let verification =
            answer::verify(kb.corpus(), &text, &VerifyOptions::default(), None, &mut |claim| {
                let mut sent = typed("claim", claim);
                sent["bearings"] = json!(Bearings::of(&kb, &claim.citations));
                sent["messages"] = messages([&claim.reason]);
                send(sent);
                ensure!(!cancel.is_cancelled(), Cancelled);
                Ok(())
            })?;
        let mut sent = typed("verification", &verification);
        sent["messages"] = messages(&verification.warnings);
        Ok(sent)
    }))
}

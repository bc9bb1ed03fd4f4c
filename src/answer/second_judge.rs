//! Asking a language model about a claim that kb's own check has passed. It sees that one claim and
//! its evidence, and nothing of how either came about.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;

use super::check::{CheckedClaim, Verdict};
use super::evidence::Evidence;
use super::prompt;
use crate::collection::Corpus;
use crate::llm::{CancellationToken, Delta, Llm, Message, Request, Usage};
use crate::remark::{Remark, remark};
use crate::text::single_spaced;

const SYSTEM: &str = include_str!("prompts/judge.txt");
/// A sentence or two. The rest of a longer reason would bury the next claim.
const LONGEST_REASON: usize = 300;

/// A pass counts only at the start of a reply: further on, it may be the end of "not fully supported".
/// "Not contradicted" is no verdict at all.
static VERDICT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?i)(?:^\W*supported|(?<open>(?:\bnot|n't|\bneither)[ _](?:\w+ )?contradicted)|\b(?<contradicted>contradicted)",
        r"|(?<unsupported>\bunsupported|(?:\bnot|n't|\bneither|\bnor)[ _](?:\w+ )?supported))\b\W*",
    ))
    .expect("the pattern is valid")
});

/// Changes the claim's verdict if the model fails it.
pub fn judge(
    corpus: &Corpus,
    llm: &Llm,
    evidence: &Evidence,
    claim: &mut CheckedClaim,
    warnings: &mut Vec<Remark>,
) -> Result<Usage> {
    let cancel = CancellationToken::new();
    let message = format!(
        "{}\n\nClaim: {}",
        prompt::fenced(&evidence.around(&claim.citations)),
        single_spaced(&claim.text)
    );
    ensure!(
        prompt::tokens(SYSTEM) + prompt::tokens(&message) <= llm.prompt_budget(&cancel),
        "the window of {} has no room for a claim with its evidence; raise the window, or lower --max-tokens",
        llm.name()
    );
    let request = Request { system: SYSTEM, messages: &[Message::user(message)], ..Request::default() };
    let reply = llm.complete(&request, &cancel, &mut |delta| {
        if let Delta::Warning(warning) = delta {
            corpus.notifier.warn(warning);
        }
    })?;
    let Some(found) = VERDICT.captures_iter(&reply.text).find(|found| found.name("open").is_none()) else {
        let warning = remark!(
            "{model} gave no verdict on some claims, which have passed only kb's own check",
            model = llm.name()
        );
        corpus.notifier.warn(&warning);
        warnings.push(warning);
        return Ok(reply.usage);
    };
    let (status, finds) = match (found.name("contradicted"), found.name("unsupported")) {
        (Some(_), _) => (Verdict::Contradicted, "finds it contradicted"),
        (_, Some(_)) => (Verdict::Unsupported, "finds it unsupported"),
        _ => return Ok(reply.usage),
    };
    let why: String =
        single_spaced(&reply.text[found.get_match().end()..]).chars().take(LONGEST_REASON).collect();
    claim.status = status;
    claim.reason = format!("{} {finds}: {why}", llm.name()).trim_end_matches([':', ' ']).into();
    Ok(reply.usage)
}

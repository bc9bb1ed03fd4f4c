//! Which sentences of a reply need no citation? Conversation does not, nor do reports of what the agent did.
//!
//! Only its words can tell a report from a claim, so this is a judgement. It is strictest in a turn that only
//! read files, where nearly all that the model says is about them.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::history::{Entry, Kind};
use super::{Conversation, Mode};
use crate::answer::{Claim, ClaimKind, Literals};
use crate::llm::Message;
use crate::text::Analyzer;
use crate::{Kb, SearchOptions};

/// "Happy to help" and "That is all" have fewer telling words than this.
const FEWEST_WORDS_OF_A_CLAIM: usize = 3;
/// Their results are evidence or nothing, and their arguments are only the model's own words.
const NOT_ACTIONS: [&str; 5] = ["search", "read", "grep", "task", "rewind"];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// An offer, an intention or an apology.
static CONVERSATIONAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^\W*((now|next|first|then),? )?(let me|let's|i'll|i will|i'm going|i am going|i need|i can|i could|",
        r"i did not|i didn't|i do not|i don't|i was not|i wasn't|sorry|please|feel free|if you('d| would| want| need))\b",
        r"|^(让我|我(将|会|来|先|可以|需要|没有|无法|不能)|抱歉|如果你|如需|请)",
    ))
});
/// Says where the agent looked, and not what it saw there.
static LOOKING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^i('ve| have)? (read|searched|looked|checked|listed|opened)\b[^,;:]*$|^我已?(读|看|搜索|查)[^，：]*$",
    )
});
/// Says what the agent did.
static REPORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^\W*(i|we|done|[a-z]+ed|ran|wrote|made|set|sent)\b|^(我|已)"));
/// Says what has come of that, in words that a claim about the files might have too.
static OUTCOME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(now|no longer|ha(s|ve) been|was|were)\b|已|现在"));
/// "I can confirm that…" and "Please note…" start as talk, and go on as claims.
static TURNS_INTO_A_CLAIM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(confirm\w*|note|found|see|saw|says?|think|believe|tell you) |: \S|：.|发现|注意|确认|看到",
    )
});

type Words = HashSet<String>;

/// What a turn has done so far.
#[derive(Clone, Copy, Default)]
pub struct Doings {
    pub has_read: bool,
    /// It has changed or run something, or was stopped from it.
    pub has_acted: bool,
}

pub struct Exemption<'a> {
    kb: &'a Kb,
    request: &'a str,
    doings: Doings,
    mode: Mode,
    /// Calls and results that are not the files' text: commands, edits, listings, servers' answers.
    actions: String,
    /// Those, with the instructions and all that the user said.
    known: String,
    excerpts: Vec<String>,
    passages: OnceCell<Vec<Words>>,
}

impl<'a> Exemption<'a> {
    pub fn new(
        kb: &'a Kb,
        request: &'a str,
        system: &str,
        conversation: &Conversation,
        mode: Mode,
        doings: Doings,
    ) -> Self {
        let (mut actions, mut known) = (String::new(), system.to_owned());
        let mut action_ids = HashSet::new();
        for Entry { kind, message } in conversation.entries() {
            match message {
                Message::User { text } if *kind == Kind::Request => known += &format!("\n{text}"),
                Message::Assistant { tool_calls, .. } => {
                    for call in tool_calls.iter().filter(|call| !NOT_ACTIONS.contains(&&*call.name)) {
                        action_ids.insert(&call.id);
                        actions += &format!("\n{} {}", call.name, call.arguments.replace("\\n", " "));
                    }
                }
                Message::ToolResult { call_id, text, is_error }
                    if *is_error || action_ids.contains(call_id) =>
                {
                    actions += &format!("\n{text}");
                }
                _ => {}
            }
        }
        known += &actions;
        let mut excerpts = Vec::new();
        for excerpt in conversation.excerpts() {
            known += &format!("\n{}", excerpt.path);
            excerpts.push(excerpt.text.clone());
        }
        Self { kb, request, doings, mode, actions, known, excerpts, passages: OnceCell::new() }
    }

    pub fn covers(&self, claim: &Claim) -> bool {
        let text = claim.text.replace('’', "'");
        let Doings { has_read, has_acted } = self.doings;
        let is_only = |kind: &Regex| kind.is_match(&text) && !TURNS_INTO_A_CLAIM.is_match(&text);
        let is_proposal = self.mode == Mode::Plan && claim.kind != ClaimKind::Sentence;
        let is_talk = text.ends_with(['?', '？']) || is_only(&CONVERSATIONAL);
        if is_proposal || is_talk || claim.kind == ClaimKind::Code || (has_acted && is_only(&REPORT)) {
            return true;
        }
        let (words, literals) = (telling_words(&text), Literals::of_prose(&text));
        let is_within = |source: &str| literals.missing_from(source).is_none();
        let seen = if has_acted { self.excerpts.join("\n") } else { String::new() };
        if has_read && !is_within(&format!("{}\n{seen}", self.known)) {
            return false;
        }
        let is_report = is_only(&LOOKING) || (has_acted && OUTCOME.is_match(&text));
        if is_report || (retells(&words, &telling_words(&self.actions)) && is_within(&self.actions)) {
            return true;
        }
        if words.len() >= 2 && self.passages().iter().any(|passage| retells(&words, passage)) {
            return false;
        }
        let introduces =
            claim.kind == ClaimKind::Heading || text.trim_end_matches('*').ends_with([':', '：']);
        let has_only_read = has_read && !has_acted && self.mode == Mode::Act;
        !has_only_read || introduces || words.len() < FEWEST_WORDS_OF_A_CLAIM
    }

    /// What the model has been shown. One that replies without looking is held to what it would have found.
    fn passages(&self) -> &[Words] {
        self.passages.get_or_init(|| {
            let options = SearchOptions { limit: 5, mode: crate::Mode::Keyword, ..SearchOptions::default() };
            let has_looked = self.doings.has_read || self.doings.has_acted;
            let unseen = (!has_looked).then(|| self.kb.search(self.request, &options).ok()).flatten();
            let texts = self.excerpts.iter().chain(unseen.iter().flatten().map(|hit| &hit.text));
            // A whole file has most common words somewhere, so a sentence is compared with a few lines at a time.
            let lines_of = |text: &String| text.lines().map(str::to_owned).collect::<Vec<_>>();
            let stretches = texts
                .map(lines_of)
                .flat_map(|lines| lines.chunks(8).map(|few| few.join("\n")).collect::<Vec<_>>());
            stretches.map(|stretch| telling_words(&stretch)).collect()
        })
    }
}

fn retells(sentence: &Words, source: &Words) -> bool {
    let shared = sentence.intersection(source).count();
    shared >= 2 && 3 * shared >= 2 * sentence.len()
}

fn telling_words(text: &str) -> Words {
    Analyzer::default().telling_words(text)
}

//! What does a question ask for? Its parts, each of which gets a search, and the unit that answers it.

mod ellipsis;
mod follow_up;
mod parts;

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use crate::collection::Corpus;
use crate::search::Query;
use crate::text::is_unspaced;

/// Those that ask for a list or a summary, and say nothing of what is in it.
pub const REQUEST_WORDS: &str = "please list enumerate show give tell all every summarise summarize summary overview outline 请列出所有全部 列举 罗列 总结一下 概括 概述";

pub struct Question {
    /// With what the earlier questions add to it.
    pub whole: Query,
    /// At least one.
    pub parts: Vec<Part>,
    pub unit: Unit,
    pub is_comparison: bool,
    /// It only asks to go on, and all else here is that of the question before.
    pub asks_for_more: bool,
}

pub struct Part {
    /// As the asker wrote it.
    pub words: String,
    pub query: Query,
}

/// How much of a document answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Fact,
    /// "Which systems do we have?" wants a list if the files have one under that name, and otherwise a fact.
    Several,
    List,
    Summary,
    /// "When does it retry?" About code, one line of a function does not tell.
    Condition,
}

impl Question {
    pub fn read(corpus: &Corpus, text: &str, history: &[(String, String)]) -> Result<Self> {
        Query::parse(text)?;
        let mut earlier: Vec<_> = history.iter().map(|(question, _)| question.as_str()).collect();
        earlier.retain(|question| !follow_up::asks_for_more(question));
        let continued = earlier.pop_if(|_| follow_up::asks_for_more(text));
        let text = continued.unwrap_or(text);
        let completed = ellipsis::completed(corpus, text, &earlier);
        let (text, earlier) = completed.as_deref().map_or((text, &earlier[..]), |completed| (completed, &[]));

        let (whole, divided) = (follow_up::query(text, earlier)?, parts::divide(text));
        let parts = match &divided.pieces[..] {
            [] | [_] => vec![Part { words: text.to_owned(), query: whole.clone() }],
            pieces => pieces.iter().map(|piece| piece.as_part(&whole)).collect::<Result<_>>()?,
        };
        let (unit, is_comparison) = (Unit::asked_by(&whole.text), divided.is_comparison);
        Ok(Self { whole, parts, unit, is_comparison, asks_for_more: continued.is_some() })
    }
}

impl Unit {
    pub fn is_plural(self) -> bool {
        matches!(self, Self::Several | Self::List | Self::Summary)
    }

    fn asked_by(question: &str) -> Self {
        static WORDINGS: LazyLock<[(Unit, Regex); 4]> = LazyLock::new(|| {
            let request = r"^(?:please |(?:can|could) you )?";
            let wordings = [
                (Unit::Summary, format!(r"{request}(?:summari[sz]e|sum up|outline|(?:give me )?an? (?:summary|overview))\b|总结|概括|概述")),
                (Unit::List, format!(r"{request}(?:list|enumerate|(?:name|show me|give me|tell me|(?:what|which) are) (?:all|every))\b|^(?:what|which) (?:are the )?(?:sections|chapters|headings)\b|哪些章节|列出|列举|罗列|(?:所有|全部|都有).*哪些")),
                (Unit::Condition, r"^(?:when|(?:under|in) (?:what|which) (?:conditions?|cases?|circumstances))\b|什么时候|何时|(?:什么|哪些|哪种)(?:情况|条件)".to_owned()),
                (Unit::Several, r"^(?:what|which) (?:are|were|(?:\w+ ){0,2}\w+s (?:do|does|did|are|were|can|exist))\b|哪些|哪几".to_owned()),
            ];
            wordings.map(|(unit, wording)| {
                (unit, Regex::new(&format!("(?i){wording}")).expect("the pattern is valid"))
            })
        });
        WORDINGS.iter().find(|(_, wording)| wording.is_match(question)).map_or(Self::Fact, |(unit, _)| *unit)
    }
}

/// Chinese has about three words to five characters.
pub fn length_in_words(text: &str) -> f32 {
    parts::words(text)
        .into_iter()
        .map(|word| if text[word].starts_with(is_unspaced) { 0.6 } else { 1.0 })
        .sum()
}

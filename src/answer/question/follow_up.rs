//! Reading a question in the light of those before it, with no language model.
//!
//! The earlier questions always count for a little, which settles "how big can the teams be?" and
//! loses against a new subject. They count for much where the question's words point back to them.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use crate::search::{Context, Query};

/// A subject seldom lasts through more follow-ups than this without being named again.
const MOST_EARLIER_QUESTIONS: usize = 3;
/// What the earlier questions count for, where the question's own words count for 1.
const WEIGHT_IF_POINTED_TO: f32 = 0.7;
const WEIGHT_OTHERWISE: f32 = 0.25;
/// In tokens. A longer question names its own subject, and its pronouns stand for that.
const LONGEST_FOLLOW_UP: usize = 18;

/// An opening or an ending that goes on from something.
static GOES_ON: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)^(and|but|or|also|then|what about|how about|what if)\b|^(那|还有|另外)|呢\W*$";
    Regex::new(pattern).expect("the pattern is valid")
});

static PRONOUN: LazyLock<Regex> = LazyLock::new(|| {
    let english = r"\b(it|its|they|them|their|those|these|ones?)\b|\b(that|this|there)\W*$";
    let chinese = r"它|[他她]们?的|[这那][个些种样两]|^该|其中";
    Regex::new(&format!("(?i){english}|{chinese}")).expect("the pattern is valid")
});

/// What only looks like a pronoun: "is it possible", "how long does it take", IT, 其它.
static POINTS_NOWHERE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\bIT\b|(?i)\bit('s| is)? (takes?|cost|possible|ok|okay|fine|safe|allowed|necessary|better|true)\b.* (to|that|if)\b|其它")
        .expect("the pattern is valid")
});

/// `earlier` has the questions before it, oldest first.
pub fn query(question: &str, earlier: &[&str]) -> Result<Query> {
    let query = Query::parse(question)?;
    let earlier = earlier.iter().rev().copied().take(MOST_EARLIER_QUESTIONS);
    let mut thread = Vec::new();
    for question in earlier {
        thread.insert(0, question);
        if !points_back(question) {
            break;
        }
    }
    // A blank or endless earlier question gives no context, and does not fail this one.
    let Ok(earlier) = Query::parse(&thread.join(" ")) else { return Ok(query) };
    let is_needed = points_back(question);
    let weight = if is_needed { WEIGHT_IF_POINTED_TO } else { WEIGHT_OTHERWISE };
    Ok(query.in_context(earlier.terms, Context { text: earlier.text, weight, is_needed }))
}

pub fn asks_for_more(question: &str) -> bool {
    static MORE: LazyLock<Regex> = LazyLock::new(|| {
        let english = r"(?:(?:can you |please )?(?:tell me|say|show me) )?more(?: details?)?(?: (?:about|on) (?:it|that|this))?|go on|continue|keep going|(?:what|anything) else";
        let chinese = r"请?(?:继续说?|接着说|然后呢|还有[吗呢]|还有别的吗|再?(?:多|详细|展开)(?:说|讲|介绍){0,2}一?[点些下]?)";
        Regex::new(&format!(r"(?i)^(?:{english}|{chinese})(?:,? please)?\W*$")).expect("the pattern is valid")
    });
    MORE.is_match(question.trim())
}

pub fn points_back(question: &str) -> bool {
    crate::text::estimate_tokens(question) <= LONGEST_FOLLOW_UP
        && (GOES_ON.is_match(question.trim()) || has_pronoun(question))
}

pub fn has_pronoun(question: &str) -> bool {
    PRONOUN.is_match(&POINTS_NOWHERE.replace_all(question.trim(), ""))
}

#[cfg(test)]
mod tests {
    use super::points_back;

    #[test]
    fn only_real_pronouns_and_openings_point_back() {
        for question in ["and the async one?", "How long does it take?", "它解决什么问题？", "被动的呢"]
        {
            assert!(points_back(question), "{question}");
        }
        for question in ["How long does it take to get a refund?", "Who runs IT?", "我应该怎么申请年假？"]
        {
            assert!(!points_back(question), "{question}");
        }
    }
}

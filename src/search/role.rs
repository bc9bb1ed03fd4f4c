//! Some files use all the right words and are seldom what is wanted, unless the query says so: tests
//! and examples beside the code that they exercise, and code or a changelog beside the manual.

use super::query::is_in_first_person;
use super::{Query, Signals};
use crate::chunk::{Chunk, TITLE_SEPARATOR};
use crate::source::{FileType, Role, stem};

/// Low enough to fall behind the code itself, high enough to lead where nothing else matches.
const UNASKED_WEIGHT: f32 = 0.6;
/// Identifiers repeat a question's words more densely than the sentence that answers it.
const CODE_FOR_A_USERS_QUESTION: f32 = 0.7;
/// A changelog mentions every feature, as it once was. It still leads where it matches clearly best.
const CHANGELOG: f32 = 0.8;
/// Stemmed terms by which a question asks for code, so that "Which function…?" is not sent to the manual.
const ASKS_FOR_CODE: &[&str] = &[
    "code",
    "implement",
    "defin",
    "function",
    "method",
    "class",
    "struct",
    "constant",
    "call",
    "代码",
    "实现",
    "函数",
];

/// Stemmed query terms that ask for files of this role.
fn asked_by(role: Role) -> &'static [&'static str] {
    match role {
        Role::Test => &["test", "spec", "fixtur", "测试"],
        Role::Example => &["exampl", "demo", "sampl", "示例", "例子"],
        Role::Benchmark => &["bench", "benchmark"],
        Role::Vendored => &["vendor"],
    }
}

/// Takes the chunk's other signals.
pub fn factor(query: &Query, path: &str, chunk: &Chunk, signals: &Signals) -> Option<f32> {
    // A manual's chapter on testing is no test.
    if !FileType::of(path).is_code() {
        return is_changelog(stem(path)).then_some(CHANGELOG);
    }
    let is_asked = |role| mentions(query, asked_by(role));
    let mut roles = roles(path, &chunk.title).peekable();
    if roles.peek().is_some() {
        let for_role =
            UNASKED_WEIGHT * if is_users_question(query) { CODE_FOR_A_USERS_QUESTION } else { 1.0 };
        return (!roles.any(is_asked)).then_some(for_role);
    }
    let is_named =
        signals.definition > 0.0 || (signals.holds_named_identifier() && !is_in_first_person(&query.text));
    (is_users_question(query) && !is_named).then_some(CODE_FOR_A_USERS_QUESTION)
}

/// Or a benchmark, or vendored. The title is that of some code in the file.
pub fn is_test_or_example(path: &str, title: &str) -> bool {
    roles(path, title).next().is_some()
}

fn roles(path: &str, title: &str) -> impl Iterator<Item = Role> {
    let is_test_module = title.split(TITLE_SEPARATOR).next() == Some("tests");
    Role::of(path).chain(is_test_module.then_some(Role::Test))
}

/// A question in plain words, such as "How do I export my data?".
pub fn is_users_question(query: &Query) -> bool {
    query.is_question && (is_in_first_person(&query.text) || !mentions(query, ASKS_FOR_CODE))
}

fn mentions(query: &Query, terms: &[&str]) -> bool {
    terms.iter().any(|term| query.term(term).is_some())
}

/// A note may well be called `history` or `news`. Only in capitals are those a project's log.
pub fn is_changelog(stem: &str) -> bool {
    let letters = stem.to_lowercase().replace(['-', '_', ' '], "");
    matches!(stem, "CHANGES" | "HISTORY" | "NEWS" | "RELEASES")
        || matches!(&*letters, "changelog" | "releasenotes")
}

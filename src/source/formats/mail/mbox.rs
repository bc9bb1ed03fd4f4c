//! The messages of an mbox file.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// Many programs leave a sentence that starts with "From " as it is, and mail-parser's own reader would cut the
/// message there. A true separator has a time or nothing after it, and a header below it.
static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m-u)^From (?:.*[0-9]:[0-9]{2}.*|\S*[ \r]*)\n[!-9;-~]+:").expect("the pattern is valid")
});
static ESCAPED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\n>(>*From )").expect("the pattern is valid"));

pub fn is_mbox(head: &[u8]) -> bool {
    head.starts_with(b"From ") && SEPARATOR.find(head).is_some_and(|first| first.start() == 0)
}

/// Each with its separator. Text before the first is a message too.
pub fn messages(bytes: &[u8]) -> Vec<&[u8]> {
    let separators = SEPARATOR.find_iter(bytes).map(|separator| separator.start());
    let starts: Vec<_> = [0].into_iter().chain(separators).chain([bytes.len()]).collect();
    let messages = starts.windows(2).map(|pair| &bytes[pair[0]..pair[1]]);
    messages.filter(|message| !message.trim_ascii().is_empty()).collect()
}

pub fn unescaped(message: &[u8]) -> Cow<'_, [u8]> {
    ESCAPED.replace_all(message, &b"\n$1"[..])
}

//! Which of a message's lines are its own, which quote earlier messages, and which pass one on?
//!
//! No standard says, so this goes by what mail programs write. The body may be plain text or Markdown.

use std::sync::LazyLock;

use regex::Regex;

use crate::source::Label;

/// A quoted header has its subject within this many lines.
const HEADER_LINES: usize = 12;
/// Markdown's bold and escapes.
const MARKUP: &str = r"[\\*_ \t]*";

static ORIGINAL: LazyLock<Regex> = LazyLock::new(|| {
    let names = "original message|ursprüngliche nachricht|message d.origine|mensaje original|messaggio originale|\
                 oorspronkelijk bericht|原始邮件|邮件原件|回复的原邮件|исходное сообщение";
    pattern(&format!(r"^{MARKUP}--+(?:[\\\-\s]|&nbsp;)*(?:{names})"))
});
static FORWARDED: LazyLock<Regex> = LazyLock::new(|| {
    let names = "forwarded message|forwarded by|weitergeleitete nachricht|message transféré|mensaje reenviado|转发的?邮件";
    pattern(&format!(r"^[> ]*{MARKUP}(?:--+[\\\- ]*(?:{names})|begin forwarded message:)"))
});
/// A company's server may put a tag such as `[EXTERNAL]` first.
static FORWARDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:\[[^\]]*\]:? *)*\[?(?:fwd?|wg|tr|rv|enc|doorst|vb|pd|转发|轉寄|転送|전달) ?[:：]")
});
static SENDER: LazyLock<Regex> = LazyLock::new(|| {
    field("from|von|de|da|van|发件人|寄件者|差出人|от|від|od|från|fra|lähettäjä|kimden|보낸 사람")
});
static SUBJECT: LazyLock<Regex> = LazyLock::new(|| {
    field(
        r"subject|betreff|objet|asunto|assunto|oggetto|onderwerp|主\s*题|主旨|件名|тема|temat|předmět|ämne|emne|aihe|konu|제목",
    )
});
/// "On Monday, Ada wrote:", or its end where it is wrapped.
static ATTRIBUTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:wrote|writes|schrieb.*|a écrit|escribió|escreveu|ha scritto|schreef.*|写道|寫道|пишет)\s?(?:[:：]|-{3,})\s*$",
    )
});
static ATTRIBUTION_START: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:\\?--+ )?(?:(?:on|at|am|le|el|em|il|op) |在).*[0-9]"));

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i){source}")).expect("the pattern is valid")
}

fn field(names: &str) -> Regex {
    pattern(&format!(r"^{MARKUP}(?:{names})[*\s]*[:：]"))
}

/// The message's own words, and what follows them. Every quoted line starts with `>`, and shares no paragraph with
/// one that does not.
pub fn split(body: &str, subject: &str) -> (String, Vec<(Label, String)>) {
    let mut lines: Vec<_> = body.trim_end().lines().collect();
    let (mut own, mut others) = (None, Vec::new());
    // The lines at the start that are a forwarded message's own header.
    let mut header = 0;
    loop {
        let is_forward = own.is_none() && FORWARDS.is_match(subject);
        // A reply may quote a message that was forwarded.
        let forwards = |line| FORWARDED.is_match(line) && (is_forward || !is_quoted(line));
        let end = (header..lines.len()).find(|&at| forwards(lines[at]) || opens_history(&lines[at..]));
        let end = end.unwrap_or_else(|| start_of_last_quote(&lines).max(header));
        let words = with_quotes_apart(&lines[..end]);
        match own {
            None => own = Some(words),
            Some(_) => others.push((Label::Forwarded, words)),
        }
        lines.drain(..end);
        let Some(first) = lines.first() else { break };
        if !is_forward && !forwards(first) {
            others.push((Label::History, lines.iter().map(|line| quoted(line) + "\n").collect()));
            break;
        }
        if opens_with_quote(&lines[1..]) {
            lines.iter_mut().for_each(|line| *line = unquoted(line));
        }
        header = 1 + lines.iter().take(HEADER_LINES).position(|line| SUBJECT.is_match(line)).unwrap_or(0);
    }
    (own.unwrap_or_default(), others)
}

/// Whether all that follows is an earlier message, which its program did not mark line by line.
fn opens_history(lines: &[&str]) -> bool {
    ORIGINAL.is_match(lines[0])
        || (SENDER.is_match(lines[0]) && lines.iter().take(HEADER_LINES).any(|line| SUBJECT.is_match(line)))
        || (ATTRIBUTION_START.is_match(lines[0])
            && attribution(lines).is_some_and(|length| {
                lines[..length].iter().any(|line| line.contains('@')) && !opens_with_quote(&lines[length..])
            }))
}

/// How many lines the attribution that opens these has.
fn attribution(lines: &[&str]) -> Option<usize> {
    match lines {
        [first, ..] if is_quoted(first) => None,
        [first, ..] if ATTRIBUTION.is_match(first) => Some(1),
        [first, second, ..] if ATTRIBUTION_START.is_match(first) && ATTRIBUTION.is_match(second) => {
            (!is_quoted(second) && !ATTRIBUTION_START.is_match(second)).then_some(2)
        }
        _ => None,
    }
}

/// Where the quote that ends the message starts, with its attribution. The end, if there is none.
fn start_of_last_quote(lines: &[&str]) -> usize {
    let own =
        lines.iter().rposition(|line| !is_quoted(line) && !line.trim().is_empty()).map_or(0, |at| at + 1);
    if !lines[own..].iter().any(|line| is_quoted(line)) {
        return lines.len();
    }
    let introduction = (own.saturating_sub(2)..own).find(|&at| attribution(&lines[at..]) == Some(own - at));
    introduction.or_else(|| (own..lines.len()).find(|&at| is_quoted(lines[at]))).unwrap_or(own)
}

fn with_quotes_apart(lines: &[&str]) -> String {
    let (mut text, mut was_quoted, mut introduction) = (String::new(), None, 0..0);
    for (at, line) in lines.iter().enumerate() {
        if let Some(length) =
            attribution(&lines[at..]).filter(|length| opens_with_quote(&lines[at + length..]))
        {
            introduction = at..at + length;
        }
        let is_quoted = (!line.trim().is_empty()).then(|| is_quoted(line) || introduction.contains(&at));
        if is_quoted.zip(was_quoted).is_some_and(|(now, before)| now != before) {
            text.push('\n');
        }
        if is_quoted == Some(true) {
            text += &quoted(line)
        } else {
            text += line
        }
        text.push('\n');
        was_quoted = is_quoted;
    }
    text
}

fn opens_with_quote(lines: &[&str]) -> bool {
    lines.iter().find(|line| !line.trim().is_empty()).is_some_and(|line| is_quoted(line))
}

fn is_quoted(line: &str) -> bool {
    line.starts_with('>') || line.starts_with(r"\>")
}

fn quoted(line: &str) -> String {
    match line {
        _ if is_quoted(line) => line.trim_start_matches('\\').to_owned(),
        _ if line.trim().is_empty() => String::new(),
        _ => format!("> {line}"),
    }
}

fn unquoted(line: &str) -> &str {
    line.strip_prefix("> ").or(line.strip_prefix('>')).unwrap_or(line)
}

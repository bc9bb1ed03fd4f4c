//! Marks that change what text means, written so that they survive into a quote.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::single_spaced;

const SUBSCRIPT_DIGITS: [char; 10] = ['₀', '₁', '₂', '₃', '₄', '₅', '₆', '₇', '₈', '₉'];
/// Raised for looks only: "1st" and "Acme®" mean the same on the line.
const RAISED_FOR_LOOKS: [&str; 13] =
    ["st", "nd", "rd", "th", "er", "re", "ème", "®", "™", "©", "°", "º", "ª"];
const ROMAN_NUMERALS: [(u32, &str); 13] = [
    (1000, "m"),
    (900, "cm"),
    (500, "d"),
    (400, "cd"),
    (100, "c"),
    (90, "xc"),
    (50, "l"),
    (40, "xl"),
    (10, "x"),
    (9, "ix"),
    (5, "v"),
    (4, "iv"),
    (1, "i"),
];

static INLINE_MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\\*`~]|(?-u:\b)_+|_+(?-u:\b)|<[a-zA-Z/!?]|&[#a-zA-Z0-9]+;|\][(:]|\[\^")
        .expect("the pattern is valid")
});
static BLOCK_MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^(?:#+(?: |$)|[>|]|[-+] |[-=+:][-=:| ]*$)").expect("the pattern is valid")
});

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Script {
    #[default]
    Baseline,
    Super,
    Sub,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Marks {
    pub is_struck: bool,
    pub script: Script,
}

/// Runs of plain text as Markdown. Neighbours that are marked alike are marked as one.
pub fn markdown(runs: &[(Marks, String)]) -> String {
    let scripted = |runs: &[(Marks, String)]| {
        let text: String = runs.iter().map(|(_, text)| text.as_str()).collect();
        script(runs[0].0.script, &escaped(&text))
    };
    let marked = |runs: &[(Marks, String)]| {
        let text: String = runs.chunk_by(|a, b| a.0 == b.0).map(scripted).collect();
        if runs[0].0.is_struck { struck(&text) } else { text }
    };
    runs.chunk_by(|a, b| a.0.is_struck == b.0.is_struck).map(marked).collect()
}

/// Trimmed lines of inline Markdown, none of which can open a block of another kind.
pub fn paragraph(markdown: &str) -> String {
    let lines: Vec<_> = markdown.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    BLOCK_MARKUP.replace_all(&lines.join("\n"), r"\$0").into_owned()
}

/// Plain text that Markdown would show as it is.
pub fn escaped(text: &str) -> Cow<'_, str> {
    INLINE_MARKUP.replace_all(text, |found: &regex::Captures| match &found[0] {
        underscores if underscores.starts_with('_') => underscores.replace('_', r"\_"),
        markup => format!(r"\{markup}"),
    })
}

/// The plain text of Markdown that has no markup but escapes.
pub fn unescaped(markdown: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\([[:punct:]])").expect("the pattern is valid"));
    ESCAPE.replace_all(markdown, "$1")
}

/// The spaces let the tildes count beside punctuation, and keep an old value apart from the new one.
pub fn struck(markdown: &str) -> String {
    if markdown.trim().is_empty() { markdown.to_owned() } else { format!(" ~~{}~~ ", markdown.trim()) }
}

/// A reader's remark. It can be found, but is never quoted as what the document says.
pub fn comment(text: &str) -> String {
    format!("<!-- {} -->", single_spaced(text).replace("-->", "→"))
}

/// The text of a shape that no viewer sees.
pub fn hidden(text: &str) -> String {
    comment(&format!("Hidden: {text}"))
}

/// Search folds "10⁶" to "106", so it is written "10^6". "H₂O" should be found as "H2O", and stays.
pub fn script(script: Script, markdown: &str) -> String {
    let text = markdown.trim();
    let marked = match script {
        Script::Baseline => return markdown.to_owned(),
        _ if !text.contains(char::is_alphanumeric) && !text.contains(['+', '-', '−']) => {
            return markdown.to_owned();
        }
        Script::Super if RAISED_FOR_LOOKS.contains(&text) => return markdown.to_owned(),
        Script::Super => format!("^{}", grouped(text)),
        Script::Sub if text.bytes().all(|byte| byte.is_ascii_digit()) => {
            text.bytes().map(|digit| SUBSCRIPT_DIGITS[usize::from(digit - b'0')]).collect()
        }
        Script::Sub => format!(r"\_{}", grouped(text)),
    };
    markdown.replacen(text, &marked, 1)
}

pub fn fraction(numerator: &str, denominator: &str) -> String {
    // Without the space, 1¼ would read as 11/4.
    format!(" {}/{} ", grouped(numerator.trim()), grouped(denominator.trim()))
}

pub fn root(degree: &str, radicand: &str) -> String {
    let degree =
        if degree.is_empty() { String::new() } else { format!(" {}", script(Script::Super, degree)) };
    format!("{degree}√({})", radicand.trim())
}

/// In brackets unless it is one number, one word or one link.
fn grouped(term: &str) -> Cow<'_, str> {
    let is_number = term.chars().all(|c| c.is_numeric() || c == '.');
    let is_link = term.starts_with('[') || term.starts_with(r"\[");
    let is_bracketed = term.rfind('(') == Some(0) && term.find(')') == Some(term.len() - 1);
    if is_number || is_link || is_bracketed || term.chars().all(char::is_alphabetic) {
        term.into()
    } else {
        format!("({term})").into()
    }
}

/// The number of a list's item, in the style that HTML names `a`, `A`, `i` or `I`, or else in digits.
pub fn numeral(style: &str, number: u32) -> String {
    let numeral = match (style, number) {
        ("a" | "A", 1..=26) => char::from(b'a' + (number - 1) as u8).to_string(),
        ("i" | "I", 1..4000) => {
            let mut rest = number;
            let digits = ROMAN_NUMERALS.map(|(value, letters)| {
                let times = rest / value;
                rest %= value;
                letters.repeat(times as usize)
            });
            digits.concat()
        }
        _ => number.to_string(),
    };
    if matches!(style, "A" | "I") { numeral.to_uppercase() } else { numeral }
}

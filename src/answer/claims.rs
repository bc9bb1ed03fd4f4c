//! Splitting prose into claims: a model's while it is still being written, or a whole document.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::evidence::Marker;
use crate::chunk::{BlockKind, Chunk};
use crate::location::Location;
use crate::text::{count_newlines, estimate_tokens, lines_with_ranges, sentences, single_spaced};

const STOPS: [char; 6] = ['.', '!', '?', '。', '！', '？'];
/// "To rotate the key, follow these steps:" fits. Anything longer is a claim of its own.
const MOST_INTRODUCTION_TOKENS: usize = 20;

static MARKERS: LazyLock<Regex> = LazyLock::new(|| {
    let number = r"[0-9]{1,4}(?:\.[0-9]{1,4})?";
    let one = format!(r"[\[【]\^? ?{number}(?: ?[,，、;–-] ?{number})* ?[\]】]");
    Regex::new(&format!("{one}(?:,? ?{one})*")).expect("the pattern is valid")
});
static CODE_SPAN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("``.*?(?:``|$)|`[^`]*`?").expect("the pattern is valid"));
static BULLET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*(?:[-*+•]|[0-9]{1,2}[.)]|#{1,6}|>) +").expect("the pattern is valid"));

/// A sentence, a table row or a block of code, with what it cites.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    /// The white space, and any bullet, between the claim before and this one.
    pub lead: String,
    /// Without its markers.
    pub text: String,
    pub markers: Vec<Marker>,
    pub kind: ClaimKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClaimKind {
    Sentence,
    /// A sentence in a list.
    Item,
    Heading,
    Row,
    Code,
    /// A value in a form, which kb has put into words.
    Datum,
}

impl Claim {
    /// A short heading, or a short line that ends in a colon.
    pub fn introduces(&self) -> bool {
        (self.kind == ClaimKind::Heading || self.text.trim_end_matches('*').ends_with([':', '：']))
            && (estimate_tokens(&self.text) <= MOST_INTRODUCTION_TOKENS || self.is_table_head())
    }

    /// The names of a table's columns, with the rule under them.
    pub fn is_table_head(&self) -> bool {
        self.kind == ClaimKind::Heading && self.text.contains('\n')
    }

    /// The language that a block of code names, or nothing.
    pub fn language(&self) -> &str {
        self.text.lines().next().unwrap_or_default().trim().trim_start_matches(['`', '~']).trim()
    }

    /// Without fences, emphasis or the addresses of links.
    pub fn plain_text(&self) -> String {
        static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"!?\[(?<label>[^\]]*)\]\([^)]*\)|\*\*|`").expect("the pattern is valid")
        });
        match self.kind {
            ClaimKind::Code => self
                .text
                .split_once('\n')
                .map_or("", |(_, code)| code)
                .trim_end_matches(['`', '~'])
                .to_owned(),
            _ => MARKUP.replace_all(&self.text, "$label").into_owned(),
        }
    }
}

/// A claim of a document.
pub struct Placed {
    pub claim: Claim,
    /// The one above it.
    pub heading: String,
    pub line: usize,
}

/// The claims of a text in Markdown. Markers in it cite nothing, and images and the addresses of links say nothing.
pub fn of_document(text: &str) -> Vec<Placed> {
    static IMAGE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"!\[[^\]]*\]{TARGET}")).expect("the pattern is valid"));
    static LINK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"(?<code>`[^`]*`)|\[(?<label>[^\]]*)\]{TARGET}")).expect("the pattern is valid")
    });
    const TARGET: &str = r"(?:\((?:[^()]|\([^()]*\))*\)|\[[^\]0-9][^\]]*\])";
    let text = text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n");
    let chunk = Chunk::of_text(&Location::parse("text.md"), "", &text);
    let (mut heading, mut claims) = (String::new(), Vec::new());
    for excerpt in chunk.excerpts() {
        let claim = |text, kind| Claim { lead: String::new(), text, markers: Vec::new(), kind };
        // Backticks say what is an identifier, so the text is taken as written unless some is struck out.
        let written = match excerpt.text() == excerpt.standing_text() {
            true => single_spaced(&IMAGE.replace_all(&excerpt.source().replace("\n>", "\n"), "")),
            false => excerpt.standing_text(),
        };
        let own = match excerpt.kind() {
            BlockKind::Field | BlockKind::Header => continue,
            BlockKind::Heading => {
                heading = excerpt.standing_text();
                vec![claim(heading.clone(), ClaimKind::Heading)]
            }
            BlockKind::Code => {
                let above = chunk.text[..excerpt.block.range.start]
                    .trim_end()
                    .rsplit('\n')
                    .next()
                    .unwrap_or_default();
                let language = opening_fence(above).map_or("", |fence| above.trim()[fence.len()..].trim());
                vec![claim(format!("```{language}\n{}\n```", excerpt.source()), ClaimKind::Code)]
            }
            BlockKind::Row => {
                vec![claim(MARKERS.replace_all(&excerpt.as_prose(), "").into_owned(), ClaimKind::Row)]
            }
            _ => claims_on(&LINK.replace_all(&written, "$code$label")),
        };
        let line = 1 + count_newlines(&chunk.text[..excerpt.range.start]);
        let said = own.into_iter().filter(|claim| claim.text.contains(char::is_alphanumeric));
        claims.extend(said.map(|claim| Placed { claim, heading: heading.clone(), line }));
    }
    claims
}

/// Gives the same claims however the text is cut into pieces.
#[derive(Default)]
pub struct Splitter {
    /// From the start of the line that the first claim not yet given is on.
    pending: String,
    /// How many claims of `pending` have been given.
    given: usize,
}

impl Splitter {
    /// The claims that `piece` has completed. A claim is complete once the next has begun, since
    /// its markers may follow its full stop.
    pub fn push(&mut self, piece: &str) -> Vec<Claim> {
        self.pending += piece;
        let claims = split(&self.pending);
        let Some(open) = claims.iter().rposition(|(_, claim)| claim.text.contains(char::is_alphabetic))
        else {
            return Vec::new();
        };
        if open <= self.given {
            return Vec::new();
        }
        let line_start = claims[open].0;
        let complete = claims[self.given..open].iter().map(|(_, claim)| claim.clone()).collect();
        self.given = claims[..open].iter().filter(|(start, _)| *start == line_start).count();
        self.pending.drain(..line_start);
        complete
    }

    /// The claims that are left when the text has ended.
    pub fn finish(&mut self) -> Vec<Claim> {
        let Self { pending, given } = std::mem::take(self);
        split(&pending).into_iter().skip(given).map(|(_, claim)| claim).collect()
    }
}

/// Each claim, with the offset at which the white space before its line starts.
fn split(text: &str) -> Vec<(usize, Claim)> {
    let mut claims: Vec<(usize, Claim)> = Vec::new();
    let mut lines = lines_with_ranges(text);
    let mut start = 0;
    while let Some((range, line)) = lines.next() {
        let line = line.trim_end();
        let mut end = range.start + line.len();
        let on_line = if let Some(fence) = opening_fence(line) {
            let closing = lines.find_map(|(range, line)| {
                let rest = line.trim_start().strip_prefix(fence)?.trim_start_matches(['`', '~']);
                MARKERS.replace(rest, "").trim().is_empty().then_some((range.end - rest.len(), rest))
            });
            let (code_end, rest) = closing.unwrap_or((text.len(), ""));
            end = code_end + rest.trim_end().len();
            let closed = closing.map_or_else(|| format!("\n{fence}"), |_| String::new());
            let code = text[range.start..code_end].trim_end().to_owned() + &closed;
            vec![Claim { lead: String::new(), text: code, markers: markers_in(rest), kind: ClaimKind::Code }]
        } else {
            claims_on(line)
        };
        for (at, mut claim) in on_line.into_iter().enumerate() {
            if at == 0 {
                let breaks = text[start..range.start].matches('\n').count().min(2);
                claim.lead.insert_str(0, &"\n".repeat(breaks));
            }
            match claims.last_mut() {
                Some((_, last)) if !claim.text.contains(char::is_alphanumeric) => {
                    last.markers.append(&mut claim.markers);
                    // The rule under a table's head belongs to that head.
                    if claim.kind == ClaimKind::Row && last.kind == ClaimKind::Row {
                        last.text = format!("{}\n{}", last.text, claim.text);
                        last.kind = ClaimKind::Heading;
                    }
                }
                _ if claim.text.contains(char::is_alphanumeric) || claim.kind == ClaimKind::Code => {
                    claims.push((start, claim));
                }
                _ => {}
            }
        }
        if !line.is_empty() {
            start = end;
        }
    }
    claims
}

fn opening_fence(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let (fence, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (fence.len() >= 3 && !rest.contains('`')).then_some(fence)
}

fn claims_on(line: &str) -> Vec<Claim> {
    let indent = line.len() - line.trim_start().len();
    let (bullet, body) = line.split_at(BULLET.find(line).map_or(indent, |bullet| bullet.end()));
    let kind = match bullet.trim().chars().next() {
        Some('#') => ClaimKind::Heading,
        None if body.starts_with('|') => ClaimKind::Row,
        None | Some('>') => ClaimKind::Sentence,
        Some(_) => ClaimKind::Item,
    };

    // Code and markers are masked byte for byte, so that neither can end a sentence.
    let mut masked =
        CODE_SPAN.replace_all(body, |code: &regex::Captures| "X".repeat(code[0].len())).into_owned();
    let markers: Vec<_> = MARKERS
        .find_iter(&masked)
        .map(|found| found.range())
        .filter(|at| !is_subscript(&masked, at))
        .collect();
    let mut starts = vec![0];
    for marker in &markers {
        masked.replace_range(marker.clone(), &" ".repeat(marker.len()));
        let after = masked[marker.end..].trim_start_matches(STOPS);
        if masked[..marker.start].trim_end().ends_with(STOPS) || masked[marker.end..].starts_with(STOPS) {
            starts.push(masked.len() - after.len());
        }
    }
    starts.extend(sentences(&masked).iter().skip(1).map(|sentence| sentence.start));
    starts.retain(|&start| start == 0 || matches!(kind, ClaimKind::Sentence | ClaimKind::Item));
    starts.push(body.len());
    starts.sort_unstable();

    let claim = |bounds: &[usize]| {
        let (mut text, mut cited, mut at) = (String::new(), Vec::new(), bounds[0]);
        for marker in markers.iter().filter(|marker| (bounds[0]..bounds[1]).contains(&marker.start)) {
            text += body[at..marker.start].trim_end();
            cited.extend(markers_in(&body[marker.clone()]));
            at = marker.end.min(bounds[1]);
        }
        text += &body[at..bounds[1]];
        let lead = if bounds[0] == 0 { bullet } else { " " }.to_owned();
        Claim { lead, text: text.trim().to_owned(), markers: cited, kind }
    };
    starts.windows(2).filter(|bounds| bounds[0] < bounds[1]).map(claim).collect()
}

/// `argv[1]` is code, even without its backticks. `14 days[1].` cites, if nothing else there does.
fn is_subscript(line: &str, brackets: &Range<usize>) -> bool {
    let is_attached = line[..brackets.start].ends_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let rest = &line[brackets.end..];
    let after_stop = rest.trim_start_matches(STOPS);
    let ends_sentence = rest.is_empty()
        || (after_stop.len() < rest.len() && !after_stop.starts_with(|c: char| c.is_ascii_alphabetic()));
    let is_cited_again = MARKERS.find(after_stop.trim_start()).is_some_and(|next| next.start() == 0);
    is_attached && (!ends_sentence || is_cited_again)
}

fn markers_in(brackets: &str) -> Vec<Marker> {
    brackets.split(|c: char| !c.is_ascii_digit() && c != '.').filter_map(Marker::parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claims_of<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Vec<Claim> {
        let mut splitter = Splitter::default();
        let mut claims: Vec<_> = pieces.into_iter().flat_map(|piece| splitter.push(piece)).collect();
        claims.extend(splitter.finish());
        claims
    }

    /// Each claim is expected as its lead, its text and its markers.
    #[track_caller]
    fn check(text: &str, expected: &[&str]) {
        let claims = claims_of([text]);
        let show = |claim: &Claim| {
            let markers: String = claim.markers.iter().map(|marker| format!("<{marker}>")).collect();
            format!("{}{}{markers}", claim.lead, claim.text)
        };
        assert_eq!(claims.iter().map(show).collect::<Vec<_>>(), expected);
        assert_eq!(claims_of(text.split_inclusive(|_| true)), claims, "a character at a time");
    }

    #[test]
    fn markers_belong_to_their_sentence_on_either_side_of_its_stop() {
        check("One. [1] Two [2.3]. kb is three[1, 2].", &["One.<1>", " Two.<2.3>", " kb is three.<1><2>"]);
        check("十四天。[1]不能延期【2】。", &["十四天。<1>", " 不能延期。<2>"]);
        check(
            "Dr. Li left. He is 1.8 m. [1][2]\n\nNext.\n[3]",
            &["Dr. Li left.", " He is 1.8 m.<1><2>", "\n\nNext.<3>"],
        );
    }

    #[test]
    fn brackets_in_code_cite_nothing() {
        check("Read `a[1]. B` and argv[2] first. [3]", &["Read `a[1]. B` and argv[2] first.<3>"]);
        check("It is in argv[2]. [3]", &["It is in argv[2].<3>"]);
        check(
            "Run:\n```py\na[1]. B\n\n[2]\n``` [3]\nDone.",
            &["Run:", "\n```py\na[1]. B\n\n[2]\n```<3>", "\nDone."],
        );
        check("```\nopen", &["```\nopen\n```"]);
    }

    #[test]
    fn lists_and_tables_keep_their_shape() {
        check("1. Stop it. Wait. [1]\n  - Go [2]", &["1. Stop it.", " Wait.<1>", "\n  - Go<2>"]);
        check("| A | B |\n|-|-|\n| x. Y | 2 [1] |", &["| A | B |\n|-|-|", "\n| x. Y | 2 |<1>"]);
    }

    #[test]
    fn a_claim_is_given_as_soon_as_the_next_begins() {
        let mut splitter = Splitter::default();
        assert_eq!(splitter.push("You have 14 days. [1").len(), 0);
        assert_eq!(splitter.push("] T").len(), 1);
    }
}

//! What can be quoted from a passage: an excerpt, with those that it cannot be understood without.

use std::sync::LazyLock;

use chrono::NaiveDate;
use regex::Regex;

use super::piece::Piece;
use crate::chunk::{BlockKind, Chunk, Excerpt, TITLE_SEPARATOR};
use crate::search::Ranked;

/// In characters. A lead-in brings this much of its list or code, and always the first of it.
const LONGEST_SEQUEL: usize = 420;
/// A lead-in this short, such as "For example:", leans on the sentence before it.
const SHORTEST_LEAD_IN: usize = 28;
/// An item is shown under a lead-in up to this long. A longer one would crowd out other quotes.
const LONGEST_LEAD_IN_OF_ITEM: usize = 90;
/// A sentence this short, such as "POST is not.", cannot stand without the one before it.
const LONGEST_ELLIPTIC_SENTENCE: usize = 40;

#[derive(Clone)]
pub struct Quote {
    /// The excerpt that is judged.
    pub core: Piece,
    /// The core with its header, its lead-in, what it announces or its exception, in the file's order.
    pub pieces: Vec<Piece>,
    /// What it would be misread without: the heading of its list, or the name of its function.
    pub heading: Option<String>,
    pub date: Option<NaiveDate>,
    /// How many items of its list there is no room for.
    pub left_out: usize,
}

impl Quote {
    pub fn of(core: Piece, pieces: Vec<Piece>) -> Self {
        Self { core, pieces, heading: None, date: None, left_out: 0 }
    }

    pub fn all_in(passage: &Ranked) -> Vec<Self> {
        let Chunk { lead, sequel, .. } = &passage.chunk;
        let [before, after] =
            [lead, sequel].map(|chunk| chunk.as_deref().map(Chunk::excerpts).unwrap_or_default());
        let own = passage.chunk.excerpts();
        let own_positions = before.len()..before.len() + own.len();
        let all = [before, own, after].concat();
        let piece = |excerpt: &Excerpt| Piece::of(&passage.path, excerpt);
        let quote = |at: usize| {
            // A lead-in that is in the passage speaks for the first of its code.
            let is_spoken_for = all[at].kind() == BlockKind::Code
                && own_positions.contains(&at.wrapping_sub(1))
                && announces(&all[at - 1], &all[at]);
            let parts = parts(&all, at).filter(|_| !is_spoken_for)?;
            let heading = governing_heading(&all, at, &parts);
            Some(Self { heading, ..Self::of(piece(&all[at]), parts.iter().map(piece).collect()) })
        };
        own_positions.clone().filter_map(quote).collect()
    }

    /// As a model reads it best.
    pub fn as_prose(&self) -> String {
        let parts = self.pieces.iter().map(Piece::excerpt).filter(|part| part.kind() != BlockKind::Header);
        parts.map(|part| part.as_prose()).collect::<Vec<_>>().join(" ")
    }

    /// With the name of its page before its heading.
    pub fn under_page_name(self) -> Self {
        let (page, own) = (self.core.page_name().to_owned(), self.heading.as_ref());
        let heading = own
            .filter(|own| **own != page)
            .map_or_else(|| page.clone(), |own| format!("{page}{TITLE_SEPARATOR}{own}"));
        Self { heading: Some(heading), ..self }
    }

    /// Whether it has all that the other's core says.
    pub fn repeats(&self, other: &Self) -> bool {
        let said = other.core.excerpt().text();
        self.pieces.iter().any(|piece| piece.excerpt().text().contains(&said))
    }
}

/// An item without a lead-in finishes its heading's sentence. Prose does so only under a heading that forbids.
fn governing_heading(all: &[Excerpt], at: usize, parts: &[Excerpt]) -> Option<String> {
    let (own, chunk) = (&all[at], all[at].chunk);
    if own.kind() == BlockKind::Row && chunk.division.row.is_some() {
        return label_of_row(chunk);
    }
    let in_bold = all[..at].iter().rfind(|earlier| earlier.kind() == BlockKind::Heading || is_title(earlier));
    let heading = match in_bold.filter(|title| title.kind() == BlockKind::Paragraph) {
        Some(title) => title.text(),
        None if chunk.is_code && !chunk.definitions.is_empty() => return enclosing_definition(own),
        None => chunk.title.rsplit(TITLE_SEPARATOR).next()?.to_owned(),
    };
    let is_bare_item = own.kind() == BlockKind::Item && parts[0].kind() == BlockKind::Item;
    Some(heading).filter(|heading| !heading.is_empty() && (is_bare_item || NEGATION.is_match(heading)))
}

/// A sheet's row may have a twin of another year or section. The citation names the sheet.
fn label_of_row(chunk: &Chunk) -> Option<String> {
    let parts = chunk.title.split(TITLE_SEPARATOR).skip(chunk.division.sheet.iter().len());
    Some(Vec::from_iter(parts).join(TITLE_SEPARATOR)).filter(|label| !label.is_empty())
}

/// The name of the function or type that some code is in, unless the code shows it.
fn enclosing_definition(code: &Excerpt) -> Option<String> {
    let line = code.locate("").start_line;
    let mut around = code.chunk.definitions.iter().filter(|one| one.name_line < line && line <= one.end_line);
    around.next_back().map(|definition| definition.title.clone())
}

static NEGATION: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"(?i)\b(?:not|no|never|avoid|prohibited|forbidden|unacceptable|excluded|exclusions|unsupported|deprecated)\b|n['’]ts?\b|不|禁止|严禁|勿|无法|废弃";
    Regex::new(words).expect("the pattern is valid")
});

/// The next sentence, if it takes back some of this one.
fn exception<'a, 'b>(all: &'b [Excerpt<'a>], at: usize) -> Option<&'b Excerpt<'a>> {
    static CONTRAST: LazyLock<Regex> = LazyLock::new(|| {
        let words = r"(?i)^(?:but|however|unless|except|otherwise|(?:this|that) does(?: not|n['’]t))\b|\bexceptions? (?:is|are)\b|^(?:但|不过|然而|除非)|除外|例外";
        Regex::new(words).expect("the pattern is valid")
    });
    let next = all.get(at + 1).filter(|next| std::ptr::eq(next.block, all[at].block))?;
    let text = next.standing_text();
    (CONTRAST.is_match(&text) || (text.len() <= LONGEST_ELLIPTIC_SENTENCE && NEGATION.is_match(&text)))
        .then_some(next)
}

/// Nothing for a heading, a header, filler, or a lead-in to nothing: none of them answers by itself.
fn parts<'a>(all: &[Excerpt<'a>], at: usize) -> Option<Vec<Excerpt<'a>>> {
    let own = &all[at];
    let parts = match own.kind() {
        BlockKind::Heading | BlockKind::Header | BlockKind::Comment => return None,
        _ if is_title(own) => return None,
        BlockKind::Field => vec![own.clone()],
        BlockKind::Row => own.header().into_iter().chain([own.clone()]).collect(),
        BlockKind::Code => {
            let first_run = all[..at].iter().rposition(|earlier| earlier.block != own.block);
            let lead_in = first_run.filter(|&before| announces(&all[before], own));
            [lead_in.map_or(&[][..], |before| whole_lead_in(all, before)), &all[at..=at]].concat()
        }
        BlockKind::Paragraph | BlockKind::Item => match sequel(all, at) {
            // A lead-in to a picture may still give a figure itself.
            [] if (is_lead_in(own) && !own.text().contains(char::is_numeric)) || is_filler(own) => {
                return None;
            }
            [] => {
                let rule = at.checked_sub(1).filter(|&before| exception(all, before).is_some());
                let before = lead_in_of_item(all, at).into_iter().chain(rule.map(|before| &all[before]));
                before.chain([own]).chain(exception(all, at)).cloned().collect()
            }
            sequel => [whole_lead_in(all, at), sequel].concat(),
        },
    };
    Some(parts)
}

/// The `title` of front matter, or a line in bold that serves as a heading.
pub fn is_title(excerpt: &Excerpt) -> bool {
    let source = excerpt.source();
    let in_bold = source.strip_prefix("**").and_then(|rest| rest.strip_suffix("**"));
    match excerpt.kind() {
        BlockKind::Field => source.split([':', '=']).next().is_some_and(|key| key.trim() == "title"),
        BlockKind::Paragraph if excerpt.range == excerpt.block.range => in_bold
            .is_some_and(|text| !text.contains("**") && !text.ends_with(['.', '!', '。', '！', ':', '：'])),
        _ => false,
    }
}

/// "See the example code." One that says where else to look, or whom to see, may be the answer.
fn is_filler(sentence: &Excerpt) -> bool {
    static FILLER: LazyLock<Regex> = LazyLock::new(|| {
        let english = r"(?:[Pp]lease )?(?:[Ss]ee|[Rr]efer to|[Ff]or|[Aa]s|[Hh]ere is|[Hh]ere's)(?: [a-z]+){0,3} (?:below|above|examples?|follows|following)(?: [a-z]+){0,2}";
        Regex::new(&format!(
            r"^(?:{english}|请?(?:参见|参考|详见|见|如|例如)\p{{Han}}{{0,6}}(?:下|上|文|所示|示例|代码))\W*$"
        ))
        .expect("the pattern is valid")
    });
    FILLER.is_match(sentence.source())
}

fn is_lead_in(excerpt: &Excerpt) -> bool {
    excerpt.standing_text().ends_with([':', '：'])
}

/// Code always goes with the sentence before it. Anything else does only after a colon.
fn announces(sentence: &Excerpt, next: &Excerpt) -> bool {
    let is_prose = matches!(sentence.kind(), BlockKind::Paragraph | BlockKind::Item);
    is_prose
        && (next.kind() == BlockKind::Code || (is_lead_in(sentence) && next.kind() != BlockKind::Heading))
}

/// The start of the code, list, table or paragraph that a sentence announces.
fn sequel<'a, 'b>(all: &'b [Excerpt<'a>], at: usize) -> &'b [Excerpt<'a>] {
    let rest = &all[at + 1..];
    let Some(first) = rest.first().filter(|first| announces(&all[at], first)) else { return &[] };
    let goes_on = |next: &&Excerpt| match first.kind() {
        BlockKind::Item => next.block.depth >= first.block.depth,
        BlockKind::Header => next.kind() == BlockKind::Row,
        _ => next.block == first.block,
    };
    let mut length = first.text().chars().count();
    let more = rest[1..].iter().take_while(goes_on).take_while(|next| {
        length += next.text().chars().count();
        length <= LONGEST_SEQUEL
    });
    let sequel = &rest[..1 + more.count()];
    // It must not break off at a header, or at another lead-in.
    let is_loose_end = |last: &Excerpt| {
        last.kind() == BlockKind::Header || (last.kind() != BlockKind::Code && is_lead_in(last))
    };
    match sequel.iter().rposition(|last| !is_loose_end(last)) {
        Some(last) => &sequel[..=last],
        None => rest.get(..2).filter(|pair| !is_loose_end(&pair[1])).unwrap_or_default(),
    }
}

fn whole_lead_in<'a, 'b>(all: &'b [Excerpt<'a>], at: usize) -> &'b [Excerpt<'a>] {
    let is_short = all[at].text().chars().count() < SHORTEST_LEAD_IN;
    let follows_prose = at > 0 && all[at - 1].kind() == BlockKind::Paragraph;
    &all[at - usize::from(is_short && follows_prose)..=at]
}

/// The sentence that opens an item's list, or the item that it is nested in.
fn lead_in_of_item<'a, 'b>(all: &'b [Excerpt<'a>], at: usize) -> Option<&'b Excerpt<'a>> {
    let depth = all[at].block.depth;
    let outer = all[..at].iter().rfind(|earlier| earlier.block.depth < depth)?;
    let is_fit =
        outer.kind() == BlockKind::Item || (outer.kind() == BlockKind::Paragraph && is_lead_in(outer));
    (is_fit && outer.text().chars().count() <= LONGEST_LEAD_IN_OF_ITEM).then_some(outer)
}

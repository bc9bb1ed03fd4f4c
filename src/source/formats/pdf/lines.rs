//! Words gathered into lines. Distances are in points, or in ems where they are constants.

use std::ops::Range;

use unpdf::parser::bidi;

use super::hyphens::LINE_END_IN_CELL;
use super::layout::Block;
use super::seams::{NARROWEST_SEAM, Seam};
use super::words::{PHRASE_GAP, WORD_GAP, Word};
use crate::source::formats::marks::{self, Marks, Script};
use crate::source::formats::table::is_year;
use crate::text::{is_unspaced, single_spaced};

/// How far apart baselines may be and still make one line.
const BASELINE_SLACK: f32 = 0.45;
/// In bytes, as "(viii)" and "10.12." are.
const LONGEST_LIST_LABEL: usize = 6;
/// A script is set smaller than this share of its text. Small capitals are not.
const LARGEST_SCRIPT: f32 = 0.87;
/// From the text to its script, which may stand back over another script.
const SCRIPT_GAP: Range<f32> = -1.0..0.4;
/// How far a superscript and a subscript stand above the baseline. Further off is another line.
const RAISED: Range<f32> = 0.15..0.65;
const LOWERED: Range<f32> = -0.65..-0.08;
/// In columns. So few are as often labels and their values as a table with a header.
pub const LABEL_AND_VALUE: usize = 2;

/// Words that follow each other on a line with no wide gap, or else all that some rules frame.
#[derive(Clone)]
pub struct Phrase {
    pub left: f32,
    pub right: f32,
    pub y: f32,
    pub size: f32,
    pub is_bold: bool,
    /// It is a running head or a page's number.
    pub is_marginal: bool,
    /// The ruled tables or the panels that it stands for.
    pub framed: Vec<Block>,
    /// Its place in the order of drawing.
    pub order: usize,
    pub markdown: String,
    pub seams: Vec<Seam>,
}

#[derive(Clone)]
pub struct Line {
    pub y: f32,
    pub size: f32,
    /// From left to right.
    pub phrases: Vec<Phrase>,
}

/// Words that were drawn in one go. Other text that is drawn over them does not come between them.
struct Piece {
    span: Word,
    script: Script,
    seams: Vec<Seam>,
}

impl Phrase {
    pub fn stretch(&self) -> Range<f32> {
        self.left..self.right
    }

    /// Whether it may start in the middle of a sentence.
    pub fn is_run_on(&self) -> bool {
        self.markdown.starts_with(|c: char| c.is_alphabetic() && !c.is_uppercase())
    }
}

impl Line {
    pub fn new(phrases: Vec<Phrase>) -> Option<Self> {
        let longest = phrases.iter().max_by_key(|phrase| phrase.markdown.len())?;
        Some(Self { y: longest.y, size: longest.size, phrases })
    }

    pub fn markdown(&self) -> String {
        self.phrases.iter().map(|phrase| phrase.markdown.as_str()).collect::<Vec<_>>().join(" ")
    }

    pub fn is_table(&self) -> bool {
        self.phrases.iter().any(|phrase| !phrase.framed.is_empty())
    }

    pub fn is_bold(&self) -> bool {
        self.phrases.iter().all(|phrase| phrase.is_bold)
    }

    pub fn is_marginal(&self) -> bool {
        self.phrases.iter().all(|phrase| phrase.is_marginal)
    }

    pub fn opens_with_label(&self) -> bool {
        let opening = self.phrases[0].markdown.split(' ').next().unwrap_or_default();
        let is_word = opening.ends_with('.') && opening.chars().filter(|c| c.is_alphabetic()).count() > 1;
        is_list_label(opening) && !is_word
    }

    /// Whether it is a row of data, and so no part of a header: some cell after its label is a figure.
    pub fn has_figures(&self) -> bool {
        self.phrases.iter().skip(1).any(|phrase| is_figure(&phrase.markdown))
    }

    /// Whether wide gaps part it as they do a row of a table.
    pub fn has_cells(&self) -> bool {
        match &self.phrases[..] {
            [label, _] => !is_list_label(&label.markdown),
            phrases => phrases.len() > LABEL_AND_VALUE,
        }
    }
}

pub fn is_most(part: usize, whole: usize) -> bool {
    2 * part > whole
}

/// From one baseline down to the next, in ems.
pub fn pitch(upper: &Line, lower: &Line) -> f32 {
    (upper.y - lower.y) / upper.size.max(lower.size)
}

/// A number, perhaps with its currency or unit. A header too has years, and "(1)" or "(000)" under its names.
pub fn is_figure(text: &str) -> bool {
    let count = |is_of_kind: fn(char) -> bool| text.chars().filter(|&c| is_of_kind(c)).count();
    let digits = count(char::is_numeric);
    digits > 0
        && digits >= count(char::is_alphabetic)
        && !is_year(text)
        && !text.starts_with(|c: char| c == '(' || c.is_alphabetic())
}

pub fn is_mostly_right_to_left<'a>(texts: impl IntoIterator<Item = &'a str>) -> bool {
    let letters = texts.into_iter().flat_map(str::chars).filter(|c| c.is_alphabetic());
    letters.map(|c| if bidi::contains_rtl(c.encode_utf8(&mut [0; 4])) { 1 } else { -1 }).sum::<i64>() > 0
}

/// Such as "•", "(a)" or "7.2", which a wide gap parts from its item.
fn is_list_label(text: &str) -> bool {
    let is_numbered =
        text.ends_with(['.', ')']) || text.contains('.') && text.starts_with(|c: char| c.is_ascii_digit());
    !text.contains(char::is_alphanumeric) || (text.len() <= LONGEST_LIST_LABEL && is_numbered)
}

/// Adds the next line of a table's cell to its text.
pub fn extend_cell(cell: &mut String, line: &str) {
    let joint = match cell.chars().next_back() {
        Some('-') if cell.len() > 1 => LINE_END_IN_CELL,
        Some(last) if !is_unspaced(last) => " ",
        _ => "",
    };
    cell.extend([joint, line]);
}

/// From the top down, out of words in the order of drawing.
pub fn lines<'a>(words: impl IntoIterator<Item = &'a Word>) -> Vec<Line> {
    let mut pieces = pieces(words);
    find_scripts(&mut pieces);
    pieces.sort_by(|a, b| b.span.y.total_cmp(&a.span.y));
    let (mut lines, mut rest) = (Vec::new(), &mut pieces[..]);
    while let Some(Piece { span: top, .. }) = rest.first() {
        let is_level =
            |piece: &&Piece| top.y - piece.span.y <= BASELINE_SLACK * top.size.min(piece.span.size);
        let count = 1 + rest[1..].iter().take_while(is_level).count();
        let line;
        (line, rest) = rest.split_at_mut(count);
        line.sort_by(|a, b| a.span.left.total_cmp(&b.span.left));
        lines.extend(Line::new(phrases(line)));
    }
    lines
}

fn pieces<'a>(words: impl IntoIterator<Item = &'a Word>) -> Vec<Piece> {
    let (mut pieces, mut previous) = (Vec::<Piece>::new(), None::<&Word>);
    for word in words {
        let goes_on = |previous: &Word| {
            let gap = previous.gap_to(word);
            previous.is_level_with(word)
                && gap > -WORD_GAP
                && (gap <= PHRASE_GAP || word.left - previous.reach < WORD_GAP * word.size)
        };
        match pieces.last_mut().filter(|_| previous.is_some_and(goes_on)) {
            Some(Piece { span, seams, .. }) => {
                if span.gap_to(word) > NARROWEST_SEAM && is_spaced(span, word) {
                    seams.push(Seam {
                        words: span.text.split_whitespace().count(),
                        gap: span.right..word.left,
                    });
                }
                span.text.extend([if is_spaced(span, word) { " " } else { "" }, &word.text]);
                span.right = word.right;
            }
            None => pieces.push(Piece { span: word.clone(), script: Script::Baseline, seams: Vec::new() }),
        }
        previous = Some(word);
    }
    pieces
}

pub fn is_hangul(c: char) -> bool {
    ('가'..='힣').contains(&c)
}

/// Justified Chinese has gaps between its characters. In Korean they are spaces.
fn is_spaced(left: &Word, right: &Word) -> bool {
    let is_spaceless = |c: char| is_unspaced(c) && !is_hangul(c);
    left.gap_to(right) > WORD_GAP
        && !(left.text.ends_with(is_spaceless) && right.text.starts_with(is_spaceless))
}

/// A script is small, off the baseline, and drawn right beside the text that it belongs to. It joins that line.
fn find_scripts(pieces: &mut [Piece]) {
    let mut base = 0;
    for at in 0..pieces.len() {
        let span = &pieces[at].span;
        let script_of = |base: &Word, left: &Word, right: &Word| {
            let (size, gap) = (base.size, right.left - left.right);
            let is_beside = span.size < LARGEST_SCRIPT * size && SCRIPT_GAP.contains(&(gap / size));
            let script = match (span.y - base.y) / size {
                rise if RAISED.contains(&rise) => Script::Super,
                rise if LOWERED.contains(&rise) => Script::Sub,
                rise if (LOWERED.end..RAISED.start).contains(&rise) => Script::Baseline,
                _ => return None,
            };
            is_beside.then_some((script, base.y))
        };
        let trailing = script_of(&pieces[base].span, &pieces[at.saturating_sub(1)].span, span);
        // Such as the number that opens a footnote.
        let leading = pieces.get(at + 1).and_then(|next| script_of(&next.span, span, &next.span));
        let piece = &mut pieces[at];
        match (trailing, leading) {
            (Some(found), _) => (piece.script, piece.span.y) = found,
            (None, Some(found @ (Script::Super, _))) => {
                (piece.script, piece.span.y) = found;
                piece.span.text.push(' ');
            }
            _ => base = at,
        }
    }
}

fn phrases(line: &[Piece]) -> Vec<Phrase> {
    let mut phrases: Vec<(Phrase, Vec<(Marks, String)>)> = Vec::new();
    let mut previous: Option<&Word> = None;
    for Piece { span, script, seams } in line {
        let Word { left, right, y, size, is_bold, is_struck, order, .. } = *span;
        let gap =
            phrases.last().map_or(f32::INFINITY, |(phrase, _)| (left - phrase.right) / size.max(phrase.size));
        // Accounts set the sign at the left of its figure's column.
        let is_amount = previous.is_some_and(|sign| matches!(sign.text.trim(), "$" | "€" | "£" | "¥"))
            && phrases.last().is_some_and(|(_, runs)| runs.len() == 1)
            && is_figure(&span.text);
        if gap > PHRASE_GAP && !is_amount {
            let phrase = Phrase {
                left,
                right,
                y,
                size,
                is_bold,
                is_marginal: false,
                framed: Vec::new(),
                order,
                markdown: String::new(),
                seams: Vec::new(),
            };
            phrases.push((phrase, Vec::new()));
        }
        let Some((phrase, runs)) = phrases.last_mut() else { continue };
        // Text that is drawn over other text is no part of its words.
        let is_apart = match gap < 0.0 {
            true => gap < SCRIPT_GAP.start && *script == Script::Baseline,
            false => gap > WORD_GAP && previous.is_none_or(|previous| is_spaced(previous, span)),
        };
        let is_seam = is_apart && !is_amount && gap > NARROWEST_SEAM && !runs.is_empty();
        if is_seam || !seams.is_empty() {
            let before: String = runs.iter().map(|(_, text)| text.as_str()).collect();
            let words = before.split_whitespace().count();
            phrase.seams.extend(is_seam.then_some(Seam { words, gap: phrase.right..left }));
            // The span's first word may be the end of the last one.
            let words = words.saturating_sub(usize::from(!is_apart && !before.ends_with(' ')));
            phrase
                .seams
                .extend(seams.iter().map(|seam| Seam { words: words + seam.words, gap: seam.gap.clone() }));
        }
        let text = format!("{}{}", if is_apart { " " } else { "" }, span.text);
        runs.push((Marks { is_struck, script: *script }, text));
        phrase.right = phrase.right.max(right);
        phrase.size = phrase.size.max(size);
        phrase.is_bold &= is_bold;
        previous = Some(span);
    }
    let finish = |(mut phrase, mut runs): (Phrase, Vec<(Marks, String)>)| {
        if runs.iter().any(|(_, text)| bidi::contains_rtl(text)) {
            let as_drawn: String = runs.iter().map(|(_, text)| text.as_str()).collect();
            runs = vec![(Marks::default(), as_read(&as_drawn))];
            phrase.seams.clear();
        }
        // The marks around struck text come with spaces of their own.
        phrase.seams.retain(|seam| seam.words > 0 && !runs.iter().any(|(marks, _)| marks.is_struck));
        Phrase { markdown: single_spaced(&marks::markdown(&runs)), ..phrase }
    };
    phrases.into_iter().map(finish).collect()
}

/// Most of the letters decide the line's direction. Left to itself, the algorithm would go by the leftmost.
fn as_read(as_drawn: &str) -> String {
    let direction = if is_mostly_right_to_left([as_drawn]) { '\u{200F}' } else { '\u{200E}' };
    bidi::reorder_bidi(&format!("{direction}{as_drawn}")).replace(direction, "")
}

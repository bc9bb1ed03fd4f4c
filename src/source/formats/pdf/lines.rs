//! Pieces of text gathered into lines. Distances are in points, or in ems where they are constants.

use std::cmp::Reverse;

use unicode_normalization::UnicodeNormalization;
use unpdf::parser::{TextSpan, bidi};

use crate::source::formats::marks::{self, Marks, Script};
use crate::text::{is_unspaced, single_spaced};

/// Kerning is less than this, and the tightest space more.
const WORD_GAP: f32 = 0.14;
/// Wider than the spaces of justified text, and narrower than a gutter.
pub const PHRASE_GAP: f32 = 0.9;
/// How far apart baselines may be and still make one line.
const BASELINE_SLACK: f32 = 0.45;

/// Words that follow each other on a line with no wide gap.
pub struct Phrase {
    pub left: f32,
    pub right: f32,
    pub y: f32,
    pub size: f32,
    pub is_bold: bool,
    /// Its place in the order of drawing.
    pub order: usize,
    pub markdown: String,
}

pub struct Line {
    pub y: f32,
    pub size: f32,
    /// From left to right.
    pub phrases: Vec<Phrase>,
}

struct Piece {
    span: TextSpan,
    order: usize,
    script: Script,
}

impl Line {
    pub fn new(phrases: Vec<Phrase>) -> Option<Self> {
        let longest = phrases.iter().max_by_key(|phrase| phrase.markdown.len())?;
        Some(Self { y: longest.y, size: longest.size, phrases })
    }

    pub fn markdown(&self) -> String {
        self.phrases.iter().map(|phrase| phrase.markdown.as_str()).collect::<Vec<_>>().join(" ")
    }
}

/// The lines of each direction that text runs in, turned upright. The direction with the most text is first.
pub fn by_direction(spans: Vec<TextSpan>) -> Vec<Vec<Line>> {
    let mut directions: [Vec<Piece>; 5] = Default::default();
    for (order, mut span) in spans.into_iter().enumerate() {
        span.text = as_typed(&span.text);
        span.font_size = span.font_size.abs();
        let direction = turn_upright(&mut span);
        directions[direction].push(Piece { span, order, script: Script::Baseline });
    }
    directions.sort_by_cached_key(|pieces| {
        Reverse(pieces.iter().map(|piece| piece.span.text.len()).sum::<usize>())
    });
    directions.into_iter().map(lines).collect()
}

/// Gives the number of quarter turns that it took, or 4 for slanted text such as a watermark.
fn turn_upright(span: &mut TextSpan) -> usize {
    // Of text that runs up or down, the parser tells only where it starts.
    let length =
        || span.text.chars().map(|c| if is_unspaced(c) { 1.0 } else { 0.42 }).sum::<f32>() * span.font_size;
    let (turns, x, y, width) = match span.direction {
        [x, _] if x > 0.99 => (0, span.x, span.y, span.ink_width.unwrap_or(span.width)),
        [_, y] if y > 0.99 => (1, span.y, -span.x - span.width, length()),
        [x, _] if x < -0.99 => (2, -span.x - span.width, -span.y, span.width),
        [_, y] if y < -0.99 => (3, -span.y, span.x, length()),
        _ => (4, span.x, span.y, span.width),
    };
    (span.x, span.y, span.width) = (x, y, width);
    turns
}

fn lines(mut pieces: Vec<Piece>) -> Vec<Line> {
    pieces.retain(|piece| !piece.span.text.trim().is_empty());
    find_scripts(&mut pieces);
    pieces.sort_by(|a, b| b.span.y.total_cmp(&a.span.y));
    let (mut lines, mut rest) = (Vec::new(), &mut pieces[..]);
    while let Some(Piece { span: top, .. }) = rest.first() {
        let is_level =
            |piece: &&Piece| top.y - piece.span.y <= BASELINE_SLACK * top.font_size.min(piece.span.font_size);
        let count = 1 + rest[1..].iter().take_while(is_level).count();
        let line;
        (line, rest) = rest.split_at_mut(count);
        line.sort_by(|a, b| a.span.x.total_cmp(&b.span.x));
        lines.extend(Line::new(phrases(line)));
    }
    lines
}

/// A script is small, off the baseline, and drawn right beside the text that it belongs to. It joins that line.
fn find_scripts(pieces: &mut [Piece]) {
    let mut base = 0;
    for at in 0..pieces.len() {
        let span = &pieces[at].span;
        let script_of = |base: &TextSpan, left: &TextSpan, right: &TextSpan| {
            let (size, gap) = (base.font_size, right.x - left.x - left.width);
            let is_beside = span.font_size < 0.87 * size && (-size..0.4 * size).contains(&gap);
            let script = match (span.y - base.y) / size {
                0.15..0.65 => Script::Super,
                -0.08..0.15 => Script::Baseline,
                -0.65..-0.08 => Script::Sub,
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
    let mut previous: Option<&TextSpan> = None;
    for Piece { span, order, script } in line {
        let gap = phrases
            .last()
            .map_or(f32::INFINITY, |(phrase, _)| (span.x - phrase.right) / span.font_size.max(phrase.size));
        if gap > PHRASE_GAP {
            let (left, y, size) = (span.x, span.y, span.font_size);
            let phrase =
                Phrase { left, right: left, y, size, is_bold: true, order: *order, markdown: String::new() };
            phrases.push((phrase, Vec::new()));
        }
        let Some((phrase, runs)) = phrases.last_mut() else { continue };
        let repeated = previous.map_or(0, |previous| overprinted(previous, span));
        let is_unspaced = previous.is_some_and(|previous| previous.text.ends_with(is_unspaced))
            && span.text.starts_with(is_unspaced);
        // Text that is drawn over other text is no part of its words.
        let is_apart = if gap < 0.0 {
            gap < -1.0 && repeated == 0 && *script == Script::Baseline
        } else {
            gap > WORD_GAP && !is_unspaced
        };
        let text = format!("{}{}", if is_apart { " " } else { "" }, &span.text[repeated..]);
        runs.push((Marks { is_struck: span.is_struck, script: *script }, text));
        phrase.right = phrase.right.max(span.x + span.width);
        phrase.size = phrase.size.max(span.font_size);
        phrase.is_bold &= span.is_bold;
        previous = Some(span);
    }
    let finish = |(phrase, mut runs): (Phrase, Vec<(Marks, String)>)| {
        if runs.iter().any(|(_, text)| bidi::contains_rtl(text)) {
            let as_drawn: String = runs.iter().map(|(_, text)| text.as_str()).collect();
            runs = vec![(Marks::default(), bidi::reorder_bidi(&as_drawn))];
        }
        Phrase { markdown: single_spaced(&marks::markdown(&runs)), ..phrase }
    };
    phrases.into_iter().map(finish).collect()
}

/// How many bytes at the start of a span only print the end of the previous one again, to make it bold.
fn overprinted(previous: &TextSpan, span: &TextSpan) -> usize {
    let (before, text) = (previous.text.trim_end(), span.text.trim_end());
    let overlap = (previous.x + previous.width - span.x).min(span.width);
    let letters = overlap / span.width * text.chars().count() as f32;
    if letters.is_nan() || letters < 0.4 {
        return 0;
    }
    // Letters differ in width, so their number is only near that.
    let ends = text.char_indices().map(|(at, c)| at + c.len_utf8()).zip(1_u16..=u16::MAX);
    let near =
        ends.filter(|(_, count)| (f32::from(*count) - letters).abs() <= 0.7 + (0.2 * letters).min(8.0));
    near.filter(|(end, _)| before.ends_with(&text[..*end])).last().map_or(0, |(end, _)| end)
}

fn as_typed(text: &str) -> String {
    text.chars().fold(String::new(), |mut plain, c| {
        match c {
            // Fonts map ligatures and common Chinese characters to look-alikes that nobody types.
            '\u{FB00}'..='\u{FB06}' | '\u{2E80}'..='\u{2FDF}' | '\u{F900}'..='\u{FAFF}' => {
                plain.extend(std::iter::once(c).nfkc())
            }
            c => plain.push(c),
        }
        plain
    })
}

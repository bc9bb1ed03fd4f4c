//! Glyphs gathered into words. Distances are in points, or in ems where they are constants.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unpdf::parser::bidi;

use super::check_boxes;
use super::content::{Drawing, Glyph};
use super::geometry::{Matrix, Point, Rule};

/// Kerning is less than this, and the tightest space more.
pub const WORD_GAP: f32 = 0.14;
/// Wider than the spaces of justified text, and narrower than a gutter.
pub const PHRASE_GAP: f32 = 0.9;
/// Spaces that are really drawn hold a phrase together up to this width. More of them pad a column.
const WIDEST_SPACES: f32 = 1.5;
/// Letters that stand further apart are not one word, however evenly they do.
const WIDEST_TRACKING: f32 = 0.5;
/// In degrees. The text of a scanned page is never quite level.
const LARGEST_SKEW: i32 = 5;
/// Sizes that differ by less than this share differ only by rounding.
const SIZE_SLACK: f32 = 0.02;
/// Baselines that differ by less do so by rounding or skew. A subscript is lower.
const BASELINE_SLACK: f32 = 0.07;
/// An accent may start this far before the letter that it follows.
const LONGEST_STEP_BACK: f32 = 0.1;
/// Letters that overlap by more are set over each other. Kerning is less.
const LEAST_OVERLAY: f32 = 0.2;
/// Glyphs this close touch.
const TOUCHING: f32 = 0.03;
/// A space belongs to a word if it is no further than this from its baseline, or from its end backward.
const SPACE_SLACK: f32 = 0.5;
/// A copy that makes a letter bold is nearer than this, and than this share of its width, so that "ll" stays.
const FURTHEST_OVERPRINT: f32 = 0.15;
const FURTHEST_OVERPRINT_SHARE: f32 = 0.3;
/// In points, from one end of a level rule to the other.
const LARGEST_DRIFT: f32 = 0.5;
/// Above the baseline: over an underline, and under the tops of small letters.
const STRIKE_HEIGHT: Range<f32> = 0.16..0.5;
/// A strike ends this near to its letters.
const STRIKE_SLACK: f32 = 0.2;
/// Or it goes on through the space after them.
const STRIKE_OVERRUN: f32 = 0.4;
/// Fewer gaps between letters do not tell their tracking.
const FEWEST_GAPS: usize = 3;
/// A space is narrower, and some fonts leave that without a name too.
const NARROWEST_SIGN: f32 = 0.4;
/// An ellipsis has fewer dots, even between the commas of a formula.
const SHORTEST_LEADER: usize = 7;

/// Upright text in one style.
#[derive(Clone, Default)]
pub struct Word {
    /// With the space after it, if one is drawn.
    pub text: String,
    pub left: f32,
    pub right: f32,
    /// Where the spaces after it end.
    pub reach: f32,
    pub y: f32,
    pub size: f32,
    pub is_bold: bool,
    pub is_struck: bool,
    /// Its place in the order of drawing.
    pub order: usize,
}

/// The text that runs in one direction, with the page turned so that it is upright.
pub struct Layer {
    pub words: Vec<Word>,
    pub rules: Vec<Rule>,
}

impl Word {
    /// Whether `next` stands on its baseline, looks the same, and does not start before it.
    pub fn is_level_with(&self, next: &Self) -> bool {
        (self.size - next.size).abs() < SIZE_SLACK * self.size
            && (self.y - next.y).abs() < BASELINE_SLACK * self.size
            && next.left > self.left - LONGEST_STEP_BACK * self.size
            && (self.is_bold, self.is_struck) == (next.is_bold, next.is_struck)
    }

    pub fn middle(&self) -> f32 {
        self.left.midpoint(self.right)
    }

    pub fn gap_to(&self, next: &Self) -> f32 {
        (next.left - self.right) / self.size.max(next.size)
    }

    fn is_space(&self) -> bool {
        !self.text.is_empty() && self.text.trim().is_empty()
    }
}

/// The direction with the most text is first.
pub fn layers(Drawing { glyphs, rules, squares, dark_squares, .. }: Drawing) -> Vec<Layer> {
    let mut by_direction: BTreeMap<i32, Vec<Glyph>> = BTreeMap::new();
    for glyph in glyphs.into_iter().filter(|glyph| glyph.size.is_normal()) {
        let (degrees, square) =
            (glyph.direction.round() as i32, (glyph.direction / 90.0).round() as i32 * 90);
        let degrees = if (degrees - square).abs() <= LARGEST_SKEW { square } else { degrees };
        by_direction.entry(degrees.rem_euclid(360)).or_default().push(glyph);
    }
    let mut directions = Vec::from_iter(by_direction);
    directions.sort_by_key(|(_, glyphs)| Reverse(glyphs.len()));
    let layer = |(degrees, glyphs): (i32, Vec<Glyph>)| {
        let upright = Matrix::rotation(-degrees as f32);
        let turned = |point: Point| upright.point(point.x, point.y);
        let mut rules: Vec<_> = match degrees % 90 {
            0 => rules.iter().map(|&Rule(from, to)| Rule(turned(from), turned(to))).collect(),
            _ => Vec::new(),
        };
        let letter = |(order, glyph): (usize, Glyph)| {
            let Glyph { text, origin, width, advance, size, is_bold, is_struck, .. } = glyph;
            let (text, Point { x, y }) = (as_drawn(&text), turned(origin));
            Word { text, left: x, right: x + width, reach: x + advance, y, size, is_bold, is_struck, order }
        };
        let mut letters: Vec<_> = glyphs.into_iter().enumerate().map(letter).collect();
        remove_overprints(&mut letters);
        mark_strikes(&mut letters, &rules);
        remove_leaders(&mut letters);
        mark_unknown_signs(&mut letters);
        let mut words = words(&letters);
        words.extend(check_boxes::words(&squares, &dark_squares, upright, &mut rules, &words));
        Layer { words, rules }
    };
    directions.into_iter().map(layer).collect()
}

/// A font without a bold face is made bold by printing its letters again, a hair aside.
fn remove_overprints(letters: &mut Vec<Word>) {
    let mut sorted: Vec<_> = letters.iter().collect();
    sorted.sort_unstable_by(|a, b| a.text.cmp(&b.text).then(a.left.total_cmp(&b.left)));
    let mut is_copy = vec![false; letters.len()];
    for (at, letter) in sorted.iter().enumerate() {
        let slack =
            (FURTHEST_OVERPRINT_SHARE * (letter.right - letter.left)).min(FURTHEST_OVERPRINT * letter.size);
        let is_near = |other: &&&Word| other.text == letter.text && other.left - letter.left < slack;
        for other in sorted[at + 1..].iter().take_while(is_near) {
            let distance = (other.y - letter.y).abs() + (other.size - letter.size).abs();
            is_copy[letter.order.max(other.order)] |= distance < FURTHEST_OVERPRINT * letter.size;
        }
    }
    letters.retain(|letter| !is_copy[letter.order]);
}

/// A strike runs through the middle of small letters, and starts and ends with them, which a chart's line does not.
fn mark_strikes(letters: &mut [Word], rules: &[Rule]) {
    let largest = letters.iter().map(|letter| letter.size).fold(0.0, f32::max);
    let mut by_height: Vec<_> = letters.iter_mut().collect();
    by_height.sort_by(|a, b| a.y.total_cmp(&b.y));
    for Rule(from, to) in rules.iter().filter(|Rule(from, to)| (from.y - to.y).abs() <= LARGEST_DRIFT) {
        let (left, right) = (from.x.min(to.x), from.x.max(to.x));
        let lowest = by_height.partition_point(|letter| letter.y < from.y - STRIKE_HEIGHT.end * largest);
        let below = by_height[lowest..].iter_mut().take_while(|letter| letter.y < from.y);
        let mut crossed: Vec<_> = below
            .filter(|letter| STRIKE_HEIGHT.contains(&((from.y - letter.y) / letter.size)))
            .filter(|letter| (left..right).contains(&letter.middle()))
            .collect();
        crossed.sort_by(|a, b| a.left.total_cmp(&b.left));
        let Some((first, last)) = crossed.first().zip(crossed.last()) else { continue };
        // The outline of a letter may be drawn too, and the bar of its "e" falls short at both ends.
        let slack = if crossed.len() == 1 { TOUCHING } else { STRIKE_SLACK };
        if (-slack..STRIKE_SLACK).contains(&((first.left - left) / first.size))
            && (-slack..STRIKE_OVERRUN).contains(&((right - last.right) / last.size))
            && crossed.iter().any(|letter| letter.text.contains(char::is_alphanumeric))
            && crossed.windows(2).all(|pair| pair[0].gap_to(pair[1]) < PHRASE_GAP)
        {
            crossed.iter_mut().for_each(|letter| letter.is_struck = true);
        }
    }
}

/// A lone glyph that its font does not name may be a minus, a "<" or a tick. What is left must not pass for the whole.
fn mark_unknown_signs(letters: &mut [Word]) {
    let is_unnamed = |letter: &Word| letter.text.is_empty();
    for run in letters
        .chunk_by_mut(|a, b| is_unnamed(a) && is_unnamed(b) && a.is_level_with(b) && a.gap_to(b) < WORD_GAP)
    {
        if let [sign] = run
            && is_unnamed(sign)
            && sign.right - sign.left > NARROWEST_SIGN * sign.size
        {
            sign.text.push(char::REPLACEMENT_CHARACTER);
        }
    }
}

/// The dots that lead the eye from one cell to the next would make the two one phrase.
fn remove_leaders(letters: &mut Vec<Word>) {
    let is_dot = |letter: &Word| matches!(&*letter.text, "." | "·" | "…");
    let is_filler = |letter: &Word| is_dot(letter) || letter.is_space();
    let runs = letters.chunk_by(|a, b| is_filler(a) && is_filler(b) && a.is_level_with(b));
    let leaders = runs.filter(|run| run.iter().filter(|letter| is_dot(letter)).count() >= SHORTEST_LEADER);
    let leaders: Vec<_> = leaders.map(|run| run[0].order..=run[run.len() - 1].order).collect();
    letters.retain(|letter| {
        let next = leaders.partition_point(|leader| *leader.end() < letter.order);
        !leaders.get(next).is_some_and(|leader| leader.contains(&letter.order))
    });
}

fn words(letters: &[Word]) -> Vec<Word> {
    let mut words: Vec<Word> = Vec::new();
    for run in letters.chunk_by(|a, b| a.is_level_with(b) && a.gap_to(b) < PHRASE_GAP) {
        let widest_gap = tracking(run) + WORD_GAP;
        for (at, letter) in run.iter().enumerate() {
            match words.last_mut() {
                Some(word) if letter.is_space() => {
                    // Some programs fill the second half of a ligature with a space.
                    let is_covered = run.get(at + 1).is_some_and(|next| word.gap_to(next).abs() < TOUCHING);
                    let follows = (letter.y - word.y).abs() < SPACE_SLACK * word.size
                        && (word.right - SPACE_SLACK * word.size..word.reach + word.size)
                            .contains(&letter.left);
                    if follows && !is_covered {
                        word.text.extend((!word.text.ends_with(' ')).then_some(' '));
                        word.reach = letter.reach.min(word.right + WIDEST_SPACES * word.size);
                    }
                }
                _ if letter.is_space() => {}
                Some(word)
                    if !word.text.ends_with(' ')
                        && word.is_level_with(letter)
                        && (-PHRASE_GAP..=widest_gap).contains(&word.gap_to(letter)) =>
                {
                    let is_overlaid = word.gap_to(letter) < -LEAST_OVERLAY;
                    append(&mut word.text, &letter.text, is_overlaid);
                    word.right = word.right.max(letter.right);
                    word.reach = word.right;
                }
                _ => words.push(Word { reach: letter.right, order: words.len(), ..letter.clone() }),
            }
        }
    }
    words.retain(|word| !word.text.trim().is_empty());
    words
}

/// The room between the letters of a word, which is wide in some headings.
fn tracking(run: &[Word]) -> f32 {
    let between_letters =
        run.windows(2).filter(|pair| pair.iter().all(|letter| letter.text.starts_with(char::is_alphabetic)));
    let gaps: Vec<_> = between_letters.map(|pair| pair[0].gap_to(&pair[1])).collect();
    // Low, so that a run of short words does not pass for one.
    let usual = (gaps.len() >= FEWEST_GAPS).then(|| lower_quartile(gaps)).flatten();
    usual.filter(|gap| (0.0..WIDEST_TRACKING).contains(gap)).unwrap_or(0.0)
}

pub fn lower_quartile(mut values: Vec<f32>) -> Option<f32> {
    values.sort_by(f32::total_cmp);
    values.get(values.len() / 4).copied()
}

/// TeX writes "é" as an accent, and then a letter under it.
fn append(word: &mut String, letter: &str, is_overlaid: bool) {
    let mark = match word.chars().next_back().filter(|_| is_overlaid) {
        Some('`') => '\u{300}',
        Some('´') => '\u{301}',
        Some('ˆ') => '\u{302}',
        Some('˜') => '\u{303}',
        Some('˘') => '\u{306}',
        Some('˚') => '\u{30A}',
        Some('¨') => '\u{308}',
        Some('ˇ') => '\u{30C}',
        Some('¸') => '\u{327}',
        _ => return word.push_str(letter),
    };
    word.pop();
    word.extend(letter.replace('ı', "i").chars().chain([mark]).nfc());
}

/// The letters of a glyph as they are typed, and from left to right. A glyph such as Arabic's lam-alef gives its own
/// in the order of reading, and they would come out backward when their line is turned round.
pub fn as_drawn(text: &str) -> String {
    let turned =
        (text.chars().nth(1).is_some() && bidi::contains_rtl(text)).then(|| bidi::reorder_bidi(text));
    turned.as_deref().unwrap_or(text).chars().fold(String::new(), |mut plain, c| {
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

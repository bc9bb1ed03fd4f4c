//! Text that was recognised in a picture, as words that are laid out as a PDF's own are.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::geometry::{Point, Rule};
use super::lines::{is_hangul, is_most};
use super::words::{Layer, Word, as_drawn};
use crate::text::is_unspaced;

/// A line's box grows with each ascender and descender in it, so heights within this ratio are one size of type.
const SIZE_SPREAD: f32 = 1.35;
/// In ems, from the middle of a line's ink down to its baseline.
const BASELINE_BELOW_MIDDLE: f32 = 0.3;
/// Fewer numbers with a letter in them may be codes.
const FEWEST_SLIPS: usize = 3;

/// One page, upright. Places are in points from its top left corner.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scan {
    pub spans: Vec<Span>,
    /// Straight lines, each as the `x` and `y` of both ends.
    pub rules: Vec<[f32; 4]>,
}

/// A word, or as much of a line as has no wide gap.
#[derive(Clone, Serialize, Deserialize)]
pub struct Span {
    pub text: String,
    pub left: f32,
    pub top: f32,
    pub right: f32,
    pub bottom: f32,
}

/// Whether another program's OCR of some pages is bad enough to do again: on average each has a number with a letter in
/// it, as "20I5" has. The text must be in a script that kb's own OCR reads.
pub fn is_misrecognised(pages: &[&str]) -> bool {
    static SLIP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\d\d[IlO]\d|\d[IlO]\d\d").expect("the pattern is valid"));
    let letters = || pages.iter().flat_map(|page| page.chars()).filter(|c| c.is_alphabetic());
    pages.iter().flat_map(|page| SLIP.find_iter(page)).count() >= pages.len().max(FEWEST_SLIPS)
        && is_most(
            letters().filter(|&c| c.is_ascii() || (is_unspaced(c) && !is_hangul(c))).count(),
            letters().count(),
        )
}

/// The height that most of the text has.
pub fn usual_size<'a>(scans: impl IntoIterator<Item = &'a Scan>) -> f32 {
    let spans = scans.into_iter().flat_map(|scan| &scan.spans);
    let mut heights: Vec<_> = spans.map(|span| (span.bottom - span.top, span.text.len())).collect();
    heights.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut to_median = heights.iter().map(|(_, letters)| letters).sum::<usize>() / 2;
    let median = heights.iter().find(|(_, letters)| {
        to_median = to_median.saturating_sub(*letters);
        to_median == 0
    });
    median.map_or(0.0, |(height, _)| *height)
}

impl Scan {
    /// The recognised text, and then those of the page's `own` layers that say something more.
    pub(super) fn layers(&self, size_in_document: f32, mut own: Vec<Layer>) -> Vec<Layer> {
        let usual_sizes = [size_in_document, usual_size([self])];
        let word = |&Span { ref text, left, top, right, bottom }: &Span| {
            let height = bottom - top;
            let is_near = |usual: &f32| (1.0 / SIZE_SPREAD..SIZE_SPREAD).contains(&(height / usual));
            let size = usual_sizes.into_iter().find(is_near).unwrap_or(height);
            let space = if text.ends_with(is_unspaced) { "" } else { " " };
            let y = -top.midpoint(bottom) - BASELINE_BELOW_MIDDLE * size;
            Word { text: as_drawn(text) + space, left, right, reach: right, y, size, ..Word::default() }
        };
        let is_sound = |word: &Word| word.size.is_normal() && word.size > 0.0 && !word.text.trim().is_empty();
        let rule = |&[x0, y0, x1, y1]: &[f32; 4]| Rule(Point { x: x0, y: -y0 }, Point { x: x1, y: -y1 });
        let words: Vec<_> = self.spans.iter().map(word).filter(is_sound).collect();

        let recognised = letters(&words);
        own.retain(|layer| !layer.words.chunks(1).all(|word| recognised.contains(&letters(word))));
        own.insert(0, Layer { words, rules: self.rules.iter().map(rule).collect() });
        own
    }
}

fn letters(words: &[Word]) -> String {
    let all = words.iter().flat_map(|word| word.text.chars());
    all.filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

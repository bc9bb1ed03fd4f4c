//! Check boxes that are drawn with lines, as Word's are. Without them a form would say both "Yes" and "No".

use std::ops::Range;

use super::geometry::{Bounds, Matrix, Rule};
use super::words::Word;

/// In points: about as large as a capital letter.
const SIDE: Range<f32> = 5.0..16.0;
/// In points. Sides that differ by less are equal, and a stroke that drifts less is level or upright.
const SLACK: f32 = 1.0;
/// In ems, between a box and its label.
const FURTHEST_LABEL: f32 = 2.0;
/// A page with more small squares than this is a chart or a map.
const MOST_BOXES: usize = 500;

pub fn is_box(Bounds { low, high }: Bounds) -> bool {
    let (width, height) = (high.x - low.x, high.y - low.y);
    SIDE.contains(&width) && (width - height).abs() < SLACK
}

/// A word for each box that stands beside text. A stroke or a `dark` square ticks one. If none is ticked, or all are
/// dark, they are only bullets or a chart's legend.
pub fn words(
    boxes: &[Bounds],
    dark: &[Bounds],
    upright: Matrix,
    rules: &mut Vec<Rule>,
    text: &[Word],
) -> Vec<Word> {
    let is_slanted = |Rule(from, to): &&Rule| (from.x - to.x).abs().min((from.y - to.y).abs()) > SLACK;
    let word = |&Bounds { low, high }: &Bounds| {
        let (middle, radius) =
            (upright.point(low.x.midpoint(high.x), low.y.midpoint(high.y)), (high.x - low.x) / 2.0);
        let (left, right) = (middle.x - radius, middle.x + radius);
        let level = || text.iter().filter(|word| (word.y..word.y + word.size).contains(&middle.y));
        let label =
            level().find(|word| (word.left - right).max(left - word.right) < FURTHEST_LABEL * word.size)?;
        if level().any(|word| word.left < middle.x && middle.x < word.right) {
            return None;
        }
        let area = Bounds::around(middle, radius + SLACK);
        let is_filled = dark.iter().any(|fill| {
            [fill.low, fill.high].iter().all(|corner| area.holds(upright.point(corner.x, corner.y)))
        });
        let is_ticked = is_filled
            || rules.iter().filter(is_slanted).any(|&Rule(from, to)| area.holds(from) && area.holds(to));
        let text = if is_ticked { "☒ " } else { "☐ " }.to_owned();
        Some((Word { text, left, right, reach: right, is_struck: false, ..label.clone() }, area))
    };
    let (mut words, areas): (Vec<_>, Vec<_>) =
        boxes.iter().filter(|_| boxes.len() <= MOST_BOXES).filter_map(word).unzip();
    words.dedup_by(|a, b| (a.left - b.left).abs() + (a.y - b.y).abs() < SLACK);
    let ticked = words.iter().filter(|word| word.text.starts_with('☒')).count();
    if ticked == 0 || (ticked == words.len() && !dark.is_empty()) {
        return Vec::new();
    }
    // A box that touches a table's border would be one of its cells.
    rules.retain(|&Rule(from, to)| !areas.iter().any(|area| area.holds(from) && area.holds(to)));
    words
}

//! Cells that stand too close for their gap alone to part them, as those of a crowded table do.

use std::ops::Range;

use super::lines::{Line, Phrase};

/// In ems. Wider than any font's space, even a typewriter's.
pub const NARROWEST_SEAM: f32 = 0.62;
/// In ems. The line that shows where the cells are is the next row, or the one after a label.
const WIDEST_PITCH: f32 = 3.0;

/// A gap within a phrase that is wider than a space.
#[derive(Clone)]
pub struct Seam {
    /// How many words come before it.
    pub words: usize,
    pub gap: Range<f32>,
}

/// Parts each phrase at the seams under or over which a neighbouring row has a gap between two cells.
pub fn open(lines: &mut [Line]) {
    let downward = (1..lines.len()).map(|at| (at, at - 1));
    for (at, guide) in downward.clone().chain(downward.rev().map(|(lower, upper)| (upper, lower))) {
        let Ok([line, guide]) = lines.get_disjoint_mut([at, guide]) else { continue };
        if guide.has_cells() && (line.y - guide.y).abs() < WIDEST_PITCH * line.size {
            let cells: Vec<_> = guide.phrases.iter().map(Phrase::stretch).collect();
            line.phrases = std::mem::take(&mut line.phrases)
                .into_iter()
                .flat_map(|phrase| parts(phrase, &cells))
                .collect();
        }
    }
}

/// `guide` has the stretches that the cells of another row, or the columns, cover.
pub fn parts(mut phrase: Phrase, guide: &[Range<f32>]) -> Vec<Phrase> {
    let mut parts = Vec::new();
    while let Some(at) = phrase.seams.iter().position(|seam| is_between_cells(&phrase, seam, guide)) {
        let Seam { words, gap } = phrase.seams[at].clone();
        let Some((space, _)) = phrase.markdown.match_indices(' ').nth(words - 1) else { break };
        let later = phrase.seams.split_off(at).into_iter().skip(1);
        let rest = Phrase {
            left: gap.end,
            markdown: phrase.markdown.split_off(space + 1),
            seams: later
                .map(|seam| Seam { words: seam.words.saturating_sub(words).max(1), ..seam })
                .collect(),
            framed: Vec::new(),
            ..phrase
        };
        phrase.markdown.pop();
        parts.push(Phrase { right: gap.start, ..phrase });
        phrase = rest;
    }
    parts.push(phrase);
    parts
}

/// The guide has a cell under each side of the seam, and none under all of it.
fn is_between_cells(phrase: &Phrase, Seam { gap, .. }: &Seam, guide: &[Range<f32>]) -> bool {
    let has_cell = |side: Range<f32>| guide.iter().any(|cell| cell.start < side.end && side.start < cell.end);
    has_cell(phrase.left..gap.start)
        && has_cell(gap.end..phrase.right)
        && !guide.iter().any(|cell| cell.start < gap.start && gap.end < cell.end)
}

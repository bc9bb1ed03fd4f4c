//! Matter that upright rules keep apart, such as lists side by side or a chart beside a table.

use super::grid::{Border, Grid};
use super::lines::{Line, Phrase, lines};
use super::words::Word;

/// In lines. Fewer may be the cells of one tall row.
pub const SHORTEST_PANEL: usize = 8;
/// So many lines with wide gaps show that a side has columns of its own, and so is no column.
const FEWEST_PARTED_LINES: usize = 3;
/// Rows run across a table's rule. Beside a panel's, this share of each side has nothing level with it on the other.
const LEAST_LONE_SHARE: f32 = 0.05;
/// In ems. The cells of one row are more level than this.
const BASELINE_SLACK: f32 = 0.2;

/// The words of each panel of a grid that is no table, from left to right.
pub fn of(grid: &Grid, words: &[Word]) -> Option<Vec<Vec<Word>>> {
    grid.upright.iter().find_map(|rule| {
        let ends = grid.level.iter().filter(|level| level.crosses(rule)).map(|level| level.along.clone());
        let across = ends.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))?;
        let is_beside = |word: &&Word| rule.along.contains(&-word.y) && across.contains(&word.left);
        let mut rest: Vec<_> = words.iter().filter(is_beside).cloned().collect();
        let [left, right] = sides(&rest, rule)?;
        // A table's rule is crossed by those between its rows.
        let crossings = grid.level.iter().filter(|level| level.runs_through(rule)).count();
        let stands_apart = |side: &[Line], other: &[Line]| {
            side.len() >= SHORTEST_PANEL * crossings.max(1)
                && lone_share(&phrases(side), &phrases(other)) >= LEAST_LONE_SHARE
        };
        (stands_apart(&left, &right) && stands_apart(&right, &left)).then(|| {
            // Other panels may happen to keep in step with their neighbours.
            let mut rules: Vec<_> = grid.upright.iter().filter(|other| other.is_as_long_as(rule)).collect();
            rules.sort_by(|a, b| a.at.total_cmp(&b.at));
            let mut panels = Vec::new();
            for rule in rules {
                if sides(&rest, rule).is_some() {
                    panels.push(rest.extract_if(.., |word| word.middle() < rule.at).collect());
                }
            }
            panels.extend([rest]);
            panels
        })
    })
}

/// The lines to the left and right of a rule, if both have columns of their own.
fn sides(words: &[Word], rule: &Border) -> Option<[Vec<Line>; 2]> {
    let sides =
        [true, false].map(|is_left| lines(words.iter().filter(|word| (word.middle() < rule.at) == is_left)));
    let has_columns =
        |side: &Vec<Line>| side.iter().filter(|line| line.has_cells()).count() >= FEWEST_PARTED_LINES;
    sides.iter().all(has_columns).then_some(sides)
}

fn phrases(lines: &[Line]) -> Vec<&Phrase> {
    lines.iter().flat_map(|line| &line.phrases).collect()
}

/// The share of the phrases on one side that have none level with them on the other.
pub fn lone_share(side: &[&Phrase], other: &[&Phrase]) -> f32 {
    let is_lone =
        |own: &&&Phrase| other.iter().all(|other| (own.y - other.y).abs() > BASELINE_SLACK * own.size);
    side.iter().filter(is_lone).count() as f32 / side.len() as f32
}

//! Is a claim's figure from the cell that the claim names? The model is content to find it anywhere in a table.

use std::collections::HashSet;

use super::judge::{Finding, LIKELY};
use super::premise::{Premise, terms};
use super::{Checker, Quantity, Verdict};
use crate::chunk::BlockKind;
use crate::remark::remark;

/// A figure that has a cell to itself.
struct Cell {
    premise: usize,
    figure: Quantity,
    /// With its column's name and its row's words, and without the row's other figures.
    prose: String,
    /// The claim's terms that those have.
    named_by: HashSet<String>,
}

impl Checker<'_> {
    /// If the claim names another cell more fully than any that has its figure, the model reads that cell alone.
    pub(super) fn other_cell(&mut self, claim: &str, premises: &[&Premise]) -> Option<Finding> {
        let figures = Some(Quantity::all_in(claim)).filter(|figures| !figures.is_empty())?;
        let cells = self.cells(claim, premises);
        let is_in_prose = |own: &Quantity| {
            let prose = premises.iter().filter(|premise| premise.kind() != BlockKind::Row);
            prose.flat_map(|premise| &premise.figures).any(|given| own.is_borne_by(given))
        };
        let rival_of = |own: &Quantity| {
            let sources: Vec<_> = cells.iter().filter(|cell| own.is_borne_by(&cell.figure)).collect();
            let outdoes = |cell: &Cell, source: &Cell| {
                cell.named_by.len() > source.named_by.len() && cell.named_by.is_superset(&source.named_by)
            };
            let is_rival = |cell: &&Cell| {
                own.is_same_kind(&cell.figure)
                    && !figures.iter().any(|figure| figure.is_equal(&cell.figure))
                    && sources.iter().any(|source| outdoes(cell, source))
                    && sources.iter().all(|source| cell.named_by.len() > source.named_by.len())
            };
            cells.iter().filter(is_rival).max_by_key(|cell| cell.named_by.len())
        };
        let (own, rival) =
            figures.iter().filter(|own| !is_in_prose(own)).find_map(|own| Some((own, rival_of(own)?)))?;
        let reason = remark!(
            "the cited text says {source}, not {claimed}",
            source = rival.figure.written,
            claimed = own.written
        );
        let is_contradicted = self.infer(&rival.prose, claim)?.contradiction >= LIKELY;
        is_contradicted.then(|| Finding(Verdict::Contradicted, reason, vec![rival.premise]))
    }

    fn cells(&mut self, claim: &str, premises: &[&Premise]) -> Vec<Cell> {
        let (said, mut cells) = (terms(claim, &mut self.analyzer), Vec::new());
        for (at, premise) in premises.iter().enumerate().filter(|(_, one)| one.kind() == BlockKind::Row) {
            let (mut labels, mut valued) = (Vec::new(), Vec::new());
            for (column, text) in premise.sentence.excerpt.cells() {
                match <[_; 1]>::try_from(Quantity::all_in(&text)) {
                    Ok([figure]) if figure.written == text.trim() => valued.push((column, figure)),
                    _ => labels.push(text),
                }
            }
            for (column, figure) in valued {
                let name = format!("{}, {column}", labels.join(", "));
                let named_by = &terms(&name, &mut self.analyzer) & &said;
                cells.push(Cell {
                    premise: at,
                    prose: format!("{name}: {}.", figure.written),
                    figure,
                    named_by,
                });
            }
        }
        cells
    }
}

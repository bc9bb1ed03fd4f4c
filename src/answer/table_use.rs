//! What a model's checked sentences have taken from tables: the results of its queries, and single rows.

use std::collections::BTreeSet;

use super::check::CheckedClaim;
use super::{Citation, Computed, Evidence};
use crate::remark::Remark;
use crate::table::Computation;

pub const ADD_WITH_SQL: &str = "the rows in a passage may not be all that count; work it out with sql";
/// A manual's small table is seen whole, and a sum of two of its cells, such as two prices, needs no query.
const FEWEST_ROWS_OF_A_DOCUMENT: usize = 3;

pub struct TableUse<'a> {
    evidence: &'a Evidence,
    can_query: bool,
    /// The numbers of the passages.
    results: BTreeSet<usize>,
    /// By path and line.
    rows: BTreeSet<(String, usize)>,
    has_spreadsheet_row: bool,
}

impl<'a> TableUse<'a> {
    /// An agent has the `sql` tool whatever its evidence is.
    pub fn new(evidence: &'a Evidence, is_agent: bool) -> Self {
        let can_query = is_agent || !evidence.tables.is_empty();
        Self {
            evidence,
            can_query,
            results: BTreeSet::new(),
            rows: BTreeSet::new(),
            has_spreadsheet_row: false,
        }
    }

    pub fn note(&mut self, supported: &CheckedClaim) {
        self.results.extend(supported.result);
        let is_row =
            |citation: &&Citation| citation.row.is_some() || self.evidence.has_row_at(&citation.location());
        for citation in supported.citations.iter().filter(is_row).filter(|_| supported.result.is_none()) {
            self.has_spreadsheet_row |= citation.row.is_some();
            self.rows
                .extend((citation.start_line..=citation.end_line).map(|line| (citation.path.clone(), line)));
        }
    }

    /// Whether a figure that the model now works out would be its own sum of rows.
    pub fn has_several_rows(&self) -> bool {
        match self.has_spreadsheet_row {
            true => self.rows.len() > 1,
            false => self.can_query && self.rows.len() >= FEWEST_ROWS_OF_A_DOCUMENT,
        }
    }

    fn computations(&self) -> impl Iterator<Item = &Computation> {
        self.results.iter().filter_map(|&passage| Some(&**self.evidence.result(passage)?))
    }

    pub fn caveats(&self) -> Vec<Remark> {
        self.computations().flat_map(|computation| computation.caveats.clone()).collect()
    }

    /// `citations` are those of the whole answer.
    pub fn computed(&self, citations: &[Citation]) -> Vec<Computed> {
        let computed = |computation: &Computation| {
            let places: Vec<_> = computation.quotes.iter().map(|rows| rows.location()).collect();
            let own = citations.iter().filter(|citation| places.contains(&citation.location()));
            Computed::new(computation, computation.rows.clone(), own.map(|citation| citation.id).collect())
        };
        self.computations().map(computed).collect()
    }
}

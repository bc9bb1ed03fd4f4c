//! Searching for a question that may lean on the ones before it.

use anyhow::Result;

use crate::index::Index;
use crate::search::{self, Found, Purpose, SearchOptions};

pub fn search(
    index: &Index,
    question: &str,
    _history: &[(String, String)],
    options: &SearchOptions,
) -> Result<Found> {
    search::search(index, question, options, Purpose::Evidence)
}

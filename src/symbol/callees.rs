//! What does a function call?

use std::collections::HashSet;

use anyhow::Result;

use super::source_file::SourceFile;
use super::{Defined, Symbol};
use crate::chunk::definition_terms;
use crate::collection::{Corpus, View};
use crate::search::Hit;
use crate::store::Field;

/// The hit is the first line of a definition that calls it, and has that definition's title.
pub struct Callee {
    pub hit: Hit,
    /// With what stands right before it: `self.drain`.
    pub name: String,
    /// Whether the indexed code defines a name like it, and so it is probably not a library's.
    pub is_indexed: bool,
}

/// What the symbol's definitions call, in the order of their lines. Nothing if none of them has a body.
pub fn callees(corpus: &Corpus, symbol: &Symbol) -> Result<Option<Vec<Callee>>> {
    let view = corpus.view()?;
    let with_bodies: Vec<&Defined> =
        symbol.definitions.iter().filter(|one| one.kind.defines_name() && !one.kind.is_minor()).collect();
    let mut found: Option<Vec<Callee>> = None;
    for together in with_bodies.chunk_by(|a, b| a.hit.location().path == b.hit.location().path) {
        let Some(file) = SourceFile::read(corpus, &view, &together[0].hit.location().path) else { continue };
        let callers = file.relations(|definition| {
            together.iter().any(|one| one.name_line == definition.name_line && one.kind == definition.kind)
        });
        for caller in callers {
            let (callees, mut seen) = (found.get_or_insert_default(), HashSet::new());
            for call in caller.calls.iter().filter(|call| seen.insert(&call.written)) {
                callees.push(Callee {
                    hit: file.line(call.line, &caller.title),
                    name: call.written.clone(),
                    is_indexed: is_defined(&view, &call.name)?,
                });
            }
        }
    }
    Ok(found)
}

fn is_defined(view: &View, name: &str) -> Result<bool> {
    definition_terms(name).next().map_or(Ok(false), |term| view.snapshot.has_term(Field::Symbol, &term))
}

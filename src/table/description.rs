//! A table in a few lines, for whoever is to write a query over it.

use super::{Column, Table};
use crate::text::{counted, single_spaced};

/// A query must spell a status or a name exactly, so a column with no more values than this has them all listed.
const MOST_VALUES: usize = 12;
const SAMPLES: usize = 2;
/// In characters.
const LONGEST_SAMPLE: usize = 40;

impl Table {
    /// Its name and place on the first line, and then a line for each column.
    pub fn description(&self) -> String {
        let mut facts = vec![self.origin(), self.title(), counted(self.rows.count(), "row")];
        facts.extend((self.totals > 0).then(|| format!("without {}", counted(self.totals, "total row"))));
        facts.extend(self.may_end_in_total.then(|| "the last of which may be a total".to_owned()));
        facts.retain(|fact| !fact.is_empty());
        let columns = self.columns.iter().map(|column| {
            let caveat = column.caveat().map(|caveat| format!(" ({caveat})")).unwrap_or_default();
            format!(
                "\n  \"{}\" {}: {}{caveat}",
                column.name.replace('"', "\"\""),
                column.kind,
                column.samples()
            )
        });
        format!("\"{}\": {}{}", self.name, single_spaced(&facts.join(", ")), columns.collect::<String>())
    }

    /// Its file, or how many it is gathered from.
    pub fn origin(&self) -> String {
        match &self.rows.files[..] {
            [(only, _)] => only.clone(),
            files => counted(files.len(), "file"),
        }
    }
}

impl Column {
    fn samples(&self) -> String {
        let mut values = Vec::new();
        for cell in self.texts().iter().flatten() {
            if values.len() > MOST_VALUES {
                break;
            } else if !values.contains(&cell) {
                values.push(cell);
            }
        }
        let is_whole = values.len() <= if self.kind.is_text() { MOST_VALUES } else { SAMPLES };
        let sample = |cell: &&str| match cell.char_indices().nth(LONGEST_SAMPLE) {
            Some((end, _)) => single_spaced(&cell[..end]) + "…",
            None => single_spaced(cell),
        };
        let shown = values.iter().take(if is_whole { MOST_VALUES } else { SAMPLES }).map(sample);
        Vec::from_iter(shown.chain((!is_whole).then(|| "…".to_owned()))).join(" | ")
    }
}

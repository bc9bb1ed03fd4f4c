//! Does the claim give one row of a table what stands in another, or one column?

use std::collections::HashSet;

use super::Fault;
use super::alignment::Alignment;
use super::premise::Premise;
use super::statement::{Statement, Term};
use crate::text::single_spaced;

/// Another row's cell that the claim repeats only in part must fit it better by this many terms.
const WINNING_TERMS: usize = 2;
/// A cell with more terms than this is a description, and no list of choices.
const MOST_CHOICES: usize = 8;
/// A value this close after the name of a column is given for that column.
const NEXT_TO: f32 = 0.7;

pub fn confused(alignment: &Alignment) -> Option<Fault> {
    wrong_row(alignment).or_else(|| alignment.nearest(2).iter().find_map(|&at| wrong_choice(alignment, at)))
}

/// "The default is nanoid", where the row's default is uuid and its choices are uuid and nanoid.
fn wrong_choice(alignment: &Alignment, at: usize) -> Option<Fault> {
    let (claim, row) = (alignment.claim, alignment.premises[at]);
    row.columns.iter().zip(&row.cells).skip(1).find_map(|(column, cell)| {
        let [value] = &cell.terms[..] else { return None };
        let named = claim.terms.iter().find(|term| column.keys().contains(&*term.key))?;
        let is_choices = |other: &&Statement| {
            (2..=MOST_CHOICES).contains(&other.terms.len()) && other.keys().contains(&*value.key)
        };
        let choices = row.cells[1..].iter().find(is_choices).filter(|_| value.number().is_none())?.keys();
        let is_given = |term: &&Term| {
            term.span.start > named.span.start
                && named.closeness(term) >= NEXT_TO
                && choices.contains(&*term.key)
        };
        let given = claim.terms.iter().find(is_given).filter(|_| !claim.keys().contains(&*value.key))?;
        let reason = format!("the table's {} is {}, not {}", column.text, cell.text, claim.written(given));
        Some(Fault::contradiction(reason, vec![at]))
    })
}

fn wrong_row(alignment: &Alignment) -> Option<Fault> {
    let claimed = alignment.claim.keys();
    let rows = || alignment.premises.iter().enumerate().filter(|(_, premise)| premise.is_row());
    let is_named = |row: &Premise| !row.cells[0].terms.is_empty() && row.cells[0].keys().is_subset(&claimed);
    // "Team Plus" names "Team" too. A claim about two rows may mix their cells as it likes.
    let named: Vec<_> = rows().filter(|(_, row)| is_named(row)).collect();
    let &(at, row) = named.iter().rev().max_by_key(|(_, row)| row.cells[0].terms.len())?;
    let name = row.cells[0].keys();
    if named.iter().any(|&(other, row)| {
        other != at && (row.cells[0].keys() == name || !row.cells[0].keys().is_subset(&name))
    }) {
        return None;
    }

    let (said, whole_row) = (&claimed - &name, row.statement.keys());
    let neighbours = rows().filter(|(_, other)| {
        other.cells.len() == row.cells.len() && other.sentence.path == row.sentence.path
    });
    for (other_at, other) in neighbours {
        for (own, others) in row.cells.iter().zip(&other.cells).skip(1) {
            let (own_keys, other_keys) = (own.keys(), others.keys());
            let count = |keys: HashSet<&str>| keys.intersection(&said).count();
            let (for_own, for_other) = (count(&own_keys - &other_keys), count(&other_keys - &whole_row));
            let is_repeated =
                for_own == 0 && for_other > 0 && other_keys.is_subset(&said) && !own_keys.is_empty();
            if is_repeated || for_other >= for_own + WINNING_TERMS {
                let [name, other_name] = [row, other].map(|row| single_spaced(&row.cells[0].text));
                let reason = format!("the table says that of {other_name}, not of {name}");
                return Some(Fault::contradiction(reason, vec![at, other_at]));
            }
        }
    }
    None
}

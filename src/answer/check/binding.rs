//! Does each figure and identifier belong to what the claim says it does?
//!
//! A passage with "refunds take 14 days" and "invoices are due in 30" has both the words and the
//! number of "refunds take 30 days". So each value in the passage is scored by how close the
//! claim's other terms stand to it, and the claim's own value must not lose.

use std::collections::{BTreeMap, HashSet};

use super::Fault;
use super::alignment::Alignment;
use super::premise::Premise;
use super::statement::Term;
use super::units::Dimension;

/// A rival must win by this factor and this much besides, since closeness is only a guess at grammar.
const WINNING_FACTOR: f32 = 1.1;
const WINNING_MARGIN: f32 = 0.3;
/// Another identifier's paragraph must have this much more of the claim than its own has.
const MISATTRIBUTED_SHARE: f32 = 0.33;
/// The least that a term counts for a value: anywhere in its sentence, in its row, or in the claim.
const LEAST_IN_SENTENCE: f32 = 0.15;
const LEAST_IN_ROW: f32 = 0.6;
const LEAST_IN_CLAIM: f32 = 0.4;
/// A value in a heading, such as a release's number, holds for all that is under it.
const UNDER_HEADING: f32 = 0.7;
/// A value rests on one of the few sentences that are most like its claim, or on none.
pub const PREMISES_WEIGHED: usize = 32;
/// More than this in one sentence is data, and not prose.
const MOST_VALUES: usize = 32;

/// Where a value stands in the cited text.
struct Place<'p> {
    at: usize,
    term: &'p Term,
    written: &'p str,
    is_in_context: bool,
}

pub fn misplaced(alignment: &Alignment) -> Option<Fault> {
    let places = places(alignment);
    let values: Vec<_> = alignment.claim.values().take(MOST_VALUES).collect();
    let mut pairs = values
        .iter()
        .enumerate()
        .flat_map(|(at, one)| values[at + 1..].iter().map(move |other| [*one, *other]));
    let displaced = alignment.claim.figures().find_map(|(value, _)| displaced(alignment, &places, value));
    let mut identifiers = values.iter().filter(|value| value.number().is_none());
    displaced
        .or_else(|| pairs.find_map(|pair| swapped(alignment, &places, pair)))
        .or_else(|| identifiers.find_map(|identifier| misattributed(alignment, &places, identifier)))
}

/// The claim has one figure where the cited text has another.
fn displaced(alignment: &Alignment, places: &[Place], value: &Term) -> Option<Fault> {
    let number = value.number()?;
    // "A year" may be the source's "yearly", which stands in no place.
    if alignment.premises[alignment.ranking[0]].statement.rates.iter().any(|rate| number.agrees_with(rate)) {
        return None;
    }
    let best = |is_wanted: &dyn Fn(&Place) -> bool| best(alignment, places, value, LEAST_IN_CLAIM, is_wanted);
    let own = best(&|place| value.is_borne_by(place.term));
    // A rival's sentence must be as much about the claim as that of the claim's own figure is.
    let least_overlap = own.map_or(0.0, |(_, place)| alignment.overlap_without(place.at, &value.key));
    let is_version = number.unit.is_some_and(|unit| unit.dimension == Dimension::Version);
    let is_rival = |place: &Place| {
        value.could_be_mistaken_for(place.term)
            && (is_version || !place.is_in_context)
            && alignment.overlap_without(place.at, &value.key) >= least_overlap
            && !alignment.claim.values().any(|claimed| claimed.is_borne_by(place.term))
    };
    let has_won = |&(rival, _): &(f32, &Place)| wins(rival, own.map_or(0.0, |(own, _)| own));
    // One in the claim's own unit is the likelier to have been meant.
    let in_same_unit =
        best(&|place| is_rival(place) && place.term.number().is_some_and(|other| other.unit == number.unit));
    let (_, winner) = best(&is_rival).filter(has_won)?;
    let place = in_same_unit.filter(|(_, place)| place.at == winner.at).map_or(winner, |(_, place)| place);
    let reason = format!("the cited text says {}, not {}", place.written, number.written);
    Some(Fault::contradiction(reason, vec![place.at]))
}

/// The claim says of one identifier what the cited text says of another. An identifier is often named
/// once and then left to "it", so whole paragraphs are compared.
fn misattributed(alignment: &Alignment, places: &[Place], identifier: &Term) -> Option<Fault> {
    let said: HashSet<_> = alignment
        .claim
        .terms
        .iter()
        .filter(|term| !term.overlaps(identifier))
        .map(|term| &*term.key)
        .collect();
    let block = |at: usize| alignment.premises[at].sentence.excerpt.block;
    let fit = |place: &Place| {
        let paragraph = alignment
            .nearest(PREMISES_WEIGHED)
            .iter()
            .filter(|&&at| std::ptr::eq(block(at), block(place.at)));
        let terms = paragraph.flat_map(|&at| {
            alignment.premises[at].statement.terms.iter().chain(&alignment.premises[at].context.terms)
        });
        alignment.total(terms.filter_map(|term| said.get(&*term.key).copied()).collect::<HashSet<_>>())
    };
    let own = places.iter().filter(|place| identifier.is_borne_by(place.term)).map(fit).reduce(f32::max)?;
    let is_rival = |place: &&Place| {
        identifier.could_be_mistaken_for(place.term)
            && !place.is_in_context
            && !said.contains(&*place.term.key)
    };
    let (rival, place) = places
        .iter()
        .rev()
        .filter(is_rival)
        .map(|place| (fit(place), place))
        .max_by(|one, other| one.0.total_cmp(&other.0))?;
    let whole = alignment.total(said.iter().copied());
    let reason = format!(
        "the cited text says that of {}, not of {}",
        place.written,
        alignment.claim.written(identifier)
    );
    (rival - own >= MISATTRIBUTED_SHARE * whole && whole > 0.0)
        .then(|| Fault::contradiction(reason, vec![place.at]))
}

/// The claim has two values, each in the other's place.
fn swapped(alignment: &Alignment, places: &[Place], [one, other]: [&Term; 2]) -> Option<Fault> {
    if !one.could_be_mistaken_for(other) || one.is_borne_by(other) {
        return None;
    }
    let fit =
        |value: &Term, at: &Term| best(alignment, places, value, 0.0, &|place| at.is_borne_by(place.term));
    let straight = fit(one, one)?.0 + fit(other, other)?.0;
    let ((first, place), (second, other_place)) = (fit(one, other)?, fit(other, one)?);
    let [one, other] = [one, other].map(|value| alignment.claim.written(value));
    let reason = format!("the cited text has {one} and {other} the other way round");
    wins(first + second, straight).then(|| Fault::contradiction(reason, vec![place.at, other_place.at]))
}

fn wins(rival: f32, own: f32) -> bool {
    rival > own * WINNING_FACTOR + WINNING_MARGIN
}

fn places<'p>(alignment: &Alignment<'p>) -> Vec<Place<'p>> {
    let mut places = Vec::new();
    for &at in alignment.nearest(PREMISES_WEIGHED) {
        let Premise { statement, context, .. } = alignment.premises[at];
        for (statement, is_in_context) in [(statement, false), (context, true)] {
            let place = |term| Place { at, term, written: statement.written(term), is_in_context };
            places.extend(statement.values().take(MOST_VALUES).map(place));
        }
    }
    places
}

/// Of the wanted places, the one that the terms around the claim's value fit best.
fn best<'a, 'p>(
    alignment: &Alignment,
    places: &'a [Place<'p>],
    value: &Term,
    least_in_claim: f32,
    is_wanted: &dyn Fn(&Place) -> bool,
) -> Option<(f32, &'a Place<'p>)> {
    let wanted = places.iter().rev().filter(|place| is_wanted(place));
    wanted
        .map(|place| (affinity(alignment, value, least_in_claim, place), place))
        .max_by(|one, other| one.0.total_cmp(&other.0))
}

/// Over the claim's other terms: each one's weight, by its tie to the value in the claim and to the place.
fn affinity(alignment: &Alignment, value: &Term, least_in_claim: f32, place: &Place) -> f32 {
    let premise = alignment.premises[place.at];
    let least = if premise.is_row() { LEAST_IN_ROW } else { LEAST_IN_SENTENCE };
    let mut ties = BTreeMap::<&str, f32>::new();
    for term in premise.statement.terms.iter().filter(|term| alignment.weight(&term.key) > 0.0) {
        let to_place = match place.is_in_context {
            true => UNDER_HEADING,
            false if place.term.overlaps(term) => continue,
            false => place.term.closeness(term).max(least),
        };
        let in_claim = alignment
            .claim
            .terms
            .iter()
            .filter(|own| own.key == term.key && own.key != value.key && !own.overlaps(value));
        let to_value = in_claim.map(|own| value.closeness(own).max(least_in_claim)).fold(0.0, f32::max);
        let best = ties.entry(&term.key).or_default();
        *best = best.max(to_value * to_place);
    }
    ties.into_iter().map(|(key, tie)| alignment.weight(key) * tie).sum()
}

/// The claim with each figure as its source writes it. A small model cannot see that 72 months is 6 years.
pub fn in_the_sources_units(alignment: &Alignment, stretch: std::ops::Range<usize>) -> String {
    let nearest = alignment.nearest(PREMISES_WEIGHED).iter().map(|&at| alignment.premises[at]);
    let sources: Vec<_> =
        nearest.flat_map(|premise| premise.statement.figures()).map(|(_, number)| number).collect();
    let (text, mut rewritten, mut done) = (&alignment.claim.text, String::new(), stretch.start);
    for (_, number) in alignment.claim.figures() {
        let is_inside = done <= number.span.start && number.span.end <= stretch.end;
        let source = sources.iter().find(|source| number.agrees_with(source));
        if let Some(source) =
            source.filter(|source| is_inside && (source.value != number.value || source.unit == number.unit))
        {
            rewritten.extend([&text[done..number.span.start], &source.written]);
            done = number.span.end;
        }
    }
    rewritten + &text[done..stretch.end]
}

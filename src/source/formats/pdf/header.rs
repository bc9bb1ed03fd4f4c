//! The header of a table without borders. It may take several lines, and name groups of columns.

use std::ops::Range;

use super::lines::{LABEL_AND_VALUE, Line, Phrase, extend_cell, is_most, pitch};
use super::seams;
use super::unruled::{Candidate, TIGHT_PITCH_SHARE};

/// Two levels of names, each wrapped, and a unit.
const MOST_LINES: usize = 5;
/// So many lines above the first rule of a table of figures are its header whatever they say. More may be a group of rows.
const MOST_LINES_BY_RULE_ALONE: usize = 3;
/// In ems, between the lines of a header, and where a rule or padding comes between them.
const WIDEST_PITCH: f32 = 1.7;
const WIDEST_PADDED_PITCH: f32 = 2.8;
/// In ems. A name may be this much wider than the values under it, at each end of the table.
const WIDEST_OVERHANG: f32 = 5.0;
/// A line whose size differs from the table's by more than this share is a title or a footnote.
const SIZE_SLACK: f32 = 0.25;
/// In ems. A name is centred over a group's cells, which are wider than their text by differing amounts.
const CENTRE_SLACK: f32 = 1.2;

pub fn may_be(lines: &[Line]) -> bool {
    lines.len() <= MOST_LINES && !lines.iter().any(Line::has_figures)
}

/// The header's lines, which may start above the table's own, as far up as `floor`. Empty where nothing sets it apart.
pub fn lines(table: &Candidate, floor: usize) -> Range<usize> {
    let (lines, own) = (table.lines, table.taken());
    let start = first_line(table, floor);
    // Where figures start, or else the last line at which the body could.
    let last = (own.end - 1).min(start + MOST_LINES).max(own.start);
    let limit = (own.start..last).find(|&at| lines[at].has_figures()).unwrap_or(last);
    let rows_of_figures = lines[limit..own.end].iter().filter(|line| line.has_figures()).count();
    // Most of them, not counting the lines on which their cells wrap.
    let has_figures = lines[limit].has_figures()
        && is_most(rows_of_figures, lines[limit..own.end].iter().filter(|line| line.has_cells()).count());
    let row_pitch = lines[limit..own.end].get(..2).map_or(0.0, |pair| pitch(&pair[0], &pair[1]));
    let has_stub = |line: &Line| line.phrases[0].left < table.columns.0[0].end;
    let goes_on = |at: usize| {
        let line = &lines[at];
        let is_rest = !line.phrases.iter().any(|phrase| phrase.markdown.starts_with(char::is_uppercase));
        let is_tight = pitch(&lines[at - 1], line) < TIGHT_PITCH_SHARE * row_pitch;
        let is_second_stub = has_stub(line) && lines[start..at].iter().any(has_stub);
        !is_second_stub || is_tight || is_rest
    };

    let first_rule = (own.start.max(start + 1)..=limit).find(|&at| table.is_ruled_above(at));
    let by_rule = first_rule.filter(|&end| match end - start {
        // A rule under every row sets none apart.
        1 => start < own.start || (end + 1 < own.end && !table.is_ruled_above(end + 1)),
        count => {
            (count <= MOST_LINES_BY_RULE_ALONE && has_figures)
                || lines[start..end].iter().all(Line::is_bold)
                || (own.start + 1..end).all(goes_on)
        }
    });
    let by_content = || {
        let is_bold =
            |at: usize| lines[at - 1].is_bold() && lines[at].is_bold() && !lines[own.end - 1].is_bold();
        let is_name = |&at: &usize| {
            let is_label = has_stub(&lines[at]) && !lines[at].has_cells();
            !is_label && (is_bold(at) || (has_figures && goes_on(at)))
        };
        let end = (own.start + 1..limit).find(|at| !is_name(at)).unwrap_or(limit);
        let is_joined =
            start < own.start && (has_figures || lines[own.start].is_bold() || !has_stub(&lines[own.start]));
        let is_sure =
            is_joined || end > own.start + 1 || (has_figures && table.columns.0.len() > LABEL_AND_VALUE);
        if is_sure { start..end } else { own.start..own.start }
    };
    by_rule.map_or_else(by_content, |end| start..end)
}

/// Names that span columns do not line up with the table, and so stand above its own lines.
fn first_line(table: &Candidate, floor: usize) -> usize {
    let (lines, own, extent) = (table.lines, table.taken(), table.columns.extent());
    let (size, lacks_names) = (lines[own.start].size, lines[own.start].has_figures());
    let is_candidate = |&at: &usize| {
        let (line, overhang) = (&lines[at], WIDEST_OVERHANG * size);
        let is_within =
            |phrase: &Phrase| extent.start - overhang < phrase.left && phrase.right < extent.end + overhang;
        let is_under_top_rule = table.is_ruled_above(at + 1) && !(lacks_names && at + 1 == own.start);
        !line.is_table()
            && !line.has_figures()
            && !is_under_top_rule
            && (line.size - size).abs() < SIZE_SLACK * size
            && (0.0..WIDEST_PADDED_PITCH).contains(&pitch(line, &lines[at + 1]))
            && line.phrases.iter().all(|phrase| is_within(phrase) && !phrase.markdown.contains(": "))
            && (line.has_cells() || line.phrases[0].left > table.columns.0[0].end || {
                table.columns.under(&line.phrases[0].stretch()).len() == 1 && at + 1 < own.start
            })
    };
    let lowest = floor.max(own.start.saturating_sub(MOST_LINES));
    let candidates: Vec<_> = (lowest..own.start).rev().take_while(is_candidate).collect();
    if let Some(&top) = candidates.last().filter(|&&top| table.is_ruled_above(top)) {
        return top;
    }
    let is_close = |&&at: &&usize| {
        pitch(&lines[at], &lines[at + 1]) < WIDEST_PITCH || (lacks_names && at + 1 == own.start)
    };
    // A lone phrase at the top is more often a caption.
    let close = candidates.iter().take_while(is_close);
    close.filter(|&&at| lines[at].has_cells()).last().map_or(own.start, |&top| top)
}

/// The name of each column, after those of its groups.
pub fn names(table: &Candidate, header: Range<usize>) -> Vec<String> {
    let mut names = vec![String::new(); table.columns.0.len()];
    // From the bottom up, since the names below tell how far a group reaches.
    for at in header.rev() {
        let whole = table.lines[at].phrases.iter().cloned();
        let phrases = &Vec::from_iter(whole.flat_map(|phrase| seams::parts(phrase, &table.columns.0)));
        let homes = homes(table, phrases);
        let (mut parts, mut taken_to) = (vec![String::new(); names.len()], 1);
        for (index, phrase) in phrases.iter().enumerate() {
            let (home, next) = (&homes[index], homes.get(index + 1));
            let room = taken_to.min(home.start)..next.map_or(names.len(), |next| next.start).max(home.end);
            let group = group(table, at, phrase, home.clone(), room, &names);
            taken_to = group.end;
            parts[group].iter_mut().for_each(|part| extend_cell(part, &phrase.markdown));
        }
        for (mut part, name) in parts.into_iter().zip(&mut names) {
            if !name.is_empty() {
                extend_cell(&mut part, name);
            }
            *name = part;
        }
    }
    names
}

/// A name may overhang the next column, which is not its own if another name stands over it.
fn homes(table: &Candidate, phrases: &[Phrase]) -> Vec<Range<usize>> {
    let mut homes: Vec<_> = phrases.iter().map(|phrase| home(table, phrase)).collect();
    for at in 1..homes.len() {
        if homes[at - 1].end > homes[at].start {
            if homes[at].len() > 1 {
                homes[at].start += 1;
            } else if homes[at - 1].len() > 1 {
                homes[at - 1].end -= 1;
            }
        }
    }
    homes
}

/// The columns that a phrase stands over, or else the nearest.
fn home(table: &Candidate, phrase: &Phrase) -> Range<usize> {
    let columns = &table.columns.0;
    let under = table.columns.under(&phrase.stretch());
    if !under.is_empty() {
        return under;
    }
    let gap = |&at: &usize| (columns[at].start - phrase.right).max(phrase.left - columns[at].end);
    let nearest = (0..columns.len()).min_by(|a, b| gap(a).total_cmp(&gap(b))).unwrap_or(0);
    nearest..nearest + 1
}

/// The columns within `room` that a phrase on line `at` names, given the names that they have `below` it.
fn group(
    table: &Candidate,
    at: usize,
    phrase: &Phrase,
    home: Range<usize>,
    room: Range<usize>,
    below: &[String],
) -> Range<usize> {
    if below[home.clone()].iter().any(String::is_empty) || home.start == 0 {
        return home;
    }
    let middle = phrase.left.midpoint(phrase.right);
    let underlined = table.rules_above(at + 1).filter(|rule| rule.along.contains(&middle));
    let is_in_room =
        |group: &Range<usize>| !group.is_empty() && room.start <= group.start && group.end <= room.end;
    if let Some(group) = underlined.map(|rule| table.columns.centred_in(&rule.along)).find(is_in_room) {
        return group;
    }
    // Otherwise it is the first line of one column's name.
    let is_ambiguous = below.iter().filter(|name| **name == below[home.start]).count() > 1;
    if table.columns.under(&phrase.stretch()).len() == 1 && !is_ambiguous {
        return home;
    }
    let is_distinct = |group: &Range<usize>| {
        group.clone().all(|at| !below[at].is_empty() && !below[group.start..at].contains(&below[at]))
    };
    let is_centred = |group: &Range<usize>| {
        let stretch = table.columns.stretch(group.clone());
        (stretch.start.midpoint(stretch.end) - middle).abs() < CENTRE_SLACK * phrase.size
    };
    let from = |start: usize| (home.end..=room.end).map(move |end| start..end).take_while(is_distinct);
    let centred = (room.start..=home.start).flat_map(from).filter(is_centred).max_by_key(Range::len);
    // A name that is not centred stands at the left of its group.
    centred.filter(|group| group.len() > 1).or_else(|| from(home.start).last()).unwrap_or(home.clone())
}

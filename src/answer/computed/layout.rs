//! A working as an answer: its value, what was computed, and the rows that it came from.

use super::Computed;
use super::plan::{Group, Operation, Statistic};
use super::wording::Wording;
use super::working::Working;
use crate::answer::{Answer, AnswerMode, Citation, Confidence, Segment, SegmentKind, Shape};
use crate::table::{Library, QuotedRows, Table, text_of};
use crate::text::single_spaced;

/// Of the rows or tasks that were asked for, and of the rows that stand in for a value.
const MOST_LISTED: usize = 200;
const MOST_INSTEAD: usize = 10;
/// More values than this stand in a list, and not in a sentence.
const MOST_IN_A_SENTENCE: usize = 10;

pub struct Layout<'a> {
    pub question: &'a str,
    pub library: &'a Library<'a>,
}

#[derive(Default)]
struct Page {
    segments: Vec<Segment>,
    citations: Vec<Citation>,
}

impl Page {
    fn cite(&mut self, rows: &QuotedRows) -> usize {
        self.citations.push(Citation::of_rows(self.citations.len() + 1, rows));
        self.citations.len()
    }

    fn paragraph(&mut self, kind: SegmentKind, text: String, citations: &[usize]) {
        let lead = if self.segments.is_empty() { "" } else { "\n\n" };
        self.segments.push(Segment::new(kind, Shape::Text, lead, text).citing(citations.iter().copied()));
    }

    /// Quotes the first of a list's rows, each with a citation of its own.
    fn quote(&mut self, Working { table, computation, .. }: &Working, most: usize) -> Vec<usize> {
        if !table.is_checklist() {
            self.segments.push(header(table));
        }
        let rows = computation.rows.iter().zip(computation.sources.iter().flatten()).take(most);
        let quote = |(values, &row): (&Vec<serde_json::Value>, &u32)| {
            let row = row as usize;
            let id = self.cite(&table.rows.quote(row..row + 1, &table.title()));

            let segment = match table.is_checklist() {
                true => Segment::new(SegmentKind::Quote, Shape::Text, "\n- ", text_of(&values[0])),
                false => cells(table, row),
            };
            self.segments.push(segment.citing([id]));
            id
        };
        rows.map(quote).collect()
    }
}

impl Layout<'_> {
    pub fn values(&self, workings: &[&Working]) -> Answer {
        let (mut page, mut computed) = (Page::default(), Vec::new());
        for working in workings {
            let Working { table, plan, computation, asked, doubts } = working;
            let wording = Wording::new(table, self.question);
            let (calculation, mut notes) = (wording.calculation(working), Vec::new());
            if workings.len() > 1 {
                let name = [table.rows.files[0].0.clone(), table.title()].join(" ");
                page.paragraph(SegmentKind::Note, wording.opening(name.trim_end()), &[]);
            }
            let is_quoted = plan.operation == Operation::List(None)
                || (table.is_checklist() && matches!(plan.operation, Operation::List(_)));
            let ids = if is_quoted && computation.used > 0 {
                page.paragraph(SegmentKind::Computed, wording.opening(&calculation), &[]);
                notes.extend(
                    (computation.used > MOST_LISTED).then(|| wording.shown(MOST_LISTED, computation.used)),
                );
                page.quote(working, MOST_LISTED)
            } else {
                let ids: Vec<_> = computation.quotes.iter().map(|rows| page.cite(rows)).collect();
                let values = values(working, &wording);
                if values.len() > MOST_IN_A_SENTENCE
                    || (values.len() > 1 && !matches!(plan.operation, Operation::List(_)))
                {
                    page.paragraph(SegmentKind::Computed, wording.opening(&calculation), &ids);
                    let item = |value| Segment::new(SegmentKind::Computed, Shape::Text, "\n- ", value);
                    page.segments.extend(values.into_iter().take(MOST_LISTED).map(item));
                    notes
                        .extend((asked.len() > MOST_LISTED).then(|| wording.shown(MOST_LISTED, asked.len())));
                } else {
                    let value = if values.is_empty() { "0".to_owned() } else { wording.joined(values) };
                    page.paragraph(SegmentKind::Computed, wording.sentence(&value, &calculation), &ids);
                    // One cell means more in its row.
                    if let Some(&row) = computation
                        .sources
                        .iter()
                        .flatten()
                        .next()
                        .filter(|_| working.is_lookup() && !table.is_checklist())
                    {
                        page.segments.extend([header(table), cells(table, row as usize).citing(ids.clone())]);
                    }
                }
                notes.extend(
                    (computation.quoted < computation.used).then(|| wording.cited(computation.quoted)),
                );
                ids
            };
            notes.extend(doubts.iter().map(|doubt| wording.doubt(doubt)));
            if !notes.is_empty() {
                page.paragraph(SegmentKind::Note, notes.join(" "), &[]);
            }
            computed.push(Computed::new(computation, asked.clone(), ids));
        }
        let is_sure = workings.iter().all(|working| working.doubts.is_empty());
        Answer { computed, ..self.answer(page, workings, is_sure) }
    }

    /// The rows that fit as much of the question as was understood.
    pub fn rows_instead(&self, rows: &Working, unbound: &[String]) -> Answer {
        let (mut page, wording) = (Page::default(), Wording::new(rows.table, self.question));
        page.paragraph(SegmentKind::Note, wording.opening(&wording.calculation(rows)), &[]);
        let shown = page.quote(rows, MOST_INSTEAD).len();
        let note =
            format!("{} {}", wording.shown(shown, rows.computation.used), wording.not_computed(unbound));
        page.paragraph(SegmentKind::Note, note, &[]);
        self.answer(page, &[rows], false)
    }

    pub fn as_some_rows(&self, mut quoted: Answer, table: &Table, unbound: &[String]) -> Answer {
        let wording = Wording::new(table, self.question);
        let places: Vec<_> = quoted.citations.iter().map(Citation::location).collect();
        let shown = wording.shown(table.rows.count_within(&places), table.rows.count());
        let note = Segment::note("\n\n", format!("{shown} {}", wording.not_computed(unbound)));
        quoted.answer += &note.written();
        quoted.segments.push(note);
        Answer { confidence: Some(Confidence::Low), ..quoted }
    }

    fn answer(&self, Page { segments, citations }: Page, workings: &[&Working], is_sure: bool) -> Answer {
        Answer {
            confidence: Some(if is_sure { Confidence::High } else { Confidence::Low }),
            warnings: self.library.caveats().to_vec(),
            snapshots: workings
                .iter()
                .flat_map(|one| self.library.snapshots(&one.computation.files))
                .collect(),
            ..Answer::new(self.question, AnswerMode::Quoted, segments, citations)
        }
    }
}

fn header(table: &Table) -> Segment {
    Segment::of_cells(Shape::Header, "\n\n", table.columns.iter().map(|column| column.name.clone()).collect())
}

fn cells(table: &Table, row: usize) -> Segment {
    Segment::of_cells(
        Shape::Row,
        "\n",
        table.columns.iter().map(|column| single_spaced(column.texts().value(row))).collect(),
    )
}

/// Each row of the result in words. A ranking has what it goes by in brackets.
fn values(Working { plan, computation, asked, .. }: &Working, wording: &Wording) -> Vec<String> {
    let of_statistic =
        |statistic: Statistic| statistic.column().filter(|_| !matches!(statistic, Statistic::Distinct(_)));
    let of_group = |group: Group| if let Group::Cells(column) = group { Some(column) } else { None };
    let (rows, first, second) = match plan.operation {
        Operation::Aggregate(statistic) => (asked, of_statistic(statistic), None),
        Operation::List(column) => (asked, column, None),
        Operation::TopRows { shown, by, top } if by.is_none() || (by == Some(shown) && top.count == 1) => {
            (asked, Some(shown), None)
        }
        Operation::TopRows { shown, by, .. } => (&computation.rows, Some(shown), by),
        Operation::ForEach(group, statistic) | Operation::TopGroups(group, statistic, _) => {
            (&computation.rows, of_group(group), of_statistic(statistic))
        }
    };
    let in_words = |row: &Vec<serde_json::Value>| match (&row[..], plan.operation) {
        ([label, value], Operation::ForEach(..)) => {
            format!("{} {}", wording.value(label, first), wording.value(value, second))
        }
        ([label, value], _) => format!("{} ({})", wording.value(label, first), wording.value(value, second)),
        (values, _) => wording.joined(values.iter().map(|value| wording.value(value, first))),
    };
    rows.iter().map(in_words).collect()
}

//! Answering by a calculation over a table, with no language model: "How much did Priya spend on hotels?"
//!
//! A wrong total looks just like a right one. So kb is sure only where every word of the question has found its place
//! in the table, and where a word that would choose rows has not, it quotes rows instead.

mod asked;
mod binding;
mod columns;
mod conditions;
mod layout;
mod lexicon;
mod operations;
mod plan;
mod ranking;
mod reading;
mod wording;
mod working;

use std::collections::HashSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::asked::Asked;
use self::columns::Columns;
use self::layout::Layout;
use self::lexicon::{Cue, PURPOSES, TASK};
use self::plan::{Operation, Plan};
use self::reading::{Doubt, Reading};
use self::working::Working;
use super::prompt::Placed;
use super::question::Question;
use super::{Answer, AnswerMode, AnswerStatus, Confidence, Request, quoted};
use crate::collection::Corpus;
use crate::remark::remark;
use crate::search::Query;
use crate::table::{Computation, Library, Lines, Table};
use crate::text::Analyzer;

/// Each file is read and typed, and the one that is meant is nearly always among the first by its words.
const FILES_TRIED: usize = 6;
/// Where several tables fit a question equally, each gives its own value.
const MOST_TABLES: usize = 3;
/// More than one phrase of the question is the table's.
const GOOD_FIT: usize = 3;

/// A value that kb worked out from tables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Computed {
    /// A number, a text, a list of them, or a list of rows.
    pub value: serde_json::Value,
    /// `kb sql` gives the same.
    pub sql: String,
    /// How many rows it came from, and how many its tables have.
    pub rows: usize,
    pub of: usize,
    /// The ids of the citations of those rows.
    pub citations: Vec<usize>,
    /// Where those rows are, also past the last that is cited.
    pub lines: Vec<Lines>,
}

impl Computed {
    /// `rows` are those of its result, with only what was asked for.
    pub(super) fn new(
        computation: &Computation,
        mut rows: Vec<Vec<serde_json::Value>>,
        citations: Vec<usize>,
    ) -> Self {
        let value = match (rows.len(), rows.first().map_or(0, Vec::len)) {
            (1, 1) => rows.remove(0).remove(0),
            (_, 1) => rows.concat().into(),
            _ => rows.into(),
        };
        let Computation { sql, used, of, lines, .. } = computation;
        Self { value, sql: sql.clone(), rows: *used, of: *of, citations, lines: lines.clone() }
    }
}

/// Whether a text speaks of the largest of something, or of the smallest.
pub fn extreme_in(text: &str) -> Option<bool> {
    let mut cues = lexicon::cues(&lexicon::words(text, &mut Analyzer::default()));
    // The longest reading of "at least" is no superlative.
    let spans: Vec<_> = cues.iter().map(|(place, _)| place.clone()).collect();
    cues.retain(|(own, _)| !spans.iter().any(|other| other.len() > own.len() && other.contains(&own.start)));
    cues.into_iter()
        .find_map(|(_, cue)| if let Cue::Extreme { is_largest, .. } = cue { Some(is_largest) } else { None })
}

/// One table's reading of the question.
struct Attempt<'a> {
    columns: Columns<'a>,
    reading: Reading,
}

/// A computed answer where the question asks for one, and otherwise a quoted one.
pub fn answer_or_quote(corpus: &Corpus, request: &Request) -> Result<Answer> {
    let question = Question::read(corpus, request.question, &request.options.history)?;
    let quote = || quoted::answer(corpus, request, &question);
    // "How many of those are paid?" has conditions that only an earlier question tells.
    if question.asks_for_more || question.whole.context.as_ref().is_some_and(|context| context.is_needed) {
        return quote();
    }
    let (mut analyzer, caller) = (Analyzer::default(), request.caller(corpus));
    let asked = Asked::new(&question.whole.text, chrono::Local::now().date_naive(), &mut analyzer);
    let may_read = |path: &str| caller.may_read(path);
    let library = Library::open(corpus, &request.filter(corpus)?, request.is_for_model.then_some(&may_read))?;
    let tables = candidates(&library, &asked, &mut analyzer)?;
    let is_chosen = tables.len() == 1 && request.options.searching().has_filter();
    let attempt = |table| {
        let columns = Columns::of(table, &mut analyzer);
        Attempt { reading: Reading::of(&asked, &columns, &mut analyzer), columns }
    };
    let attempts: Vec<_> = tables.into_iter().map(attempt).collect();
    let layout = Layout { question: request.question, library: &library };

    let worked = work_out(&attempts, &asked, is_chosen);
    let answer = match &worked[..] {
        [(_, only)] if only.doubts.is_empty() => return Ok(layout.values(&[only])),
        [] if !asked.spans_rows() => return quote(),
        [] => uncomputed(&attempts, &asked, quote()?, &layout),
        [(attempt, first), ..] => match quote()? {
            quoted if attempt.yields_to(&quoted, first) => quoted,
            _ => layout.values(&Vec::from_iter(worked.iter().map(|(_, working)| working))),
        },
    };
    if request.options.sure && answer.confidence == Some(Confidence::Low) {
        let note = Some(remark!("kb is not sure what to work out from the table"));
        return Ok(Answer {
            note,
            warnings: answer.warnings,
            ..Answer::none(request.question, AnswerMode::Quoted)
        });
    }
    Ok(answer)
}

/// The tables that a model should know of: those that fit the question best, and those that its first passages are from.
pub fn tables_for<'a>(
    library: &'a Library,
    request: &Request,
    passages: &[Placed],
) -> Result<Vec<&'a Table>> {
    let (mut analyzer, is_narrowed) = (Analyzer::default(), request.options.searching().has_filter());
    let asked = Asked::new(request.question, chrono::Local::now().date_naive(), &mut analyzer);
    let mut fitting = Vec::new();
    let tables = candidates(library, &asked, &mut analyzer)?;
    let is_only = tables.len() == 1 && is_narrowed;
    for table in tables {
        let reading = Reading::of(&asked, &Columns::of(table, &mut analyzer), &mut analyzer);
        fitting.extend((is_only || reading.fit > reading.unbound.len()).then_some((reading.fit, table)));
    }
    fitting.sort_by_key(|(fit, _)| std::cmp::Reverse(*fit));
    let quoted =
        passages.iter().take(MOST_TABLES).filter(|(_, chunk)| chunk.has_rows()).flat_map(|(path, chunk)| {
            let place = chunk.locate(path, 0..chunk.text.len());
            library.tables_at(path).iter().filter(move |table| table.rows.is_touched_by(&place))
        });
    let mut names = HashSet::new();
    let tables = fitting.into_iter().map(|(_, table)| table).take(MOST_TABLES).chain(quoted);
    Ok(tables.filter(|table| names.insert(&table.name)).collect())
}

/// A table of costs need not have the word "spend".
fn candidates<'a>(library: &'a Library, asked: &Asked, analyzer: &mut Analyzer) -> Result<Vec<&'a Table>> {
    let purposes = PURPOSES.iter().filter(|concept| !concept.said_in(&asked.words, analyzer).is_empty());
    let synonyms: Vec<_> = purposes.map(|concept| concept.all_words().replace(',', " ")).collect();
    let query = Query::parse(&format!("{} {}", asked.text, synonyms.join(" ")))
        .or_else(|_| Query::parse(&asked.text))?;
    // Only a calculation is worth reading documents for, or a spreadsheet that has none of its words.
    let is_wide = asked.spans_rows() || !synonyms.is_empty();
    let mut tables = library.tables_about(&query, FILES_TRIED, is_wide)?;
    if asked.has(|cue| matches!(cue, Cue::Open | Cue::Done | Cue::Left))
        || !TASK.said_in(&asked.words, analyzer).is_empty()
    {
        tables.extend(library.checklist());
    }
    Ok(tables)
}

/// The values of the tables that fit best. `is_chosen` says that the user has named the only one.
fn work_out<'a>(
    attempts: &'a [Attempt],
    asked: &Asked,
    is_chosen: bool,
) -> Vec<(&'a Attempt<'a>, Working<'a>)> {
    // A table that lacks some of the words is not meant if another has more of them.
    let best_fit = attempts.iter().map(|attempt| attempt.reading.fit).max().unwrap_or(0);
    let is_possible = |Attempt { reading, .. }: &&Attempt| {
        reading.unbound.is_empty()
            && !reading.plans.is_empty()
            && (reading.fit > 0 || is_chosen)
            && (reading.ignored() == 0 || reading.fit == best_fit)
    };
    let rank = |Attempt { reading, .. }: &Attempt| (reading.ignored(), std::cmp::Reverse(reading.fit));
    let best = attempts.iter().filter(is_possible).map(rank).min();
    let tied = attempts.iter().filter(is_possible).filter(|attempt| Some(rank(attempt)) == best);
    let mut worked: Vec<_> = tied
        .filter_map(|attempt| Some((attempt, Working::of(&attempt.columns, &attempt.reading, asked)?)))
        .collect();
    // Of two years' files, only one has rows in March 2026.
    if worked.iter().any(|(_, working)| working.computation.used > 0) {
        worked.retain(|(_, working)| working.computation.used > 0);
    }
    if worked.windows(2).all(|pair| pair[0].1.asked == pair[1].1.asked) {
        worked.truncate(1);
    } else {
        worked.truncate(MOST_TABLES);
        worked.last_mut().into_iter().for_each(|(_, working)| working.doubts.push(Doubt::Tables));
    }
    worked
}

/// Quotes that answer a call for a calculation are only some of the rows, and must not pass for its result.
fn uncomputed(attempts: &[Attempt], asked: &Asked, quoted: Answer, layout: &Layout) -> Answer {
    let is_meant = |attempt: &&Attempt| match quoted.status {
        AnswerStatus::Answered => attempt.is_quoted_in(&quoted),
        _ => {
            attempt.columns.is_in_spreadsheet()
                && attempt.reading.fit >= GOOD_FIT
                && !attempt.reading.conditions.is_empty()
        }
    };
    let Some(Attempt { columns, reading }) =
        attempts.iter().filter(is_meant).max_by_key(|one| one.reading.fit)
    else {
        return quoted;
    };
    if !columns.is_of_records() && !asked.has(|cue| matches!(cue, Cue::Total | Cue::Mean | Cue::Median)) {
        return quoted;
    }
    let plan = Plan { operation: Operation::List(None), conditions: reading.conditions.clone() };
    let rows = Some(plan)
        .filter(|plan| !plan.conditions.is_empty())
        .and_then(|plan| Working::run(columns, plan).ok());
    match rows.filter(|rows| rows.computation.used > 0) {
        Some(rows) if rows.computation.used == 1 && !reading.is_explicit && reading.lacks_only_nouns() => {
            quoted
        }
        Some(rows) => layout.rows_instead(&rows, &reading.unbound),
        None if quoted.status == AnswerStatus::Answered => {
            layout.as_some_rows(quoted, columns.table, &reading.unbound)
        }
        None => quoted,
    }
}

impl Attempt<'_> {
    fn is_quoted_in(&self, answer: &Answer) -> bool {
        answer.citations.first().is_some_and(|first| self.columns.table.rows.is_touched_by(&first.location()))
    }

    /// Whether quotes answer better than a value that kb is not sure of.
    fn yields_to(&self, quoted: &Answer, working: &Working) -> bool {
        let (Self { columns, reading }, is_sure) = (self, quoted.confidence == Some(Confidence::High));
        let is_about_table = columns.is_of_records()
            && (reading.ignored() == 0 || !reading.conditions.is_empty() || reading.fit >= GOOD_FIT);
        match quoted.status {
            AnswerStatus::Answered if self.is_quoted_in(quoted) => {
                is_sure && (working.is_lookup() || !columns.is_of_records() && !reading.is_explicit)
            }
            AnswerStatus::Answered => is_sure || !is_about_table,
            _ => !is_about_table && !columns.is_in_spreadsheet(),
        }
    }
}

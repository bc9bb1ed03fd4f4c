//! `kb ask`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use console::style;
use serde::Deserialize;
use serde_json::json;

use super::llm_args::LlmArgs;
use super::output::{link_to_cited, one_line, print, print_json};
use super::search::print_hits;
use super::{Outcome, batch, extract, notices};
use crate::answer::{Marks, Progress, Request, SkippedFile, UNSURE, UNSURE_OF_VALUE};
use crate::llm::Llm;
use crate::text::printable;
use crate::{
    Answer, AnswerMode, AnswerStatus, AskOptions, Citation, Conditions, Confidence, Kb, Notice, Rejected,
    Usage,
};

/// More citations than this of one table, such as the rows of a total, share a line.
const MOST_LINES_FOR_A_TABLE: usize = 12;

#[derive(clap::Args)]
pub struct Arguments {
    /// What you want to know
    #[arg(required_unless_present = "batch", conflicts_with = "batch")]
    question: Vec<String>,
    /// Use only the files that match, such as `docs` or `*.md`. A leading ! leaves them out instead
    #[arg(short, long = "glob", value_name = "GLOB")]
    globs: Vec<String>,
    #[command(flatten)]
    conditions: Conditions,
    /// Give no answer rather than one that kb is not sure of
    #[arg(long)]
    sure: bool,
    /// Answer with data that fits this JSON Schema, and cite each value. This needs a language model
    #[arg(long, value_name = "FILE", conflicts_with = "explain")]
    schema: Option<PathBuf>,
    /// With --schema, ask once for each file that matches, and write a JSON object for each
    #[arg(long, value_name = "GLOB", requires = "schema", conflicts_with = "batch")]
    each: Option<String>,
    /// With --each, write a CSV table that has a row for each file
    #[arg(long, requires = "each", conflicts_with = "json")]
    csv: bool,
    /// Print the answer as JSON, with every quote that kb considered and how it scored
    #[arg(long)]
    explain: bool,
    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
    /// Read a question from each line of standard input, and write a JSON object for each
    #[arg(long)]
    batch: bool,
    /// Show the model's reasoning, on standard error
    #[arg(long, conflicts_with = "batch")]
    reasoning: bool,
    #[command(flatten)]
    llm: LlmArgs,
}

/// A line of `--batch` that is JSON.
#[derive(Deserialize)]
struct FollowUp {
    question: String,
    #[serde(default)]
    history: Vec<Earlier>,
}

#[derive(Deserialize)]
struct Earlier {
    question: String,
    #[serde(default)]
    answer: String,
}

impl FollowUp {
    /// Any line but a JSON object with a `question` is a question itself, such as one about `{"a": 1}`.
    fn parse(line: &str) -> Result<Self> {
        match serde_json::from_str::<serde_json::Value>(line) {
            Ok(object) if object.get("question").is_some() => serde_json::from_value(object).context(
                r#"a follow-up is {"question": "…", "history": [{"question": "…", "answer": "…"}]}"#,
            ),
            _ => Ok(Self { question: line.to_owned(), history: Vec::new() }),
        }
    }
}

pub fn run(kb: &Kb, arguments: Arguments) -> Result<Outcome> {
    let llm = arguments.llm.connect(kb)?;
    let form = arguments.schema.as_deref().map(extract::read_form).transpose()?;
    ensure!(
        form.is_none() || llm.is_some(),
        "--schema needs a language model; name one, as in --llm ollama/qwen3:8b"
    );
    let Arguments { globs, conditions, sure, explain, .. } = arguments;
    let (options, is_json) = (
        AskOptions { globs, conditions, sure, explain, form, ..AskOptions::default() },
        arguments.json || explain,
    );
    if let Some((glob, llm)) = arguments.each.zip(llm.as_ref()) {
        return extract::each(kb, llm, &arguments.question.join(" "), &options, &glob, arguments.csv);
    }
    if arguments.batch {
        let reply = |line: &str, llm: Option<&Llm>| {
            let FollowUp { question, history } = FollowUp::parse(line)?;
            let history = history.into_iter().map(|earlier| (earlier.question, earlier.answer)).collect();
            let options = AskOptions { history, ..options.clone() };
            kb.answer(&Request::new(&question, &options, llm), &mut |_| {})?.unless_failed()
        };
        // A line on which the model fails has its quotes beside its error.
        let instead = |line: &str| match llm
            .as_ref()
            .filter(|_| options.form.is_none())
            .and_then(|_| reply(line, None).ok())
        {
            Some(quoted) => json!(quoted),
            None => json!({"question": line, "status": "not_found", "answer": "", "citations": []}),
        };
        return batch::run(instead, |line| Ok(serde_json::to_string(&reply(line, llm.as_ref())?)?));
    }

    let mut stream =
        Stream { shows_text: !is_json, shows_reasoning: arguments.reasoning, ..Stream::default() };
    let question = arguments.question.join(" ");
    let outcome =
        kb.answer(&Request::new(&question, &options, llm.as_ref()), &mut |progress| stream.show(progress));
    let is_shown = outcome.as_ref().is_ok_and(|answer| answer.mode == AnswerMode::Generated);
    stream.end(is_shown)?;
    let answer = outcome?;
    if llm.is_some() {
        note_fallback(&answer);
    }
    if is_json {
        print_json(&answer)?;
    } else if options.form.is_some() {
        print_data(kb, &answer)?;
        note_usage(&answer);
    } else {
        print_ending(kb, &answer)?;
        if llm.is_none() && answer.confidence == Some(Confidence::Low) {
            note_llm();
        }
        note_usage(&answer);
    }
    Ok(Outcome::found(answer.unless_failed()?.status == AnswerStatus::Answered))
}

/// Says why quotes stand in for a model's answer.
pub fn note_fallback(answer: &Answer) {
    if let Some(note) = answer.note.as_ref().filter(|_| answer.mode == AnswerMode::Quoted) {
        notices::show(Notice::Warning(format!("{note}; looking for sentences to quote instead")));
    }
}

/// What is left to show of an answer, once a model's own words have been streamed.
pub fn print_ending(kb: &Kb, answer: &Answer) -> Result<()> {
    match (answer.mode, answer.status) {
        (AnswerMode::Generated, AnswerStatus::Answered | AnswerStatus::StepLimit) => {
            print_missing(answer)?;
            print_sources(kb, &answer.citations)?;
            // The model wrote it, and only it tells whether the figure is the one that was asked for.
            answer.computed.iter().try_for_each(|one| print(style(one_line(&one.sql)).dim()))?
        }
        _ => print_answer(kb, answer)?,
    }
    answer.rejected.iter().for_each(note_rejected);
    super::output::note_snapshots(&answer.snapshots);
    Ok(())
}

fn print_data(kb: &Kb, answer: &Answer) -> Result<()> {
    if let Some(data) =
        answer.data.as_ref().or(answer.partial_data.as_ref()).filter(|_| !answer.citations.is_empty())
    {
        print(format_args!("{}\n", printable(&format!("{data:#}"))))?;
        print_sources(kb, &answer.citations)?;
    }
    if answer.status != AnswerStatus::Answered && answer.error.is_none() {
        print_answer(kb, answer)?;
    }
    answer.rejected.iter().for_each(note_rejected);
    Ok(())
}

/// Shows a generated answer claim by claim.
#[derive(Default)]
struct Stream {
    shows_text: bool,
    shows_reasoning: bool,
    marks: Marks,
    has_text: bool,
    is_reasoning: bool,
}

impl Stream {
    /// A failure to write is reported by [`Self::end`], which writes too.
    fn show(&mut self, progress: Progress) {
        match progress {
            Progress::Segment(segment) if self.shows_text => {
                self.end_reasoning();
                self.has_text = true;
                let mut out = std::io::stdout();
                let _ = write!(out, "{}", printable(&self.marks.write(segment))).and_then(|()| out.flush());
            }
            Progress::Restart => {
                let _ = self.end(false);
                (self.has_text, self.marks) = (false, Marks::default());
            }
            Progress::Reasoning(text) if self.shows_reasoning => {
                self.is_reasoning = true;
                let _ = write!(std::io::stderr(), "{}", style(printable(text)).for_stderr().dim());
            }
            _ => {}
        }
    }

    fn end(&mut self, is_whole: bool) -> Result<()> {
        self.end_reasoning();
        match (self.has_text, is_whole) {
            (false, _) => Ok(()),
            (true, true) => print(format_args!("{}\n", self.marks.finish())),
            (true, false) => print(format_args!(" {}\n", style("[incomplete]").red())),
        }
    }

    fn end_reasoning(&mut self) {
        if std::mem::take(&mut self.is_reasoning) {
            notices::note("\n");
        }
    }
}

pub fn print_answer(kb: &Kb, answer: &Answer) -> Result<()> {
    if answer.confidence == Some(Confidence::Low) {
        let unsure = if answer.computed.is_empty() { UNSURE } else { UNSURE_OF_VALUE };
        print(format_args!("{}\n", style(unsure).yellow()))?;
    }
    if answer.status == AnswerStatus::Answered {
        print(format_args!("{}\n", printable(&answer.answer)))?;
        print_missing(answer)?;
        return print_sources(kb, &answer.citations);
    }
    let verdict = match &answer.note {
        Some(note) => format!("No answer: {}.", one_line(note)),
        _ => "The files do not answer this.".to_owned(),
    };
    if answer.nearest.is_empty() {
        print(verdict)?;
    } else {
        print(format_args!("{verdict} These passages come nearest:\n"))?;
        print_hits(kb, &answer.nearest)?;
    }
    answer.skipped.iter().try_for_each(|SkippedFile { path, reason }| {
        print(format_args!("\nThe answer may be in {}, which {}.", one_line(path), one_line(reason)))
    })
}

fn print_missing(answer: &Answer) -> Result<()> {
    let label = style("Nothing found for:").yellow();
    answer.missing.iter().try_for_each(|part| print(format_args!("{label} {}\n", one_line(part))))
}

/// Says how to get more than quotes, for an answer that kb is not sure of.
pub fn note_llm() {
    let hint = "\nA language model can read the passages and write the answer: add --llm PROVIDER/MODEL, or set KB_LLM.";
    notices::note(&style(hint).for_stderr().dim().to_string());
}

pub fn print_sources(kb: &Kb, citations: &[Citation]) -> Result<()> {
    let is_same_table = |one: &Citation, next: &Citation| {
        (&one.collection, &one.path, &one.title, &one.field)
            == (&next.collection, &next.path, &next.title, &next.field)
            && (one.page, one.slide, one.cell) == (next.page, next.slide, next.cell)
            && one.row.is_some() == next.row.is_some()
    };
    citations.chunk_by(is_same_table).try_for_each(|run| match run {
        [first, .., last] if run.len() > MOST_LINES_FOR_A_TABLE => {
            let (markers, title) =
                (style(format!("[{}]–[{}]", first.id, last.id)).cyan(), style(one_line(&first.title)).dim());
            print(format!("{markers} {}  {title}", link_to_cited(kb, run)).trim_end())
        }
        _ => run.iter().try_for_each(|citation| print(source_line(kb, citation))),
    })
}

fn note_rejected(Rejected { text, reason }: &Rejected) {
    let label = style("rejected:").for_stderr().yellow().bold();
    notices::note(&format!("{label} {} ({})", one_line(text), one_line(reason)));
}

pub fn note_usage(answer: &Answer) {
    note_tokens(answer.usage, answer.first_token_ms, answer.cost);
}

pub fn note_tokens(usage: Usage, first_token_ms: Option<u64>, cost: Option<f64>) {
    let Usage { input_tokens, cached_tokens, output_tokens, estimated, .. } = usage;
    if input_tokens == 0 {
        return;
    }
    let about = if estimated { "about " } else { "" };
    let mut line = format!("{about}{input_tokens} tokens in ({cached_tokens} cached), {output_tokens} out");
    line.extend(first_token_ms.map(|ms| format!(", first after {:.1} s", ms as f64 / 1e3)));
    line.extend(cost.map(|cost| format!(", cost {cost:.4}")));
    notices::note(&style(line).for_stderr().dim().to_string());
}

fn source_line(kb: &Kb, citation: &Citation) -> String {
    let (marker, title) =
        (style(format!("[{}]", citation.id)).cyan(), style(one_line(&citation.title)).dim());
    let field = citation.field.iter().map(|field| format!("{}  ", one_line(field))).collect::<String>();
    let line = format!("{marker} {field}{}", link_to_cited(kb, std::slice::from_ref(citation)));
    if citation.title.is_empty() { line } else { format!("{line}  {title}") }
}

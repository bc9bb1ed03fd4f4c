//! `kb ask`.

use std::io::Write;

use anyhow::Result;
use console::style;

use super::llm_args::LlmArgs;
use super::output::{Place, one_line, print, print_json};
use super::search::print_hits;
use super::{Outcome, batch, notices};
use crate::answer::{self, Progress};
use crate::llm::CancellationToken;
use crate::text::printable;
use crate::{Answer, AnswerMode, AnswerStatus, AskOptions, Citation, Kb, Notice, Rejected, Usage};

#[derive(clap::Args)]
pub struct Arguments {
    /// What you want to know
    #[arg(required_unless_present = "batch", conflicts_with = "batch")]
    question: Vec<String>,
    /// Use only files that match; a leading ! excludes
    #[arg(short, long = "glob", value_name = "GLOB")]
    globs: Vec<String>,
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

pub fn run(kb: &Kb, arguments: Arguments) -> Result<Outcome> {
    let llm = arguments.llm.connect(kb)?;
    let options = AskOptions { globs: arguments.globs, llm: None };
    let ask = |question: &str, on_progress: &mut dyn FnMut(Progress)| {
        let cancel = CancellationToken::new();
        match &llm {
            Some(llm) => answer::generate(&kb.index, llm, question, &options.globs, &cancel, on_progress),
            None => kb.ask(question, &options),
        }
    };
    if arguments.batch {
        let empty = |question: &str| serde_json::json!({"question": question, "status": "not_found", "answer": "", "citations": []});
        return batch::run(empty, |question| Ok(serde_json::to_string(&ask(question, &mut |_| {})?)?));
    }

    let mut stream =
        Stream { shows_text: !arguments.json, shows_reasoning: arguments.reasoning, ..Stream::default() };
    let outcome = ask(&arguments.question.join(" "), &mut |progress| stream.show(progress));
    let is_shown = outcome.as_ref().is_ok_and(|answer| answer.mode == AnswerMode::Generated);
    stream.end(is_shown)?;
    let answer = outcome?;
    if let Some(note) = &answer.note {
        let instead =
            if answer.mode == AnswerMode::Quoted { "; looking for sentences to quote instead" } else { "" };
        notices::show(Notice::Warning(format!("{note}{instead}")));
    }
    if arguments.json {
        print_json(&answer)?;
    } else {
        if is_shown && answer.status == AnswerStatus::Answered {
            print_sources(kb, &answer.citations)?;
        } else {
            print_answer(kb, &answer)?;
        }
        answer.rejected.iter().for_each(note_rejected);
        note_usage(&answer);
    }
    Ok(Outcome::found(answer.status == AnswerStatus::Answered))
}

/// Shows a generated answer claim by claim.
#[derive(Default)]
struct Stream {
    shows_text: bool,
    shows_reasoning: bool,
    has_text: bool,
    is_reasoning: bool,
}

impl Stream {
    /// A failure to write is reported by [`Self::end`], which writes too.
    fn show(&mut self, progress: Progress) {
        match progress {
            Progress::Text(text) if self.shows_text => {
                self.end_reasoning();
                self.has_text = true;
                let mut out = std::io::stdout();
                let _ = write!(out, "{}", printable(text)).and_then(|()| out.flush());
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
            (true, true) => print("\n"),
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
    if answer.status == AnswerStatus::Answered {
        print(format_args!("{}\n", printable(&answer.answer)))?;
        return print_sources(kb, &answer.citations);
    }
    if answer.nearest.is_empty() {
        return print("The files do not answer this.");
    }
    print("The files do not answer this. These passages come nearest:\n")?;
    print_hits(kb, &answer.question, &answer.nearest)
}

pub fn print_sources(kb: &Kb, citations: &[Citation]) -> Result<()> {
    citations.iter().try_for_each(|citation| print(source_line(kb, citation)))
}

pub fn note_rejected(Rejected { text, reason }: &Rejected) {
    let label = style("rejected:").for_stderr().yellow().bold();
    notices::note(&format!("{label} {} ({})", one_line(text), one_line(reason)));
}

pub fn note_usage(answer: &Answer) {
    let Usage { input_tokens, cached_tokens, output_tokens, estimated, .. } = answer.usage;
    if input_tokens == 0 {
        return;
    }
    let about = if estimated { "about " } else { "" };
    let mut line = format!("{about}{input_tokens} tokens in ({cached_tokens} cached), {output_tokens} out");
    line.extend(answer.first_token_ms.map(|ms| format!(", first after {:.1} s", ms as f64 / 1e3)));
    line.extend(answer.cost.map(|cost| format!(", cost {cost:.4}")));
    notices::note(&style(line).for_stderr().dim().to_string());
}

fn source_line(kb: &Kb, citation: &Citation) -> String {
    let place = Place {
        path: &citation.path,
        lines: (citation.start_line, citation.end_line),
        page: citation.page,
        cell: citation.cell,
    };
    format!("{} {}", style(format!("[{}]", citation.id)).cyan(), place.render(kb))
}

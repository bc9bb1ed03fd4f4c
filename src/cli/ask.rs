//! `kb ask`.

use anyhow::Result;
use console::style;

use super::output::{Place, print, print_json};
use super::search::print_hits;
use super::{Outcome, batch};
use crate::text::printable;
use crate::{Answer, AnswerStatus, AskOptions, Citation, Kb};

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
}

pub fn run(kb: &Kb, arguments: Arguments) -> Result<Outcome> {
    let options = AskOptions { globs: arguments.globs };
    if arguments.batch {
        let empty = |question: &str| serde_json::json!({"question": question, "status": "not_found", "answer": "", "citations": []});
        return batch::run(empty, |question| Ok(serde_json::to_string(&kb.ask(question, &options)?)?));
    }
    let answer = kb.ask(&arguments.question.join(" "), &options)?;
    if arguments.json {
        print_json(&answer)?
    } else {
        print_answer(kb, &answer)?
    }
    Ok(Outcome::found(answer.status == AnswerStatus::Answered))
}

pub fn print_answer(kb: &Kb, answer: &Answer) -> Result<()> {
    if answer.status == AnswerStatus::Answered {
        print(format_args!("{}\n", printable(&answer.answer)))?;
        return answer.citations.iter().try_for_each(|citation| print(source_line(kb, citation)));
    }
    if answer.nearest.is_empty() {
        return print("The files do not answer this.");
    }
    print("The files do not answer this. These passages come nearest:\n")?;
    print_hits(kb, &answer.question, &answer.nearest)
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

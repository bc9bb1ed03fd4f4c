//! `kb ask --schema`: answers as data, from all the files at once or from each by itself.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use super::csv_row::print_row;
use super::output::print_json;
use super::{Outcome, notices};
use crate::answer::{self, Form, Request, Schema};
use crate::llm::Llm;
use crate::location::split_address;
use crate::text::counted;
use crate::{Answer, AnswerStatus, AskOptions, Kb, Notice};

/// kb's own columns: the first comes before the schema's, and the rest after them.
const OWN_COLUMNS: [&str; 4] = ["source", "status", "citations", "note"];

pub fn read_form(path: &Path) -> Result<Arc<Form>> {
    Form::new(Schema::read(path)?).map(Arc::new).with_context(|| path.display().to_string())
}

/// Asks once for each file that matches `glob`, and writes a line for it at once.
pub fn each(
    kb: &Kb,
    llm: &Llm,
    question: &str,
    options: &AskOptions,
    glob: &str,
    is_csv: bool,
) -> Result<Outcome> {
    let files = answer::files_matching(kb.corpus(), glob, options)?;
    ensure!(
        !files.is_empty(),
        "no indexed file matches {glob}; quote the glob, and write paths as kb shows them"
    );
    let columns = options.form.as_deref().map(Form::columns).unwrap_or_default();
    if is_csv {
        let names = columns.iter().map(|pointer| column_name(pointer));
        let [first, rest @ ..] = OWN_COLUMNS.map(str::to_owned);
        print_row([first].into_iter().chain(names).chain(rest).map(Value::from))?;
    }
    let progress = |done: usize| {
        notices::show(Notice::Progress {
            task: "asking".to_owned(),
            done: done as u64,
            total: files.len() as u64,
        });
    };
    let (mut answered, mut failures) = (0, Vec::new());
    for (done, (path, skip)) in files.iter().enumerate() {
        progress(done);
        let options = AskOptions { file: Some(path.clone()), ..options.clone() };
        let outcome = match skip {
            Some(skip) => Err(anyhow!("it {skip}")),
            None => kb.answer(&Request::new(question, &options, Some(llm)), &mut |_| {}),
        };
        let answer = outcome.unwrap_or_else(|error| Answer::failed(question, &error));
        answered += usize::from(answer.status == AnswerStatus::Answered);
        let verdict = answer.error.as_deref().or(answer.note.as_deref()).unwrap_or(match answer.status {
            AnswerStatus::Answered => "answered",
            _ => "not found",
        });
        notices::show(Notice::Info(format!("[{}/{}] {path}: {verdict}", done + 1, files.len())));
        failures.extend(answer.error.iter().map(|error| format!("{path}: {error}")));
        notices::above_progress(|| {
            if is_csv { print_row(row(path, &columns, &answer)) } else { print_json(&line(path, &answer)) }
        })?;
    }
    progress(files.len());
    ensure!(
        failures.is_empty(),
        "{} of {} failed; {}",
        failures.len(),
        counted(files.len(), "file"),
        failures[0]
    );
    Ok(Outcome::found(answered > 0))
}

fn line(address: &str, answer: &Answer) -> Value {
    let (collection, path) = split_address(address);
    let mut line = serde_json::Map::from_iter([("path".to_owned(), json!(path))]);
    line.extend(collection.map(|name| ("collection".to_owned(), json!(name))));
    line.extend(json!(answer).as_object().cloned().unwrap_or_default());
    line.into()
}

/// `/supplier/name` is `supplier.name`.
fn column_name(pointer: &str) -> String {
    match pointer.strip_prefix('/').unwrap_or("data").replace('/', ".").replace("~1", "/").replace("~0", "~")
    {
        name if OWN_COLUMNS.contains(&name.as_str()) => format!("data.{name}"),
        name => name,
    }
}

fn row(path: &str, columns: &[String], answer: &Answer) -> impl Iterator<Item = Value> {
    let data = answer.data.as_ref().or(answer.partial_data.as_ref());
    let values = columns
        .iter()
        .map(move |pointer| data.and_then(|data| data.pointer(pointer)).cloned().unwrap_or_default());
    let citations = answer.citations.iter().map(|citation| {
        format!("{}: {}", column_name(citation.field.as_deref().unwrap_or_default()), citation.place())
    });
    let status = if answer.error.is_some() { json!("error") } else { json!(answer.status) };
    let rejected =
        answer.rejected.iter().map(|rejected| format!("rejected {} ({})", rejected.text, rejected.reason));
    let notes = answer.error.iter().chain(&answer.note).map(String::from).chain(rejected);
    let [citations, notes] =
        [citations.collect::<Vec<_>>(), notes.collect()].map(|parts| json!(parts.join("; ")));
    [json!(path)].into_iter().chain(values).chain([status, citations, notes])
}

//! `kb eval`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use console::style;

use super::llm_args::LlmArgs;
use super::output::{one_line, print, print_json};
use super::{Outcome, notices};
use crate::eval::{Report, evaluate};
use crate::{AskOptions, IndexOptions, Kb};

/// Those of which more is better.
const FIGURES: [&str; 10] = [
    "ndcg10",
    "recall10",
    "mrr10",
    "correct",
    "sure",
    "precision",
    "refused",
    "off_topic",
    "citations_in_place",
    "citations_on_target",
];
const WIDEST_MISS: usize = 100;

#[derive(clap::Args)]
pub struct Arguments {
    /// A questions.toml or questions.jsonl, a folder that holds one, or a folder in BEIR layout
    #[arg(value_name = "DIR")]
    path: PathBuf,
    /// Exit with 1 if the default search or the answers score below this value, as in ndcg10=0.9
    #[arg(long, value_name = "FIGURE=VALUE", value_parser = parse_floor)]
    fail_below: Vec<(String, f64)>,
    /// The embedding model to index with, if the questions come with files of their own
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Measure keyword search alone
    #[arg(long)]
    no_embed: bool,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    llm: LlmArgs,
}

fn parse_floor(text: &str) -> Result<(String, f64), String> {
    let floor = text.split_once('=').filter(|(name, _)| FIGURES.contains(name));
    let floor = floor.and_then(|(name, value)| {
        Some((name.to_owned(), value.parse().ok().filter(|value| (0.0..=1.0).contains(value))?))
    });
    floor.ok_or_else(|| format!("give one of {}, then `=` and a number from 0 to 1", FIGURES.join(", ")))
}

pub fn run(kb: &Kb, arguments: Arguments) -> Result<Outcome> {
    let indexing =
        IndexOptions { model: arguments.model, no_embed: arguments.no_embed, ..IndexOptions::default() };
    let asking = AskOptions { llm: arguments.llm.resolve(&kb.workspace().user)?, ..AskOptions::default() };
    let report = evaluate(kb, &arguments.path, &indexing, &asking)?;
    if arguments.json {
        print_json(&report)?
    } else {
        print_report(&report)?
    }

    let (search, answers) = (serde_json::json!(report.search.last()), serde_json::json!(report.answers));
    let mut outcome = Outcome::Done;
    for (name, floor) in &arguments.fail_below {
        let figure = search[name]
            .as_f64()
            .or(answers[name].as_f64())
            .with_context(|| format!("no question measures {name}"))?;
        if figure < *floor {
            notices::note(&format!("{name} is {figure}, below {floor}"));
            outcome = Outcome::Nothing;
        }
    }
    Ok(outcome)
}

fn print_report(report: &Report) -> Result<()> {
    print(crate::text::counted(report.questions, "question"))?;
    if !report.search.is_empty() {
        print(style("\nSearch     nDCG@10  Recall@10  MRR@10    median       p95").bold())?;
    }
    for row in &report.search {
        let (found, time) = (&row.retrieval, &row.latency);
        let figures = format!("{:>7.3}  {:>9.3}  {:>6.3}", found.ndcg10, found.recall10, found.mrr10);
        print(format_args!("{:<10} {figures}  {:>5} ms  {:>5} ms", row.method, time.median_ms, time.p95_ms))?;
    }
    if let Some(answers) = &report.answers {
        print(style("\nAnswers").bold())?;
        let rows = [
            ("correct", answers.correct),
            ("sure", answers.sure),
            ("denied", answers.denied),
            ("precision", answers.precision),
            ("refused", answers.refused),
            ("off topic", answers.off_topic),
            ("citations in place", answers.citations_in_place),
            ("citations on target", answers.citations_on_target),
        ];
        for (label, figure) in rows.into_iter().filter_map(|(label, figure)| Some((label, figure?))) {
            print(format_args!("{label:<20} {figure:.3}"))?;
        }
        print(format_args!(
            "{:<20} {} ms, p95 {} ms",
            "median", answers.latency.median_ms, answers.latency.p95_ms
        ))?;
    }
    if !report.worst.is_empty() {
        print(style("\nWorst questions").bold())?;
    }
    let short = |text: &str| console::truncate_str(&one_line(text), WIDEST_MISS, "…").into_owned();
    for miss in &report.worst {
        print(format_args!(
            "{}\n  expected {}\n  got      {}",
            short(&miss.question),
            short(&miss.expected),
            short(&miss.got)
        ))?;
    }
    Ok(())
}

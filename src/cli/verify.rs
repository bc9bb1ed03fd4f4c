//! `kb verify`.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use console::{Style, style};
use serde::Deserialize;
use serde_json::{Value, json};

use super::llm_args::LlmArgs;
use super::output::{is_closed_pipe, link_to_cited, one_line, print, print_json};
use super::{Outcome, batch};
use crate::agent::shorten;
use crate::answer::{self, LONGEST_TEXT};
use crate::location::Location;
use crate::source::read_document;
use crate::text::{counted, printable};
use crate::{CheckedClaim, Citation, Kb, Verdict, Verification, VerifyOptions};

/// Enough of a quote to see why it decides. Its link leads to the rest.
const QUOTED_LINES: usize = 6;
const QUOTED_CHARACTERS: usize = 400;

#[derive(clap::Args)]
pub struct Arguments {
    /// The text to check. Without it or --file, kb reads standard input
    #[arg(conflicts_with_all = ["file", "batch"])]
    text: Vec<String>,
    /// Check the text of this file against your other files
    #[arg(long, value_name = "PATH", conflicts_with = "batch")]
    file: Option<PathBuf>,
    /// Take the evidence from this file, or from its lines A to B, instead of searching for it
    #[arg(long = "source", value_name = "PATH[:A-B]")]
    sources: Vec<String>,
    /// Show only the claims that are not supported
    #[arg(long)]
    failures: bool,
    /// Print the verdicts as JSON
    #[arg(long)]
    json: bool,
    /// Read {"text", "sources"} from each line of standard input, and write a JSON object for each
    #[arg(long)]
    batch: bool,
    #[command(flatten)]
    llm: LlmArgs,
}

/// A line of `--batch`.
#[derive(Deserialize)]
struct Line {
    text: String,
    sources: Option<Vec<String>>,
}

impl Line {
    /// A line that is no JSON object is a text itself.
    fn parse(line: &str) -> Result<Self> {
        match serde_json::from_str(line) {
            Ok(object @ Value::Object(_)) => serde_json::from_value(object),
            Err(error) if line.starts_with("{\"") => Err(error),
            _ => Ok(Self { text: line.to_owned(), sources: None }),
        }
        .context(r#"a line is {"text": "…", "sources": ["docs/billing.md:12-19"]}"#)
    }
}

pub fn run(kb: &Kb, arguments: Arguments) -> Result<Outcome> {
    let llm = arguments.llm.connect(kb)?;
    let origin =
        arguments.file.as_deref().map(std::path::absolute).transpose().context("--file needs a path")?;
    let options = |sources: &[String]| VerifyOptions {
        sources: sources.iter().map(|source| from_here(source)).collect(),
        origin: origin.clone(),
        ..VerifyOptions::default()
    };
    let is_shown = |claim: &CheckedClaim| !arguments.failures || claim.status != Verdict::Supported;
    if arguments.batch {
        let empty = |_: &str| json!({"status": Verdict::Unsupported, "claims": []});
        return batch::run(empty, |line| {
            let Line { text, sources } = Line::parse(line)?;
            let options = options(sources.as_ref().unwrap_or(&arguments.sources));
            let mut verification =
                answer::verify(kb.corpus(), &text, &options, llm.as_ref(), &mut |_| Ok(()))?;
            verification.claims.retain(is_shown);
            Ok(serde_json::to_string(&verification)?)
        });
    }

    let text = match &origin {
        Some(file) => read_file(kb, file)?,
        None if arguments.text.is_empty() => read_standard_input()?,
        None => arguments.text.join(" "),
    };
    let path = origin.as_ref().map(|file| kb.workspace().display(file));
    let mut show = |claim: &CheckedClaim| match is_shown(claim) && !arguments.json {
        true => unless_closed(print_claim(kb, path.as_deref(), claim)),
        false => Ok(()),
    };
    let mut verification =
        answer::verify(kb.corpus(), &text, &options(&arguments.sources), llm.as_ref(), &mut show)?;
    if arguments.json {
        verification.claims.retain(is_shown);
        unless_closed(print_json(&verification))?;
    } else {
        unless_closed(print(summary(&verification)))?;
        super::output::note_snapshots(&verification.snapshots);
    }
    Ok(Outcome::found(verification.status == Verdict::Supported))
}

/// The exit status is the verdict, so the work goes on when `head` has stopped reading.
fn unless_closed(printed: Result<()>) -> Result<()> {
    printed.or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}

/// A path may be given as the shell completes it, or as kb shows it.
fn from_here(source: &str) -> String {
    let is_here = Path::new(&Location::parse(source).path).exists();
    let absolute = std::path::absolute(source).ok().filter(|_| is_here);
    absolute.map_or_else(|| source.to_owned(), |path| path.to_string_lossy().into_owned())
}

fn read_file(kb: &Kb, file: &Path) -> Result<String> {
    let path = kb.workspace().display(file);
    ensure!(file.exists(), "{path} does not exist");
    Ok(read_document(kb.workspace(), &path).map_err(|skip| anyhow!("{path} {skip}"))?.text)
}

fn read_standard_input() -> Result<String> {
    if std::io::stdin().is_terminal() {
        bail!("there is nothing to verify; give a text, or --file PATH, or pipe a text in");
    }
    // UTF-16 takes up to twice the bytes, and what is cut off here is over the limit in any encoding.
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(2 * LONGEST_TEXT as u64 + 8)
        .read_to_end(&mut bytes)
        .context("cannot read standard input")?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        text.len() > LONGEST_TEXT || !(is_malformed || text.contains('\0')),
        "standard input is not text in UTF-8 or UTF-16"
    );
    Ok(text.into_owned())
}

fn look_of(verdict: Verdict) -> (&'static str, &'static str, Style) {
    match verdict {
        Verdict::Supported => ("✓", "supported", Style::new().green()),
        Verdict::Unchecked => ("·", "unchecked", Style::new().yellow()),
        Verdict::Unsupported => ("?", "unsupported", Style::new().yellow()),
        Verdict::Contradicted => ("✗", "contradicted", Style::new().red()),
    }
}

fn print_claim(kb: &Kb, path: Option<&str>, claim: &CheckedClaim) -> Result<()> {
    let (sign, name, colour) = look_of(claim.status);
    let text = printable(&claim.text).replace('\n', "\n  ");
    // As compilers write it, so that editors and CI can lead to the line.
    let place =
        path.zip(claim.line).map(|(path, line)| format!("{}:{line}: ", one_line(path))).unwrap_or_default();
    if claim.status == Verdict::Supported {
        print(format_args!("{place}{} {text}", colour.apply_to(sign).bold()))?;
    } else {
        print(format_args!("{place}{} {}", colour.apply_to(sign).bold(), style(text).bold()))?;
        print(format_args!("  {}: {}", colour.apply_to(name), one_line(&claim.reason)))?;
    }
    claim.citations.iter().try_for_each(|citation| print_citation(kb, citation))?;
    print("")
}

fn print_citation(kb: &Kb, citation: &Citation) -> Result<()> {
    let title = Some(one_line(&citation.title)).filter(|title| !title.is_empty());
    let title = title.map(|title| format!("  {}", style(title).dim())).unwrap_or_default();
    print(format_args!("  {}{title}", link_to_cited(kb, std::slice::from_ref(citation))))?;
    let lines: Vec<_> = citation.quote.lines().filter(|line| !line.trim().is_empty()).collect();
    let more = (lines.len() > QUOTED_LINES).then_some("…");
    for line in lines.into_iter().take(QUOTED_LINES).chain(more) {
        // A table's cells are padded to the widest.
        let line = if line.starts_with('|') { crate::text::single_spaced(line) } else { line.to_owned() };
        print(format_args!("  {} {}", style("│").dim(), one_line(&shorten(&line, QUOTED_CHARACTERS))))?;
    }
    Ok(())
}

/// "3 claims: 2 supported, 1 contradicted".
fn summary(Verification { claims, unchecked, .. }: &Verification) -> String {
    let tally = [Verdict::Supported, Verdict::Unchecked, Verdict::Unsupported, Verdict::Contradicted]
        .into_iter()
        .filter_map(|verdict| {
            let (count, (_, name, colour)) =
                (claims.iter().filter(|claim| claim.status == verdict).count(), look_of(verdict));
            (count > 0).then(|| colour.apply_to(format!("{count} {name}")).to_string())
        });
    let mut line = format!("{}: {}", counted(claims.len(), "claim"), tally.collect::<Vec<_>>().join(", "));
    line.truncate(line.trim_end_matches([':', ' ']).len());
    if !unchecked.is_empty() {
        let note = format!(" (headings, questions, commands and the like not checked: {})", unchecked.len());
        line += &style(note).dim().to_string();
    }
    line
}

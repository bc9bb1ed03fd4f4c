//! `kb publish`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use indicatif::DecimalBytes;

use super::output::{one_line, print, print_json};
use super::{Outcome, notices, terminal};
use crate::Kb;
use crate::llm::CancellationToken;
use crate::publication::{Bucket, Publication, PublishReport, Record, normal_url};
use crate::text::counted;
use crate::workspace::{Grant, Trust};

/// Enough to spot a folder that should stay behind.
const MOST_FOLDERS_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to publish: s3://BUCKET/PATH, or a folder that others can read. Without one, kb uses the last address again
    url: Option<String>,
    /// Do not ask before the files' text is uploaded
    #[arg(long)]
    yes: bool,
    /// Send everything afresh and delete what is at the address, even if that is another workspace's index
    #[arg(long)]
    replace: bool,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(kb: &Kb, arguments: Arguments) -> Result<Outcome> {
    let workspace = kb.workspace();
    let url = (arguments.url.or_else(|| Some(Record::of(workspace)?.url))).context(
        "this workspace has not been published yet; say where to, as in `kb publish s3://team/docs`",
    )?;
    let url = normal_url(&url)?;
    let publication = Publication::of(&**kb.indexer(), workspace, kb.notifier())?;

    // The answer holds until the address or the sources change.
    let sources = workspace.sources()?.iter().map(|source| workspace.display(source)).collect();
    let consent = Grant::new(format!("publishing to {url}"), sources, &[]);
    if !workspace.trusts(&consent) {
        notices::note(&outline(&url, &publication.paths()?));
        if !arguments.yes {
            ensure!(terminal::is_attended(), "nothing was published; add --yes to agree");
            if !terminal::confirm("Publish?", &CancellationToken::new()) {
                return Ok(Outcome::Nothing);
            }
            Trust::of(&workspace.root)?.add(&[consent])?;
        }
    }
    let report = publication.publish(&Bucket::open(&url)?, arguments.replace)?;
    if arguments.json { print_json(&report) } else { print(one_line(&summary(&report))) }
        .map(|()| Outcome::Done)
}

/// What will go, by its top folders.
fn outline(url: &str, paths: &[String]) -> String {
    let mut tops: BTreeMap<&str, usize> = BTreeMap::new();
    for path in paths {
        *tops.entry(path.find('/').map_or("./", |slash| &path[..=slash])).or_default() += 1;
    }
    let (files, url) = (counted(paths.len(), "file"), one_line(url));
    let mut lines = vec![format!("Whoever can read {url} will have the whole text of {files}:")];
    let shown = tops.iter().take(MOST_FOLDERS_SHOWN);
    lines.extend(shown.map(|(top, count)| format!("  {}  {}", one_line(top), counted(*count, "file"))));
    if tops.len() > MOST_FOLDERS_SHOWN {
        lines.push(format!("  and {}", counted(tops.len() - MOST_FOLDERS_SHOWN, "more folder")));
    }
    lines.join("\n")
}

fn summary(report: &PublishReport) -> String {
    let PublishReport { url, snapshot, difference, .. } = report;
    if !report.is_new {
        return format!("Nothing has changed since {snapshot}.");
    }
    format!(
        "Published {snapshot} to {url}: {} ({difference}), {} uploaded.",
        counted(report.files, "file"),
        DecimalBytes(report.uploaded_bytes)
    )
}

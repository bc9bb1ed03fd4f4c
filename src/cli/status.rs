//! `kb status`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use console::style;
use indicatif::DecimalBytes;

use super::Outcome;
use super::index::{skip_counts, web_address};
use super::output::{one_line, print, print_json};
use crate::handle::{CollectionStatus, PublishStatus};
use crate::index::{FileStatus, Indexer};
use crate::location::{address, split_address};
use crate::source::saved_web_page;
use crate::text::counted;
use crate::{Kb, Status};

/// Beyond these, the user is told how to list them.
const MOST_LOSSES_SHOWN: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    /// A file, folder or saved web address: show its chunks, or the rule that left it out
    path: Option<PathBuf>,
    /// List everything that is left out, with the reasons
    #[arg(long, conflicts_with = "path")]
    skipped: bool,
    /// Print the status as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(kb: &Kb, arguments: Arguments) -> Result<Outcome> {
    if let Some(path) = &arguments.path {
        let file = file_status(kb, path)?;
        if arguments.json {
            print_json(&file)?
        } else {
            print_file(&file)?
        }
        return Ok(Outcome::found(file.indexed));
    }
    if arguments.skipped {
        for (collection, indexer) in kb.indexers() {
            print_skipped(collection.as_deref(), &indexer, arguments.json)?;
        }
    } else {
        let overview = kb.overview()?;
        if arguments.json {
            print_json(&overview)?;
        } else {
            print_workspace(&overview.workspace, kb.models().is_ocr_off())?;
            overview.published.iter().try_for_each(print_published)?;
            print_collections(&overview.collections)?;
        }
    }
    Ok(Outcome::Done)
}

fn print_skipped(collection: Option<&str>, indexer: &Indexer, is_json: bool) -> Result<()> {
    for (path, skip) in indexer.skipped_files()? {
        if is_json {
            let mut fields = serde_json::json!({"path": path, "reason": skip.reason, "detail": skip.detail});
            collection.into_iter().for_each(|name| fields["collection"] = name.into());
            print_json(&fields)?;
        } else {
            print(one_line(&format!("{} {skip}", address(collection, &path))))?;
        }
    }
    Ok(())
}

fn file_status(kb: &Kb, path: &Path) -> Result<FileStatus> {
    if let Some(address) = web_address(path) {
        return kb.indexer().file_status(&saved_web_page(kb.workspace(), address)?);
    }
    let Some((Some(name), inner)) = path.to_str().map(split_address) else {
        let holder = kb.indexers().into_iter().find(|(_, indexer)| indexer.root().join(path).exists());
        return match holder.filter(|(name, _)| name.is_some() && !path.exists()) {
            Some((_, indexer)) => indexer.file_status(&indexer.root().join(path)),
            None => kb.indexer().file_status(path),
        };
    };
    let (_, indexer) = kb.within(&[name])?.indexers().pop().with_context(|| {
        format!("the files of {name} are not on this machine; `kb outline {name}://` lists those that it has")
    })?;
    indexer.file_status(&indexer.root().join(inner))
}

fn row(label: &str, value: &str) -> Result<()> {
    print(format_args!("{}{}", style(format!("{label:<11}")).dim(), one_line(value)))
}

fn print_published(PublishStatus { url, snapshot, unpublished }: &PublishStatus) -> Result<()> {
    row("Published", &format!("{snapshot}, to {url}"))?;
    match unpublished {
        Some(files) if files.is_empty() => row("", "no file has changed since"),
        Some(files) => row("", &format!("unpublished: {files}; `kb publish` sends them")),
        None => Ok(()),
    }
}

fn print_collections(collections: &[CollectionStatus]) -> Result<()> {
    for (at, collection) in collections.iter().enumerate() {
        let CollectionStatus { name, origin, files, chunks, snapshot, error, .. } = collection;
        let edition = snapshot.as_ref().map(|edition| format!(", from {edition}")).unwrap_or_default();
        let size = || format!("{}, {}{edition}", counted(*files, "file"), counted(*chunks, "chunk"));
        let state = error.clone().unwrap_or_else(size);
        row(if at == 0 { "Searches" } else { "" }, &format!("{name} ({origin}): {state}"))?;
    }
    Ok(())
}

fn print_workspace(status: &Status, is_ocr_off: bool) -> Result<()> {
    row("Workspace", &status.workspace)?;
    for (at, source) in status.sources.iter().enumerate() {
        let missing = status.missing_sources.contains(source).then_some("missing");
        let note = missing.or(status.web_pages.get(source).map(String::as_str));
        let note = note.map(|note| format!(" ({note})")).unwrap_or_default();
        row(if at == 0 { "Sources" } else { "" }, &format!("{source}{note}"))?;
    }
    row("Indexed", &format!("{}, {}", counted(status.files, "file"), counted(status.chunks, "chunk")))?;
    let share = (status.embedded * 100).checked_div(status.chunks).unwrap_or(0);
    let advice = if status.sources.is_empty() {
        "; `kb index PATH` adds a source"
    } else if status.embedded < status.chunks || status.index_bytes == 0 {
        "; `kb index` brings it up to date"
    } else {
        ""
    };
    row("Embedded", &format!("{share}% ({} of {}){advice}", status.embedded, status.chunks))?;
    if status.waiting_for_ocr > 0 {
        let advice =
            if is_ocr_off { "the `ocr` setting is `none`" } else { "`kb index` reads scans and pictures" };
        row("OCR", &format!("{} waiting; {advice}", counted(status.waiting_for_ocr, "file")))?;
    }
    row("Model", status.model.as_deref().unwrap_or("none yet"))?;
    if status.rebuilding {
        row("Rebuild", "unfinished; `kb index` carries it on")?;
    }
    row("On disk", &format!("{} in {}", DecimalBytes(status.index_bytes), status.index_folder))?;
    if !status.skipped.is_empty() {
        row("Skipped", &format!("{}; --skipped lists them", skip_counts(&status.skipped)))?;
    }
    for (at, loss) in status.losses.iter().take(MOST_LOSSES_SHOWN).enumerate() {
        row(if at == 0 { "Incomplete" } else { "" }, loss)?;
    }
    if let more @ 1.. = status.losses.len().saturating_sub(MOST_LOSSES_SHOWN) {
        row("", &format!("and {more} more; `kb status FOLDER` lists all of a folder's"))?;
    }
    Ok(())
}

fn print_file(file: &FileStatus) -> Result<()> {
    let path = one_line(&file.path);
    match &file.skip {
        Some(skip) => print(format_args!("{path} is not indexed: it {}", one_line(&skip.detail)))?,
        None if file.chunks.is_empty() => {
            print(format_args!("{path} holds {}", counted(file.files, "indexed file")))?
        }
        None => print(format_args!("{path} is indexed as {}:", counted(file.chunks.len(), "chunk")))?,
    }
    for chunk in &file.chunks {
        let lines = format!("{}-{}", chunk.start_line, chunk.end_line);
        let note = if chunk.embedded { "" } else { " (no vector yet)" };
        print(format_args!(
            "{}  {}{}",
            style(format!("{lines:>11}")).green(),
            one_line(&chunk.title),
            style(note).dim()
        ))?;
    }
    file.losses.iter().try_for_each(|loss| print(one_line(loss)))
}

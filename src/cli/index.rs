//! `kb index`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;

use super::output::{print, print_json};
use super::{Outcome, notices};
use crate::index::Watcher;
use crate::source::{forget_web_page, save_web_page};
use crate::text::counted;
use crate::{IndexOptions, IndexReport, Kb};

#[derive(clap::Args)]
pub struct Arguments {
    /// Folders, files or web addresses to add. Without any, kb refreshes those that it has, or starts with the current folder
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Index keywords only, and skip the slower work: vectors for search by meaning, and OCR
    #[arg(long)]
    no_embed: bool,
    /// Switch to this embedding model: english, multilingual, OWNER/NAME on Hugging Face, a folder, or server:NAME
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Build the index anew. The old one answers until the new one is ready
    #[arg(long)]
    rebuild: bool,
    /// Reuse the vectors that `kb publish` wrote to this bucket or folder, and embed only the text that differs
    #[arg(long, value_name = "URL")]
    vectors_from: Option<String>,
    /// Keep running, and follow changes to the files
    #[arg(long)]
    watch: bool,
    /// Stop indexing a folder, file or web address that you added. Your files are not touched
    #[arg(long, value_name = "PATH")]
    forget: Vec<PathBuf>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(kb: &Kb, arguments: Arguments) -> Result<Outcome> {
    let started = Instant::now();
    let workspace = kb.workspace();
    for path in &arguments.forget {
        match web_address(path) {
            Some(address) => forget_web_page(workspace, address)?,
            None => workspace.forget_source(&std::path::absolute(path)?)?,
        }
    }
    let on_disk = |path: &PathBuf| {
        web_address(path).map_or_else(|| Ok(path.clone()), |address| save_web_page(workspace, address))
    };
    let mut paths = arguments.paths.iter().map(on_disk).collect::<Result<Vec<_>>>()?;
    if paths.is_empty() && arguments.forget.is_empty() && workspace.is_new()? {
        paths.push(workspace.root.clone());
    }
    // A watcher embeds in the background, so that it follows changes from the start.
    let embeds_later = arguments.watch && !arguments.rebuild && arguments.model.is_none();
    let no_embed = arguments.no_embed || embeds_later;
    let named_files: Vec<_> = paths
        .iter()
        .zip(&arguments.paths)
        .filter(|(path, _)| path.is_file())
        .map(|(path, given)| (path.clone(), given))
        .collect();
    let report = kb.index(&IndexOptions {
        paths,
        no_embed,
        model: arguments.model,
        rebuild: arguments.rebuild,
        vectors_from: arguments.vectors_from,
    })?;
    // A count of skipped files is too quiet for one that was asked for by name.
    for (path, given) in named_files.into_iter().filter(|_| !report.skipped.is_empty()) {
        if let Some(skip) = kb.indexer().file_status(&path)?.skip.filter(|skip| !skip.reason.is_surprising())
        {
            kb.notifier().warn(format!("{} {skip}", given.display()));
        }
    }
    if arguments.json {
        print_json(&report)?
    } else {
        print(summary(&report, started))?
    }

    if arguments.watch {
        let _watcher =
            if arguments.no_embed { Watcher::start(vec![kb.indexer().clone()], false) } else { kb.watch() };
        notices::note("watching for changes; Ctrl-C stops");
        loop {
            std::thread::park();
        }
    }
    Ok(Outcome::Done)
}

pub fn web_address(path: &std::path::Path) -> Option<&str> {
    path.to_str().filter(|text| text.starts_with("http://") || text.starts_with("https://"))
}

pub fn summary(report: &IndexReport, started: Instant) -> String {
    let counts = [(report.added, "added"), (report.changed, "changed"), (report.removed, "removed")];
    let mut work: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .collect();
    work.extend(
        report.reused.map(|count| format!("{} with the snapshot's vectors", counted(count, "chunk"))),
    );
    work.extend((report.embedded > 0).then(|| format!("{} embedded", counted(report.embedded, "chunk"))));
    work.extend(
        (report.recognised > 0).then(|| format!("{} read by OCR", counted(report.recognised, "page"))),
    );
    let work = if work.is_empty() { "nothing changed".to_owned() } else { work.join(", ") };
    let (files, chunks) = (counted(report.files, "file"), counted(report.chunks, "chunk"));
    let mut summary =
        format!("Indexed {files} as {chunks} in {:.1} s: {work}.", started.elapsed().as_secs_f32());
    if !report.skipped.is_empty() {
        summary += &format!("\nSkipped {}. `kb status PATH` says why.", skip_counts(&report.skipped));
    }
    if report.incomplete > 0 {
        summary += &format!(
            "\nCould not read all of {}. `kb status` says what is missing.",
            counted(report.incomplete, "file")
        );
    }
    summary
}

pub fn skip_counts(skipped: &BTreeMap<String, usize>) -> String {
    skipped
        .iter()
        .map(|(reason, count)| format!("{count} {}", reason.replace('_', " ")))
        .collect::<Vec<_>>()
        .join(", ")
}

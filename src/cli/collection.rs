//! `kb collection`.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;

use super::output::{one_line, print, print_json};
use super::{Outcome, index, notices};
use crate::collection::{Origin, Registry};
use crate::publication::{Replica, is_published_folder, normal_url};
use crate::text::counted;
use crate::workspace::Workspace;
use crate::{IndexOptions, Kb};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Give a name to a folder, which is then indexed, or to a published index
    Add {
        /// The name to use with --in: up to 64 letters, digits, - and _
        name: String,
        /// A folder of files, or the bucket or folder that `kb publish` wrote to. Without one, kb names this workspace
        #[arg(value_name = "DIR|URL")]
        place: Option<String>,
        /// Index a folder's keywords only, and skip the slower vectors that search by meaning needs
        #[arg(long)]
        no_embed: bool,
    },
    /// Show each collection and where it is
    List {
        /// Print the collections as JSON
        #[arg(long)]
        json: bool,
    },
    /// Forget a collection's name. A folder and its index are not touched
    Remove {
        /// The name, as `kb collection list` shows it
        name: String,
    },
}

pub fn run(kb: &Kb, command: Command) -> Result<Outcome> {
    match command {
        Command::Add { name, place: Some(url), .. }
            if url.contains("://") || is_published_folder(url.as_ref()) =>
        {
            add_published(kb, &name, &url)?
        }
        Command::Add { name, place, no_embed } => {
            add_folder(kb, &name, place.as_deref().map_or(&*kb.workspace().root, Path::new), no_embed)?
        }
        Command::List { json } => list(json)?,
        Command::Remove { name } => {
            let origin = Registry::remove(&name)?;
            if let Origin::Url(url) = &origin {
                Replica::forget(url)?;
            }
            print(format_args!("Forgot {name}; {} is as it was.", one_line(&origin.to_string())))?
        }
    }
    Ok(Outcome::Done)
}

fn add_folder(kb: &Kb, name: &str, folder: &Path, no_embed: bool) -> Result<()> {
    let (workspace, started) = (Workspace::at(folder)?, Instant::now());
    let root = workspace.root.clone();
    ensure!(root.is_dir(), "{} is a file; a collection is a folder", folder.display());
    let origin = Origin::Folder(root.clone());
    Registry::load()?.ensure_free(name, &origin)?;
    if workspace.is_new()? {
        workspace.add_sources(&[root])?;
    }
    // The name is kept first, so that the collection can be searched while it is embedded.
    Registry::add(name, &origin)?;
    let report = kb.for_workspace(workspace).index(&IndexOptions { no_embed, ..IndexOptions::default() })?;
    print(index::summary(&report, started))?;
    note_use(name);
    Ok(())
}

/// Downloads it first, so that a wrong address or key is refused before anything is kept.
fn add_published(kb: &Kb, name: &str, url: &str) -> Result<()> {
    let origin = Origin::Url(normal_url(url)?);
    Registry::load()?.ensure_free(name, &origin)?;
    let state = kb.collection(name, &origin)?.state()?;
    ensure!(!state.is_behind, "{name} was not added, since its snapshot cannot be fetched");
    Registry::add(name, &origin)?;
    let edition = state.edition.as_ref().map(ToString::to_string).unwrap_or_default();
    print(format_args!("{name} has {}, from {edition}.", counted(state.current_files().count(), "file")))?;
    note_use(name);
    Ok(())
}

fn note_use(name: &str) {
    notices::note(&format!("search it from any folder with `kb search --in {name} WORDS`"));
}

fn list(is_json: bool) -> Result<()> {
    let collections = Registry::load()?.collections;
    if is_json {
        let describe = |(name, origin): (&String, &Origin)| match origin {
            Origin::Folder(folder) => json!({"name": name, "folder": folder}),
            Origin::Url(url) => json!({"name": name, "url": url, "snapshot": Replica::cached_edition(url)}),
        };
        return print_json(&json!({"collections": collections.iter().map(describe).collect::<Vec<_>>()}));
    }
    if collections.is_empty() {
        notices::note("There are no collections yet; `kb collection add NAME DIR` adds one.");
    }
    let width = collections.keys().map(|name| console::measure_text_width(name)).max().unwrap_or(0);
    for (name, origin) in &collections {
        let remark = match origin {
            Origin::Folder(folder) if !folder.is_dir() => "  (missing)".to_owned(),
            Origin::Url(url) if let Some(edition) = Replica::cached_edition(url) => format!("  ({edition})"),
            _ => String::new(),
        };
        let name = console::pad_str(name, width, console::Alignment::Left, None);
        print(format_args!("{name}  {}{remark}", one_line(&origin.to_string())))?;
    }
    Ok(())
}

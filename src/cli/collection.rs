//! `kb collection`.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;

use super::output::{one_line, print, print_json};
use super::{Outcome, index, notices};
use crate::collection::{Origin, Registry};
use crate::workspace::Workspace;
use crate::{IndexOptions, Kb};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Give a name to a folder, which is then indexed, or to a published index
    Add {
        name: String,
        /// A folder, or what `kb publish` wrote to. Without one, this workspace
        #[arg(value_name = "DIR|URL")]
        place: Option<String>,
        /// Stop once a folder's keywords are searchable
        #[arg(long)]
        no_embed: bool,
    },
    /// Show each collection and where it is
    List {
        /// Print them as JSON
        #[arg(long)]
        json: bool,
    },
    /// Forget a collection's name. Its files and its index are not touched
    Remove { name: String },
}

pub fn run(kb: &Kb, command: Command) -> Result<Outcome> {
    match command {
        Command::Add { name, place, no_embed } => {
            let folder = place.as_deref().map_or(&*kb.workspace().root, Path::new);
            add_folder(kb, &name, folder, no_embed)?
        }
        Command::List { json } => list(json)?,
        Command::Remove { name } => {
            let origin = Registry::remove(&name)?;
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

fn note_use(name: &str) {
    notices::note(&format!("search it from any folder with `kb search --in {name} WORDS`"));
}

fn list(is_json: bool) -> Result<()> {
    let collections = Registry::load()?.collections;
    if is_json {
        let describe = |(name, origin): (&String, &Origin)| match origin {
            Origin::Folder(folder) => json!({"name": name, "folder": folder}),
            Origin::Url(url) => json!({"name": name, "url": url}),
        };
        return print_json(&json!({"collections": collections.iter().map(describe).collect::<Vec<_>>()}));
    }
    if collections.is_empty() {
        notices::note("There are no collections yet; `kb collection add NAME DIR` adds one.");
    }
    let width = collections.keys().map(|name| console::measure_text_width(name)).max().unwrap_or(0);
    for (name, origin) in &collections {
        let remark = match origin {
            Origin::Folder(folder) if !folder.is_dir() => "  (missing)",
            _ => "",
        };
        let name = console::pad_str(name, width, console::Alignment::Left, None);
        print(format_args!("{name}  {}{remark}", one_line(&origin.to_string())))?;
    }
    Ok(())
}

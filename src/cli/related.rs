//! `kb related`.

use anyhow::Result;
use console::style;

use super::output::{print, print_json};
use super::search::print_hits;
use super::{Outcome, notices};
use crate::Kb;
use crate::confined::resolve;
use crate::search;

#[derive(clap::Args)]
pub struct Arguments {
    /// A file's path, or a note's name or alias as you would write it in a wikilink
    path: String,
    /// Print the three lists as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(kb: &Kb, arguments: Arguments) -> Result<Outcome> {
    let is_in_workspace = kb.corpus().names().next().is_none();
    let file = std::path::absolute(&arguments.path).ok().filter(|file| is_in_workspace && file.is_file());
    let shown = file.and_then(|file| resolve(&file).ok()).map(|file| kb.workspace().display(&file));
    let related = search::related(kb.corpus(), &shown.unwrap_or(arguments.path))?;
    let lists = [
        ("Links here", &related.links_here),
        ("Links from here", &related.links_from_here),
        ("Nearest in meaning", &related.similar),
    ];
    let lists: Vec<_> = lists.into_iter().filter(|(_, hits)| !hits.is_empty()).collect();
    if arguments.json {
        print_json(&related)?;
    } else if lists.is_empty() {
        notices::note("No file is linked with it, or near it in meaning.");
    } else {
        for (at, (heading, hits)) in lists.iter().enumerate() {
            print(format_args!(
                "{}{}\n",
                if at > 0 { "\n" } else { "" },
                style(heading).bold().underlined()
            ))?;
            print_hits(kb, hits)?;
        }
    }
    Ok(Outcome::found(!lists.is_empty()))
}

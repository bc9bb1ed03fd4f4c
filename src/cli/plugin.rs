//! `kb plugin`.

use anyhow::Result;
use console::style;

use super::output::{one_line, print, print_json};
use super::{Outcome, notices};
use crate::Kb;
use crate::extensions::plugins::{self, Plugin};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy a plugin from a folder or a git URL into this workspace, and trust it
    Add {
        /// The plugin's folder, or the URL of its git repository
        source: String,
        /// Add it to your own config folder, for every workspace
        #[arg(long)]
        user: bool,
    },
    /// List the plugins of this workspace, and your own
    List {
        /// Print the plugins as JSON
        #[arg(long)]
        json: bool,
    },
    /// Delete a plugin's copy
    Remove {
        /// The name, as `kb plugin list` shows it
        name: String,
    },
}

pub fn run(kb: &Kb, command: Command) -> Result<Outcome> {
    let workspace = kb.workspace();
    match command {
        Command::Add { source, user } => {
            print_plugin(&plugins::add(workspace, &source, user, &mut notices::warn)?)?
        }
        Command::Remove { name } => {
            print(one_line(&format!("Removed {}.", workspace.display(&plugins::remove(workspace, &name)?))))?;
        }
        Command::List { json } => match plugins::list(workspace, &mut notices::warn)? {
            plugins if json => print_json(&serde_json::json!({"plugins": plugins}))?,
            plugins if plugins.is_empty() => {
                print("No plugins; `kb plugin add` takes a folder or a git URL.")?
            }
            plugins => plugins.iter().try_for_each(print_plugin)?,
        },
    }
    Ok(Outcome::Done)
}

fn print_plugin(plugin: &Plugin) -> Result<()> {
    let version = plugin.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
    let state = if plugin.trusted { "" } else { ", off until `kb trust`" };
    let rest = one_line(&format!("{version} in {}{state}", plugin.folder));
    print(format_args!("{}{rest}", style(&plugin.name).bold()))?;
    plugin
        .description
        .iter()
        .chain(&plugin.runs)
        .try_for_each(|line| print(format_args!("    {}", one_line(line))))
}

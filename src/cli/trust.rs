//! `kb trust`.

use anyhow::{Result, ensure};
use console::style;

use super::output::{one_line, print};
use super::{Outcome, notices, terminal};
use crate::Kb;
use crate::extensions::grants;
use crate::workspace::Trust;

#[derive(clap::Args)]
pub struct Arguments {
    /// Agree without being asked
    #[arg(long, short)]
    yes: bool,
    /// Take back all that you agreed to in this workspace
    #[arg(long, conflicts_with = "yes")]
    revoke: bool,
}

pub fn run(kb: &Kb, arguments: Arguments) -> Result<Outcome> {
    let workspace = kb.workspace();
    let trust = Trust::of(&workspace.root)?;
    if arguments.revoke {
        trust.revoke_all()?;
        return print("Nothing in this workspace is trusted now.").map(|()| Outcome::Done);
    }
    let mut grants = grants::all(workspace, &mut notices::warn)?;
    grants.extend(kb.indexer().model_grants());
    let needing_trust = grants.len();
    grants.retain(|grant| !trust.covers(grant));
    if grants.is_empty() {
        print(if needing_trust == 0 {
            "Nothing here needs trust."
        } else {
            "All that is here is trusted already."
        })?;
        return Ok(Outcome::Done);
    }

    print(format_args!("{} asks for:\n", one_line(&workspace.root.to_string_lossy())))?;
    for (at, grant) in grants.iter().enumerate() {
        if at == 0 || grants[at - 1].name != grant.name {
            print(style(one_line(&grant.name)).bold())?;
        }
        // A line end separates commands, so it is shown for what it is.
        grant
            .details
            .iter()
            .try_for_each(|line| print(format_args!("    {}", one_line(&line.replace('\n', "\\n")))))?;
    }
    print("")?;
    if !arguments.yes {
        ensure!(terminal::is_attended(), "there is no terminal to ask at; add --yes to agree to the above");
        if !terminal::interruptible(|cancel| terminal::confirm("Trust these?", cancel)) {
            return print("They stay off.").map(|()| Outcome::Nothing);
        }
    }
    trust.add(&grants)?;
    print("Trusted, until they change.").map(|()| Outcome::Done)
}

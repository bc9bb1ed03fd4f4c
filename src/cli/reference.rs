//! Writes `docs/commands.md` from the help texts, so that the two cannot differ.

use std::collections::BTreeMap;

use clap::{Arg, ArgAction, Command, CommandFactory};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
const UPDATE: &str = "UPDATE_DOCS=1 cargo test --release --lib cli::reference";
const INTRODUCTION: &str = "\
This page lists every command and flag. `kb COMMAND --help` prints the same for one command, and `kb --version` prints
the version. If you are new to kb, start with [the guide](guide.md).";

#[derive(Default)]
struct Reference {
    /// Paragraphs, headings and tables, in order.
    blocks: Vec<String>,
    /// The table of each group of flags that several commands share, by its heading in `--help`.
    shared: BTreeMap<String, String>,
}

impl Reference {
    fn page() -> String {
        let mut kb = super::Arguments::command()
            .disable_help_flag(true)
            .disable_help_subcommand(true)
            .disable_version_flag(true);
        kb.build();
        let blocks = vec![
            "# Commands and flags".to_owned(),
            format!("<!-- Generated from the help texts in src/cli/. To update it: {UPDATE} -->"),
            INTRODUCTION.to_owned(),
            table("Command", visible(&kb).map(summary_row)),
            "These flags can go before or after the command:".to_owned(),
            table("Flag", kb.get_arguments().map(argument_row)),
        ];
        let mut reference = Self { blocks, ..Self::default() };
        for command in visible(&kb) {
            reference.describe(command, "kb", 2);
        }
        let Self { mut blocks, shared } = reference;
        for (heading, flags) in shared {
            blocks.extend([format!("## {heading} flags"), flags]);
        }
        blocks.join("\n\n") + "\n"
    }

    fn describe(&mut self, command: &Command, parent: &str, level: usize) {
        let name = format!("{parent} {}", command.get_name());
        let usage = command.clone().render_usage().to_string();
        self.blocks.extend([
            format!("{} {name}", "#".repeat(level)),
            about(command),
            format!("```text\n{}\n```", usage.trim_start_matches("Usage:").trim()),
        ]);
        let mut groups: BTreeMap<Option<&str>, Vec<String>> = BTreeMap::new();
        for argument in command.get_arguments().filter(|one| !one.is_global_set() && !one.is_hide_set()) {
            groups.entry(argument.get_help_heading()).or_default().push(argument_row(argument));
        }
        for (heading, rows) in groups {
            match heading {
                None => self.blocks.push(table("Argument", rows)),
                Some(heading) => self.share(&name, heading, table("Flag", rows)),
            }
        }
        for subcommand in visible(command) {
            self.describe(subcommand, &name, level + 1);
        }
    }

    fn share(&mut self, command: &str, heading: &str, flags: String) {
        let known = self.shared.entry(heading.to_owned()).or_insert_with(|| flags.clone());
        // clap gives a flattened group's heading to every flag that is declared after it.
        assert_eq!(*known, flags, "`{command}` has other flags under \"{heading}\" than an earlier command");
        let label = format!("{} flags", heading.to_lowercase());
        self.blocks.push(format!("It also takes the [{label}](#{}).", label.replace(' ', "-")));
    }
}

fn visible(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set())
}

fn about(command: &Command) -> String {
    let about = command.get_about().unwrap_or_else(|| panic!("`{}` has no help text", command.get_name()));
    format!("{about}.")
}

fn summary_row(command: &Command) -> String {
    row(&format!("[`kb {0}`](#kb-{0})", command.get_name()), &about(command))
}

fn argument_row(argument: &Arg) -> String {
    let help = argument.get_help().unwrap_or_else(|| panic!("`{argument}` has no help text"));
    let mut sentences = vec![format!("{help}.")];
    // A switch has the values `true` and `false`, which nobody types.
    if argument.get_action().takes_values() {
        let values = Vec::from_iter(argument.get_possible_values().iter().map(|value| {
            let meaning = value.get_help().map(|help| format!(" ({help})")).unwrap_or_default();
            format!("`{}`{meaning}", value.get_name())
        }));
        if !values.is_empty() {
            sentences.push(format!("One of {}.", values.join(", ")));
        }
        if let Some(default) = argument.get_default_values().first() {
            sentences.push(format!("The default is `{}`.", default.to_string_lossy()));
        }
    }
    if matches!(argument.get_action(), ArgAction::Append) && !argument.is_positional() {
        sentences.push("You can repeat this flag.".to_owned());
    }
    // clap shows only the long name of a flag that has both.
    let short = argument.get_long().and(argument.get_short()).map(|short| format!("`-{short}`, "));
    row(&format!("{}`{argument}`", short.unwrap_or_default()), &sentences.join(" "))
}

fn row(name: &str, meaning: &str) -> String {
    format!("| {} | {} |", name.replace('|', "\\|"), meaning.replace('|', "\\|"))
}

fn table(heading: &str, rows: impl IntoIterator<Item = String>) -> String {
    let header = [row(heading, "Meaning"), "|---|---|".to_owned()];
    Vec::from_iter(header.into_iter().chain(rows)).join("\n")
}

#[test]
fn the_page_of_commands_matches_the_help_texts() {
    let page = Reference::page();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, &page).unwrap();
    }
    let is_current = std::fs::read_to_string(PAGE).is_ok_and(|saved| saved == page);
    assert!(is_current, "docs/commands.md is out of date; run `{UPDATE}`");
}

//! `kb symbol` and `kb outline`.

use anyhow::Result;
use console::style;

use super::output::{heading_of, link_to, note_snapshots_of, one_line, print, print_json};
use super::read::from_here;
use super::{Outcome, notices, snippet};
use crate::location::Location;
use crate::outline::{self, OutlineEntry};
use crate::search::Filter;
use crate::symbol::{self, Defined, Symbol, Use, UseKind};
use crate::text::counted;
use crate::{Hit, Kb};

/// Of a longer doc comment, a terminal shows the start.
const MOST_DOC_LINES: usize = 12;

#[derive(clap::Args)]
pub struct SymbolArguments {
    /// The name to find, such as load_config; case matters. Pool.drain and Pool::drain pick one type's definition
    name: String,
    /// Look only in the files that match, such as `src` or `*.rs`. A leading ! leaves them out instead
    #[arg(short, long = "glob", value_name = "GLOB")]
    globs: Vec<String>,
    /// Print the definitions and uses as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct OutlineArguments {
    /// The indexed file or the folder to outline
    #[arg(default_value = ".")]
    path: String,
    /// Print the entries as JSON
    #[arg(long)]
    json: bool,
}

pub fn symbol(kb: &Kb, arguments: SymbolArguments) -> Result<Outcome> {
    let symbol = symbol::find(kb.corpus(), &arguments.name, &Filter::new(kb.workspace(), &arguments.globs)?)?;
    if arguments.json {
        print_json(&symbol)?;
    } else {
        if symbol.definitions.is_empty() {
            notices::note(&one_line(&symbol.advice()));
        }
        if !symbol.is_empty() {
            print(render(kb, &symbol).join("\n"))?;
            let definitions = symbol.definitions.iter().map(|one| &one.hit);
            note_snapshots_of(definitions.chain(symbol.uses.iter().map(|one| &one.hit)));
        }
    }
    Ok(Outcome::found(!symbol.is_empty()))
}

fn render(kb: &Kb, symbol: &Symbol) -> Vec<String> {
    let (mut lines, width) = (Vec::new(), snippet::width());
    for Defined { hit, kind, name_line, body_end_line } in &symbol.definitions {
        let place = link_to(kb, &Location { end_line: *body_end_line, ..hit.location() });
        lines.push(format!("{place}  {} {}", kind.name(), style(one_line(&hit.title)).bold()));
        let cut = (hit.start_line + MOST_DOC_LINES).min(*name_line)..*name_line;
        let after_docstring = name_line + 2 * MOST_DOC_LINES;
        for line in &hit.snippet {
            match line.number {
                number if (number == cut.start && !cut.is_empty()) || number == after_docstring => {
                    lines.push(format!("{:>6}", "…"))
                }
                number if cut.contains(&number) || number > after_docstring => {}
                _ => lines.push(snippet::render(line, width)),
            }
        }
        lines.push(String::new());
    }
    let (comments, uses): (Vec<&Use>, _) = symbol.uses.iter().partition(|one| one.kind == UseKind::Comment);
    let headings = [
        format!("{}, matched by name and not by type", counted(uses.len(), "use")),
        format!("{} in comments", counted(comments.len(), "mention")),
    ];
    for (uses, heading) in [uses, comments].into_iter().zip(headings).filter(|(uses, _)| !uses.is_empty()) {
        lines.push(style(heading).underlined().to_string());
        let hits: Vec<&Hit> = uses.into_iter().map(|one| &one.hit).collect();
        for together in
            hits.chunk_by(|a, b| (&a.collection, &a.path, &a.title) == (&b.collection, &b.path, &b.title))
        {
            lines.push(heading_of(kb, together[0]));
            lines.extend(
                together.iter().flat_map(|hit| &hit.snippet).map(|line| snippet::render(line, width)),
            );
        }
        lines.push(String::new());
    }
    lines.pop();
    lines
}

pub fn outline(kb: &Kb, arguments: OutlineArguments) -> Result<Outcome> {
    let outline = outline::of(kb.corpus(), &from_here(kb, &arguments.path))?;
    if arguments.json {
        print_json(&outline)?;
    } else if outline.entries.is_empty() {
        notices::note(&format!("{} has no definitions or headings.", one_line(&arguments.path)));
    } else {
        print(outline.entries.iter().map(|entry| render_entry(kb, entry)).collect::<Vec<_>>().join("\n"))?;
    }
    Ok(Outcome::found(!outline.entries.is_empty()))
}

fn render_entry(kb: &Kb, entry: &OutlineEntry) -> String {
    let (location, title) = (entry.location(), one_line(&entry.title));
    let line = match entry.referrers {
        Some(count) => format!("{}  {}  {title}", style(format!("{count:>4}")).dim(), link_to(kb, &location)),
        None => {
            let lines = style(format!("{:>11}", location.lines())).green();
            format!(
                "{lines}  {}{} {}",
                "  ".repeat(entry.depth),
                style(&entry.kind).dim(),
                style(title).bold()
            )
        }
    };
    line.trim_end().to_owned()
}

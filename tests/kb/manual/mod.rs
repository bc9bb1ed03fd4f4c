//! The manual is true: its examples work, its links lead somewhere, and the README says what the other pages say.
//!
//! "The manual's examples" in docs/architecture.md says how to write an example.

mod page;
mod parsing;
mod samples;
mod session;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;
use regex::Regex;

use crate::harness::Project;
use page::{Block, Page, READMES, in_repository};

fn faults_in_examples(page: &Page) -> Vec<String> {
    let blocks = page.blocks.iter().map(|block| (&block.text, check(page, block)));
    let mentions =
        page.spans.iter().filter_map(|span| Some((span, parsing::parse_mention(span.strip_prefix("kb ")?))));
    let faults =
        blocks.chain(mentions).filter_map(|(text, result)| Some(format!("{text}\n{:#}", result.err()?)));
    faults.chain(session::faults(page)).map(|fault| format!("== {}: {fault}", page.path)).collect()
}

fn check(page: &Page, block: &Block) -> Result<()> {
    match (block.language.as_str(), &block.file) {
        (_, Some(file)) => samples::load(page, file, &block.text)?,
        // These are run together, since each may build on the last.
        ("console", None) => {}
        ("sh", None) => parsing::parse_script(&block.text)?,
        ("rust,no_run", None) => {
            let library = std::fs::read_to_string(in_repository("src/lib.rs"))?;
            ensure!(
                library.contains(&format!("(\"../{}\")", page.path)),
                "src/lib.rs has no doc test of this page"
            );
        }
        ("text", None) => ensure!(!block.text.contains("$ kb"), "a command belongs in a `console` block"),
        (language, None) => bail!("nothing checks a block of `{language}` that names no file"),
    }
    Ok(())
}

#[test]
fn every_example_works() {
    let faults: Vec<_> = Page::all().par_iter().flat_map(faults_in_examples).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_stale_example_of_any_kind_is_noticed() {
    for (text, fault) in [
        ("```console\n$ echo one; echo two\none\n```", "printed something else"),
        ("```console\n$ kb search --fast refund\n```", "exited with 2"),
        ("```sh\nkb search --fast refund\n```", "--fast"),
        ("```sh\nbench/gone.py\n```", "bench/gone.py: No such file"),
        ("Run `kb serach`.", "unrecognized subcommand"),
        ("```toml kb.toml\nsorces = []\n```", "unknown"),
        ("```json .agents/mcp.json\n{\"mcpServers\": {\"db\": {\"comand\": \"db\"}}}\n```", "is skipped"),
        ("```toml\nsources = []\n```", "nothing checks"),
        ("```rust,no_run\nlet unchecked = 1;\n```", "no doc test"),
    ] {
        let faults = faults_in_examples(&Page::of("docs/stale.md", text));
        assert!(matches!(&faults[..], [only] if only.contains(fault)), "{text}\n{faults:?}");
    }
}

#[test]
fn the_other_pages_support_each_claim_of_the_readme() {
    let pages = Page::all();
    let english = pages.iter().filter(|page| page.path != "README.zh.md");
    let project = Project::new(&Vec::from_iter(english.map(|page| (&*page.path, &*page.text))));
    project.run(&["index", "docs"]).succeeded();
    let run = project.run(&["verify", "--file", "README.md", "--failures"]);
    assert_eq!(run.status, 0, "{}{}", run.stdout, run.stderr);
}

#[test]
fn the_readmes_have_the_same_figures_and_links() {
    let figure = Regex::new(r"[0-9]*\.[0-9]+|[0-9]+ MB").unwrap();
    let [english, chinese] = READMES.map(Page::read).map(|mut page| {
        page.links.retain(|link| !READMES.contains(&link.as_str()));
        (Vec::from_iter(figure.find_iter(&page.text).map(|found| found.as_str().to_owned())), page.links)
    });
    assert_eq!(english, chinese);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in Page::all().into_iter().chain([Page::read("CHANGELOG.md")]) {
        for link in &page.links {
            let (path, anchor) = link.split_once('#').unwrap_or((link.as_str(), ""));
            let own = in_repository(&page.path);
            let target = if path.is_empty() { own } else { own.with_file_name(path) };
            let has_anchor = || Page::read(target.to_str().unwrap()).anchors.iter().any(|one| one == anchor);
            if !(target.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {link}", page.path));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_index_lists_every_page() {
    let (index, pages) = (Page::read("docs/README.md"), Page::all());
    let names = pages.iter().filter_map(|page| page.path.strip_prefix("docs/"));
    let unlisted = Vec::from_iter(
        names.filter(|name| *name != "README.md" && !index.links.iter().any(|link| link == name)),
    );
    assert!(unlisted.is_empty(), "{unlisted:?}");
}

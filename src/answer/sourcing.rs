//! Where `kb verify` looks for a claim's evidence when no source is named: in what a search finds, in the
//! definitions of the names that the claim uses, and in the project's manifest.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::check::{CheckedClaim, Literals, Verdict};
use super::claims::{Claim, Placed};
use super::evidence::{Evidence, Passage};
use super::{Citation, prompt};
use crate::chunk::{Chunk, chunks_within};
use crate::collection::{Corpus, Editions};
use crate::platform::PathExt;
use crate::remark::{Remark, remark};
use crate::search::{self, Filter, Mode, Purpose, Ranked, SearchOptions, is_changelog};
use crate::source::{content_digest, stem};
use crate::symbol::{self, Defined, Symbol};

/// What bears a claim is nearly always in one of the first hits, and more would only add figures to match by chance.
const HITS_WEIGHED: usize = 4;
/// Some hits are dropped: those from the text's own file, and those about another project.
const HITS_SEARCHED: usize = 30;
/// The start of a long claim says what it is about.
const LONGEST_QUERY: usize = 600;
const MOST_DEFINITIONS: usize = 2;
/// A signature, its documentation and the start of its body.
const MOST_DEFINITION_LINES: usize = 60;
const MOST_MANIFEST_LINES: usize = 200;
const MANIFESTS: [&str; 8] = [
    "Cargo.toml",
    "pyproject.toml",
    "setup.cfg",
    "package.json",
    "go.mod",
    "pom.xml",
    "composer.json",
    "Gemfile",
];
/// These speak for their own folder alone, as a manifest does.
const LICENCES: [&str; 4] = ["LICENSE", "LICENCE", "COPYING", "NOTICE"];
const BORROWED_FOLDERS: [&str; 5] = ["vendor", "vendored", "third_party", "third-party", "node_modules"];

static PAST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:was|were|since|added|removed|dropped|fixed|introduced|released?|versions?|deprecated)\b|版本|已|曾")
        .expect("the pattern is valid")
});

pub struct Sourcing<'a> {
    pub corpus: &'a Corpus,
    /// The file that the text is from.
    pub origin: Option<PathBuf>,
    /// Whether the guards let a model see a chunk, where one will.
    pub may_quote: &'a dyn Fn(&str, &Chunk) -> bool,
}

pub struct Sourced {
    pub evidence: Evidence,
    pub editions: Editions,
    pub caveats: Vec<Remark>,
}

impl Sourcing<'_> {
    /// The same file may have another name, through a link or in a collection, or have been published.
    pub fn is_origin(&self, path: &str) -> bool {
        let corpus = self.corpus;
        self.origin.as_ref().is_some_and(|origin| match corpus.file_on_disk(path) {
            Some(file) => file.canonical().is_ok_and(|file| file == *origin),
            None => content_digest(&corpus.workspace, &corpus.workspace.display(origin))
                .is_ok_and(|digest| corpus.is_unchanged(path, digest)),
        })
    }

    pub fn evidence_for(&self, Placed { heading, claim, .. }: &Placed) -> Result<Sourced> {
        let (corpus, text) = (self.corpus, claim.plain_text());
        let query = format!("{text} {heading}");
        // In a named collection, no glob can be counted on to leave out the text's own file.
        let own_file = self.origin.as_ref().filter(|_| corpus.names().next().is_none());
        let without =
            |file| format!("!/{}", globset::escape(corpus.workspace.display(file).trim_start_matches('/')));
        let options = SearchOptions {
            limit: if self.origin.is_some() { HITS_SEARCHED } else { HITS_WEIGHED },
            // The reranker learned from questions, and would cost more than the check itself.
            reranker: Some("none".to_owned()),
            globs: Vec::from_iter(own_file.map(|file| without(file.as_path()))),
            is_plain_text: true,
            ..SearchOptions::default()
        };
        let found = search::search(corpus, start_of(&query), &options, Purpose::Evidence)?;
        // A page says how things are now, unless it speaks of the past. A changelog has all that ever was so.
        let wants_history = self.origin.is_none() || PAST.is_match(&text);
        let counts = |path: &str| {
            !self.is_origin(path)
                && !self.is_about_another(path, &text)
                && (wants_history || !is_changelog(stem(path)))
        };
        // A page often repeats a line of another, which search by meaning ranks below passages on the whole subject.
        let by_words = SearchOptions { mode: Mode::Keyword, ..options };
        let repeated = self
            .origin
            .as_ref()
            .map(|_| search::search(corpus, start_of(&text), &by_words, Purpose::Evidence))
            .transpose()?;
        let mut hits: Vec<&Ranked> = Vec::new();
        for found in [&found].into_iter().chain(&repeated) {
            let allowed = found
                .ranked
                .iter()
                .filter(|hit| counts(&hit.path) && (self.may_quote)(&hit.path, &hit.chunk));
            for hit in allowed.take(HITS_WEIGHED) {
                if !hits.iter().any(|known| known.path == hit.path && known.chunk == hit.chunk) {
                    hits.push(hit);
                }
            }
        }
        let mut evidence = prompt::merged(&hits);

        let symbols =
            Literals::of_prose(&claim.text).identifiers.into_iter().filter_map(|name| self.symbol(&name));
        let definitions =
            symbols.flat_map(|symbol| symbol.definitions.into_iter().next()).take(MOST_DEFINITIONS);
        let mut places: Vec<_> = definitions.map(|definition| place_of(&definition)).collect();
        // A text that is a project's own file speaks of that project.
        if self.origin.is_some() {
            let view = corpus.view()?;
            let paths = view.snapshot.catalog.files.iter().map(|file| &file.path);
            let manifests = paths.filter(|path| MANIFESTS.contains(&file_name(path)) && counts(path));
            places
                .extend(manifests.take(MOST_DEFINITIONS).map(|path| (path.clone(), 1, MOST_MANIFEST_LINES)));
        }
        for passage in
            places.into_iter().filter(|(path, ..)| counts(path)).filter_map(|place| self.passage(place))
        {
            evidence.add(passage);
        }
        Ok(Sourced { evidence, editions: found.editions, caveats: found.caveats })
    }

    /// An example is no copy of any file. It holds if the code has each function, member and argument that it uses.
    pub fn check_example(&self, example: &Claim) -> Option<CheckedClaim> {
        static STRING_OR_NAME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#""[^"\n]*"|'[^'\n]*'|(?:#|//) .*|[\w)\]]\.([A-Za-z_]\w*)|([A-Za-z_]\w*)\(|[(,] ?([a-z_]\w*)=[^=]"#)
                .expect("the pattern is valid")
        });
        let code = example.plain_text();
        let mut names: BTreeSet<_> = STRING_OR_NAME
            .captures_iter(&code)
            .filter_map(|found| found.iter().skip(1).flatten().next())
            .map(|name| name.as_str())
            .collect();
        // What the example defines is its own.
        names.retain(|name| {
            !["def", "fn", "function", "class", "func"]
                .iter()
                .any(|word| code.contains(&format!("{word} {name}")))
        });
        let mut definitions = Vec::new();
        for name in names {
            let Some(symbol) = self.symbol(name) else {
                let reason = remark!("no indexed code has `{name}`", name);
                return Some(CheckedClaim::new(&example.text, Verdict::Unsupported, reason, Vec::new()));
            };
            definitions.extend(
                symbol.definitions.first().map(|one| (one.hit.location().path, one.name_line, one.name_line)),
            );
        }
        let cite = |Passage { path, chunks }: Passage| {
            chunks.first().map(|chunk| Citation::of(0, &path, chunk, 0..chunk.text.len()))
        };
        let citations: Vec<_> =
            definitions.into_iter().filter_map(|place| cite(self.passage(place)?)).collect();
        let reason = remark!("the code has each name that it uses");
        (!citations.is_empty())
            .then(|| CheckedClaim::new(&example.text, Verdict::Supported, reason, citations))
    }

    fn symbol(&self, name: &str) -> Option<Symbol> {
        let filter = Filter::new(&self.corpus.workspace, &[]).ok()?;
        symbol::find(self.corpus, name.trim_end_matches("()"), &filter)
            .ok()
            .filter(|symbol| !symbol.is_empty())
    }

    fn passage(&self, (path, start_line, end_line): (String, usize, usize)) -> Option<Passage> {
        let document = self.corpus.read_document(&path).ok()?;
        let mut chunks = chunks_within(&document, start_line, end_line);
        chunks.retain(|chunk| (self.may_quote)(&path, chunk));
        (!chunks.is_empty()).then_some(Passage { path, chunks })
    }

    /// Another library's licence says nothing of this one's, unless the claim names that library's folder.
    fn is_about_another(&self, path: &str, claim: &str) -> bool {
        let (Some(origin), Some((folder, name))) = (&self.origin, path.rsplit_once('/')) else {
            return false;
        };
        let speaks_for_folder = MANIFESTS.contains(&name)
            || LICENCES.iter().any(|licence| name.to_uppercase().starts_with(licence))
            || folder.split('/').any(|part| BORROWED_FOLDERS.contains(&part));
        let holds_origin = || {
            let folder = self.corpus.file_on_disk(path).and_then(|file| file.parent()?.canonical().ok());
            folder.is_none_or(|folder| origin.starts_with(folder))
        };
        let is_named = || {
            claim
                .split(|c: char| !c.is_alphanumeric() && !"-_".contains(c))
                .any(|word| word.eq_ignore_ascii_case(file_name(folder)))
        };
        speaks_for_folder && !holds_origin() && !is_named()
    }
}

fn place_of(Defined { hit, body_end_line, .. }: &Defined) -> (String, usize, usize) {
    (hit.location().path, hit.start_line, (*body_end_line).min(hit.start_line + MOST_DEFINITION_LINES))
}

fn start_of(query: &str) -> &str {
    query.char_indices().nth(LONGEST_QUERY).map_or(query, |(end, _)| &query[..end])
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

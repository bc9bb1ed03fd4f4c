//! Where is a name defined, and where is it used? It matches by name, and knows nothing of types.
//!
//! That needs no parsing: the postings say which chunks may hold the name, and each chunk has kept its
//! definitions and comments. To tell what a name calls, or what inherits from it, the files concerned are parsed.

mod callees;
mod name;
mod question;
mod source_file;
mod subtypes;

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use anyhow::Result;
use rayon::prelude::*;
use regex::Regex;
use serde::{Serialize, Serializer};

pub use callees::{Callee, callees};
pub use name::{Name, occurrences, possible_holders};
pub use question::{Question, Wanted};
pub use subtypes::{is_go, subtypes};

use crate::chunk::{Chunk, Definition, DefinitionKind, TITLE_SEPARATOR, definition_terms};
use crate::collection::{Corpus, View};
use crate::location::Location;
use crate::remark::Remark;
use crate::search::snippet::Line;
use crate::search::{Filter, Hit, is_test_or_example};
use crate::source::{Division, may_be_code};
use crate::store::{ChunkId, Field, FileEntry, Snapshot};
use crate::text::{Analyzer, lines_with_ranges, symbol_key};

/// What follows a name that is called: any type arguments or a macro's `!`, and a bracket.
static CALL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:(?:::)?<[^()\n]*>|\?\.)? ?\(|^![(\[{]").expect("the pattern is valid"));

/// In both lists, tests and examples come last.
#[derive(Default, Serialize)]
pub struct Symbol {
    pub name: String,
    pub definitions: Vec<Defined>,
    /// One for each line.
    pub uses: Vec<Use>,
    /// Where nothing defines the name: the names that are defined, and differ from it only in case or underscores.
    /// Each has the files that define it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty", serialize_with = "names_alone")]
    pub similar: Similar,
    /// What it may lack, and why.
    #[serde(skip)]
    pub caveats: Vec<Remark>,
}

type Similar = BTreeMap<String, Vec<String>>;

fn names_alone<S: Serializer>(similar: &Similar, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(similar.keys())
}

/// The hit is a definition's doc comment and signature.
#[derive(Serialize)]
pub struct Defined {
    #[serde(flatten)]
    pub hit: Hit,
    pub kind: DefinitionKind,
    /// The line that has its name.
    pub name_line: usize,
    /// The last line of the whole definition.
    pub body_end_line: usize,
}

/// The hit is one line, and its title the definitions that enclose it.
#[derive(Serialize)]
pub struct Use {
    #[serde(flatten)]
    pub hit: Hit,
    pub kind: UseKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum UseKind {
    Call,
    /// Any other use in code.
    Reference,
    Comment,
}

impl Symbol {
    pub fn is_empty(&self) -> bool {
        self.definitions.is_empty() && self.uses.is_empty()
    }

    /// What to tell someone who got no definition.
    pub fn advice(&self) -> String {
        match Vec::from_iter(self.similar.keys().map(String::as_str)).join(", ") {
            similar if similar.is_empty() => format!("No definition of {} is indexed.", self.name),
            similar => format!("No definition of {} is indexed. Did you mean {similar}?", self.name),
        }
    }
}

/// The definitions and uses of a name in the source and data files that the filter allows, as they are now.
/// A qualifier, as in `Pool.drain`, narrows the definitions and not the uses.
pub fn find(corpus: &Corpus, name: &str, filter: &Filter) -> Result<Symbol> {
    let parsed = Name::parse(name)?;
    let mut view = corpus.view()?;
    let (allowed, warning) = filter.allowed_files(&view, &HashSet::new())?;
    warning.into_iter().for_each(|warning| corpus.add_caveat(&mut view, warning));
    let snapshot = &view.snapshot;
    let mut ids = possible_holders(snapshot, &mut Analyzer::default(), &parsed.own)?;
    let file_of = |id: ChunkId| &snapshot.catalog.files[snapshot.file(id)];
    ids.retain(|&id| allowed[snapshot.file(id)] && may_be_code(&file_of(id).path));
    // Reading in the order of ids finds neighbours in the same block of the store.
    let files: Vec<_> = ids.chunk_by(|&a, &b| snapshot.file(a) == snapshot.file(b)).collect();
    // Reading a collection's file may bring its index up to date, under a lock that rayon's threads must not wait for.
    let least_per_thread = if corpus.names().next().is_some() { usize::MAX } else { 1 };
    let found = files
        .par_iter()
        .with_min_len(least_per_thread)
        .map(|ids| in_file(corpus, &view, file_of(ids[0]), ids, &parsed));

    let mut symbol =
        Symbol { name: name.trim().to_owned(), caveats: view.caveats.clone(), ..Symbol::default() };
    for (definitions, uses) in found.collect::<Result<Vec<_>>>()? {
        symbol.definitions.extend(definitions);
        symbol.uses.extend(uses);
    }
    if symbol.definitions.is_empty() {
        symbol.similar = similar_names(snapshot, &parsed.own, &allowed)?;
        symbol.similar.remove(&symbol.name);
    }
    put_in_order(&mut symbol);
    Ok(symbol)
}

/// From the file itself, if it has changed since it was indexed.
fn in_file(
    corpus: &Corpus,
    view: &View,
    file: &FileEntry,
    ids: &[ChunkId],
    name: &Name,
) -> Result<(Vec<Defined>, Vec<Use>)> {
    let snapshot = view.editions().of(&file.path);
    let hit = |(start_line, end_line), title: String, text: String| {
        let location =
            Location { path: file.path.clone(), start_line, end_line, division: Division::default() };
        let marked = |(line, number): (&str, usize)| Line {
            number,
            matches: occurrences(line, &name.own).collect(),
            text: line.to_owned(),
        };
        let snippet = dedented(&text).zip(start_line..).map(marked).collect();
        Hit { snippet, snapshot: snapshot.clone(), ..Hit::at(&location, &title, text) }
    };
    let look_through = |chunks: Vec<Chunk>| {
        let (mut defined, mut uses) = (Vec::new(), Vec::new());
        for chunk in &chunks {
            defined.extend(definitions_in(&file.path, chunk, name));
            for (line, text, kind) in uses_in(chunk, &name.own) {
                uses.push(Use { kind, hit: hit((line, line), enclosing(chunk, line), text.to_owned()) });
            }
        }
        (defined, uses)
    };
    let (mut defined, mut uses) =
        look_through(ids.iter().map(|&id| view.snapshot.chunk(id)).collect::<Result<_>>()?);
    let is_doubted = view.doubts(view.snapshot.file(ids[0]));
    if defined.is_empty() && !is_doubted && (uses.is_empty() || corpus.is_unchanged(&file.path, file.digest))
    {
        return Ok((Vec::new(), uses));
    }
    // A doc comment may start in an earlier chunk.
    let Ok(document) = corpus.read_document(&file.path) else { return Ok(Default::default()) };
    if is_doubted || document.digest != file.digest {
        corpus.suspect();
        (defined, uses) = look_through(crate::chunk::chunks(&document));
    }
    let lines: Vec<_> = document.text.split('\n').collect();
    let defined = defined.into_iter().map(|(title, definition)| {
        let Definition { kind, start_line, name_line, head_end_line, end_line, .. } = definition;
        let text = lines.get(start_line - 1..head_end_line).unwrap_or_default().join("\n");
        Defined {
            kind,
            name_line,
            body_end_line: end_line,
            hit: hit((start_line, head_end_line), title, text),
        }
    });
    Ok((defined.collect(), uses))
}

/// Each with its title, after those of the definitions around it.
fn definitions_in(path: &str, chunk: &Chunk, name: &Name) -> Vec<(String, Definition)> {
    let (mut trail, mut found) = (Vec::new(), Vec::new());
    for definition in &chunk.definitions {
        trail.truncate(definition.depth);
        trail.push(&*definition.title);
        if definition.name() == name.own
            && definition.kind != DefinitionKind::Implementation
            && (chunk.start_line..=chunk.end_line).contains(&definition.name_line)
        {
            let title = trail.join(TITLE_SEPARATOR);
            if name.qualifies(path, &title) {
                found.push((title, definition.clone()));
            }
        }
    }
    found
}

/// The number, text and kind of each line that has the name, but for the heads of its definitions.
fn uses_in<'a>(chunk: &'a Chunk, name: &str) -> Vec<(usize, &'a str, UseKind)> {
    let is_in_head = |line: usize| {
        chunk.definitions.iter().any(|definition| {
            (definition.start_line..=definition.name_line).contains(&line)
                && definition.kind != DefinitionKind::Implementation
                && definition.name() == name
        })
    };
    let kind = |span: Range<usize>| match chunk.comments.iter().any(|comment| comment.contains(&span.start)) {
        true => UseKind::Comment,
        false if CALL.is_match(&chunk.text[span.end..]) && !is_in_string(&chunk.text[..span.start]) => {
            UseKind::Call
        }
        false => UseKind::Reference,
    };
    let of_line = |((range, text), line): ((Range<usize>, &'a str), usize)| {
        let spans = occurrences(text, name).map(|span| range.start + span.start..range.start + span.end);
        let kind = spans.map(kind).min().filter(|_| !is_in_head(line))?;
        Some((line, text.trim_end(), kind))
    };
    lines_with_ranges(&chunk.text).zip(chunk.start_line..).filter_map(of_line).collect()
}

/// Whether the line so far leaves a double quote open. Braces in a string may hold code, as in `f"{total()}"`.
fn is_in_string(before: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default();
    let line = line.replace(r"\\", "").replace("\\\"", "").replace("'\"'", "");
    let string = line.rsplit('"').next().unwrap_or_default();
    line.matches('"').count() % 2 == 1
        && string.rfind(['{', '`']) <= string.rfind('}')
        && !string.contains("$(")
}

/// The titles of the definitions around a line. A data file has only its chunk's keys.
fn enclosing(chunk: &Chunk, line: usize) -> String {
    if chunk.definitions.is_empty() {
        return chunk.title.clone();
    }
    let mut trail = Vec::new();
    for definition in chunk.definitions.iter().filter(|one| (one.start_line..=one.end_line).contains(&line)) {
        trail.truncate(definition.depth);
        trail.push(&*definition.title);
    }
    trail.join(TITLE_SEPARATOR)
}

/// The lines of some code, without the indentation that they share.
pub fn dedented(text: &str) -> impl Iterator<Item = &str> {
    let indentation = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let common = text.lines().filter(|line| !line.trim().is_empty()).map(indentation).min().unwrap_or(0);
    text.lines().map(move |line| line.get(common..).unwrap_or_default())
}

fn similar_names(snapshot: &Snapshot, name: &str, allowed: &[bool]) -> Result<Similar> {
    const MOST_READ: usize = 5;
    let (key, mut definers, mut names) = (symbol_key(name), Vec::new(), Similar::new());
    for term in definition_terms(&key) {
        snapshot.for_each_posting(Field::Symbol, &term, |posting| {
            definers.extend(allowed[posting.file].then_some(posting.id));
        })?;
    }
    definers.sort_by_key(|&id| (snapshot.file(id), snapshot.start_line(id)));
    for id in definers.into_iter().take(MOST_READ) {
        let chunk = snapshot.chunk(id)?;
        let alike = chunk.own_definitions().filter(|definition| symbol_key(definition.name()) == key);
        let path = &snapshot.catalog.files[snapshot.file(id)].path;
        for definition in alike {
            names.entry(definition.name().to_owned()).or_default().push(path.clone());
        }
    }
    Ok(names)
}

fn put_in_order(Symbol { definitions, uses, .. }: &mut Symbol) {
    let place = |hit: &Hit| (is_test_or_example(&hit.path, &hit.title), hit.location().path, hit.start_line);
    definitions.sort_by_cached_key(|one| {
        let (is_test, path, line) = place(&one.hit);
        (is_test, !one.kind.defines_name(), one.kind.is_minor(), path, line)
    });
    uses.sort_by_cached_key(|one| (one.kind == UseKind::Comment, place(&one.hit)));
    // A very long line is in several chunks.
    definitions.dedup_by(|a, b| a.hit.location() == b.hit.location() && a.hit.title == b.hit.title);
    uses.dedup_by(|a, b| a.hit.location() == b.hit.location());
}

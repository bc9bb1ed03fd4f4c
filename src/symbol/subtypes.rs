//! What inherits from a class, or implements an interface?

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::source_file::SourceFile;
use super::{Name, Symbol, find, occurrences, possible_holders};
use crate::chunk::{Chunk, Definition, DefinitionKind, Reference};
use crate::collection::{Corpus, View};
use crate::search::{Filter, Hit, is_test_or_example};
use crate::source::{FileType, Language};
use crate::text::Analyzer;

/// A line that may open a class without a name, in Java, JavaScript, Kotlin or PHP.
static ANONYMOUS_CLASS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(new|class|object) .*\{").expect("the pattern is valid"));

/// A type whose subtypes are yet to be found.
struct Base {
    name: Name,
    /// Where it is defined, if it was found as a subtype itself.
    path: Option<String>,
}

/// A type that has a base's name.
struct Namesake<'a> {
    path: &'a str,
    /// Its path and the definitions near it, in lower case. Whatever can qualify its name is among these.
    surroundings: String,
}

/// Those that name the symbol as a base, and then theirs in turn. Tests and examples come last.
/// Each hit is the line that makes one a subtype, and has its title.
pub fn subtypes(corpus: &Corpus, symbol: &Symbol, filter: &Filter) -> Result<Vec<Hit>> {
    let view = corpus.view()?;
    let (allowed, _) = filter.allowed_files(&view, &HashSet::new())?;
    let mut found = implicit_in_go(corpus, &view, symbol, filter)?;
    let (mut waiting, mut seen) =
        (VecDeque::from([Base { name: Name::parse(&symbol.name)?, path: None }]), HashSet::new());
    waiting.extend(found.iter().map(|hit| Base::found(&hit.title, &hit.location().path)));
    let mut parsed = HashMap::new();
    while let Some(base) = waiting.pop_front() {
        let (paths, namesakes) = mentions(&view, &allowed, &base.name.own)?;
        for path in paths.into_iter().filter(|path| base.is_meant_in(path, &namesakes)) {
            let read = || {
                let file = SourceFile::read(corpus, &view, path)?;
                Some((file.relations(|_| true), file))
            };
            let Some((owners, file)) = &*parsed.entry(path).or_insert_with(read) else { continue };
            for owner in owners {
                let Definition { kind, name_line, .. } = owner.definition;
                // A class without a name is listed under the function or field that it is in.
                let is_named = may_have_bases(&owner.definition);
                for named in owner.bases.iter().filter(|named| base.is(named, &namesakes)) {
                    if !seen.insert((
                        path,
                        if is_named { name_line } else { named.line },
                        owner.title.clone(),
                    )) {
                        continue;
                    }
                    found.push(file.line(named.line, &owner.title));
                    // In Rust, a struct called `Error` is not what `impl Error for` means.
                    let is_rust = FileType::of(path) == FileType::Code(Language::Rust);
                    if is_named && (kind == DefinitionKind::Interface || !is_rust) {
                        waiting.push_back(Base::found(owner.definition.name(), path));
                    }
                }
            }
        }
    }
    found.sort_by_cached_key(|hit| is_test_or_example(&hit.path, &hit.title));
    Ok(found)
}

impl Base {
    fn found(name: &str, path: &str) -> Self {
        Self { name: Name { own: name.to_owned(), qualifier: None }, path: Some(path.to_owned()) }
    }

    /// Of several types with one name, a file means its own, or else the one whose path is most like its own.
    fn is_meant_in(&self, path: &str, namesakes: &[Namesake]) -> bool {
        let likeness =
            |other: &str| path.split('/').zip(other.split('/')).take_while(|(a, b)| a == b).count();
        self.path.as_deref().is_none_or(|own| {
            namesakes.len() < 2 || namesakes.iter().all(|other| likeness(other.path) <= likeness(own))
        })
    }

    /// `django.Model` is not the `Model` that was asked for as `peewee.Model`, or that was found in `shop/base.py`.
    fn is(&self, named: &Reference, namesakes: &[Namesake]) -> bool {
        let fits = |qualifier: &String| match (&self.path, &self.name.qualifier) {
            (Some(own), _) => namesakes
                .iter()
                .any(|one| one.path == own && one.surroundings.contains(&qualifier.to_lowercase())),
            (None, asked) => asked.as_ref().is_none_or(|asked| asked == qualifier),
        };
        named.name == self.name.own && named.qualifier.as_ref().is_none_or(fits)
    }
}

fn may_have_bases(definition: &Definition) -> bool {
    !definition.kind.is_callable() && definition.kind != DefinitionKind::Field
}

/// The files in which the name may be a base, which are all that need parsing. And the types of that name.
fn mentions<'a>(
    view: &'a View,
    allowed: &[bool],
    name: &str,
) -> Result<(BTreeSet<&'a str>, Vec<Namesake<'a>>)> {
    let (snapshot, mut paths, mut namesakes) = (&view.snapshot, BTreeSet::new(), Vec::new());
    for id in possible_holders(snapshot, &mut Analyzer::default(), name)? {
        let path = &*snapshot.catalog.files[snapshot.file(id)].path;
        if !allowed[snapshot.file(id)] || !matches!(FileType::of(path), FileType::Code(_)) {
            continue;
        }
        let chunk = snapshot.chunk(id)?;
        let mut lines = chunk.text.lines().zip(chunk.start_line..);
        let may_inherit =
            |text: &str, line: usize| is_in_type(&chunk, line) || ANONYMOUS_CLASS.is_match(text);
        if lines.any(|(text, line)| occurrences(text, name).next().is_some() && may_inherit(text, line)) {
            paths.insert(path);
        }
        if chunk.own_definitions().any(|one| one.name() == name && may_have_bases(one)) {
            let titles = Vec::from_iter(chunk.definitions.iter().map(|one| &*one.title)).join(" ");
            namesakes.push(Namesake { path, surroundings: format!("{path} {titles}").to_lowercase() });
        }
    }
    Ok((paths, namesakes))
}

/// Whether a line is a type's own, and not in the body of one of its methods.
fn is_in_type(chunk: &Chunk, line: usize) -> bool {
    let around = chunk.definitions.iter().filter(|one| (one.start_line..=one.end_line).contains(&line));
    // A short type has its members on its own line.
    around.rev().find(|one| may_have_bases(one) || one.name_line < line).is_some_and(may_have_bases)
}

/// The types that have a method for each of those in a Go interface. Each hit is one of those methods.
fn implicit_in_go(corpus: &Corpus, view: &View, symbol: &Symbol, filter: &Filter) -> Result<Vec<Hit>> {
    let mut implementers: Option<BTreeMap<(String, String), (String, usize)>> = None;
    for method in methods_of_interface(corpus, view, symbol, filter)? {
        let mut having = BTreeMap::new();
        for one in find(corpus, &method, filter)?.definitions {
            let path = one.hit.location().path;
            if let Some((receiver, _)) = one.hit.title.split_once('.').filter(|_| is_go(&path)) {
                let package = path.rsplit_once('/').map_or("", |(folder, _)| folder);
                having.insert((package.to_owned(), receiver.to_owned()), (path, one.name_line));
            }
        }
        match &mut implementers {
            Some(so_far) => so_far.retain(|implementer, _| having.contains_key(implementer)),
            None => implementers = Some(having),
        }
    }
    let subtype = |((_, receiver), (path, line)): ((String, String), (String, usize))| {
        Some(SourceFile::read(corpus, view, &path)?.line(line, &receiver))
    };
    Ok(implementers.into_iter().flatten().filter_map(subtype).collect())
}

/// With those of the interfaces that it embeds, as far as they are indexed.
fn methods_of_interface(
    corpus: &Corpus,
    view: &View,
    symbol: &Symbol,
    filter: &Filter,
) -> Result<Vec<String>> {
    let place = |symbol: &Symbol| {
        let mut interfaces = symbol.definitions.iter().filter(|one| one.kind == DefinitionKind::Interface);
        let one = interfaces.find(|one| is_go(&one.hit.path))?;
        Some((one.hit.location().path, one.name_line..=one.body_end_line))
    };
    let (mut methods, mut waiting, mut seen) = (Vec::new(), Vec::from_iter(place(symbol)), HashSet::new());
    while let Some((path, lines)) = waiting.pop() {
        let Some(file) = SourceFile::read(corpus, view, &path) else { continue };
        for member in file.relations(|one| lines.contains(&one.name_line)) {
            if member.definition.kind == DefinitionKind::Declaration {
                methods.push(member.definition.title);
            }
            for embedded in member.bases.into_iter().filter(|base| seen.insert(base.written.clone())) {
                waiting.extend(place(&find(corpus, &embedded.written, filter)?));
            }
        }
    }
    Ok(methods)
}

pub fn is_go(path: &str) -> bool {
    FileType::of(path) == FileType::Code(Language::Go)
}

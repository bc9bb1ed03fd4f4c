//! What each definition of a source file calls, and what it inherits from. Few queries ask, so no chunk stores it.
//!
//! The queries in `tags/relations/` capture the expression that is called as `@call`, and a base class, interface,
//! trait or mixin as `@base`. A `@call` counts only if its `@arguments` follow it at once, and a `@call.bare` only
//! if its definition has no `@variable` of that name.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;
use tree_sitter::{Node, Query, QueryCursor, StreamingIterator, Tree};

use super::TITLE_SEPARATOR;
use super::code::parse;
use super::definitions::{Definition, Placed, definitions};
use super::extent::Lines;
use super::tags::{DEEPEST_TAG, tags};
use crate::source::{Document, FileType, Language};

const LONGEST_QUALIFIER: usize = 80;

static QUALIFIER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|[^\w$@])(?<word>[\w$@]+)[?!]?(\.|::|->|\\)$").expect("the pattern is valid")
});

/// A definition, and the names that it refers to, in reading order.
pub struct Relations {
    pub definition: Definition,
    /// With the titles of the definitions around it.
    pub title: String,
    /// With those of the definitions inside it.
    pub calls: Vec<Reference>,
    pub bases: Vec<Reference>,
}

pub struct Reference {
    pub name: String,
    /// The object, type or module right before the name.
    pub qualifier: Option<String>,
    /// Both, as the code has them: `self.drain`.
    pub written: String,
    pub line: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Base,
    Call,
    Variable,
    BareCall,
}

/// For each definition that is wanted. Nothing if kb cannot parse the document.
pub fn relations(document: &Document, is_wanted: impl Fn(&Definition) -> bool) -> Vec<Relations> {
    let (text, FileType::Code(language)) = (&*document.text, document.file_type) else { return Vec::new() };
    let Some(tree) = parse(text, language) else { return Vec::new() };
    let defined = definitions(&tags(&tree, text, language), text);
    let (names, lines) = (names(&tree, text, language), Lines::of(text));

    let (mut found, mut trail) = (Vec::new(), Vec::new());
    for (at, Placed { range, definition }) in defined.iter().enumerate() {
        trail.truncate(definition.depth);
        trail.push(&*definition.title);
        if !is_wanted(definition) {
            continue;
        }
        let with = |wanted: Role| {
            let within = names.range(range.start..range.end.max(range.start)).map(|(_, name)| name);
            within.filter(move |(role, _)| *role == wanted).map(|(_, span)| span.clone())
        };
        let variables: HashSet<_> = with(Role::Variable).map(|span| &text[span]).collect();
        let bare_calls = with(Role::BareCall).filter(|span| !variables.contains(&text[span.clone()]));
        let mut calls: Vec<_> = with(Role::Call).chain(bare_calls).collect();
        // A decorator is above the name, and is not called by what it decorates.
        calls.retain(|span| lines.number_at(span.start) >= definition.name_line);
        calls.sort_by_key(|span| span.start);
        let inner = defined[at + 1..].iter().take_while(|inner| inner.definition.depth > definition.depth);
        let bases =
            with(Role::Base).filter(|span| !inner.clone().any(|inner| inner.range.contains(&span.start)));
        found.push(Relations {
            definition: definition.clone(),
            title: trail.join(TITLE_SEPARATOR),
            calls: calls.into_iter().map(|span| Reference::at(text, &lines, span)).collect(),
            bases: bases.map(|span| Reference::at(text, &lines, span)).collect(),
        });
    }
    found
}

impl Reference {
    fn at(text: &str, lines: &Lines, name: Range<usize>) -> Self {
        let from = text.ceil_char_boundary(name.start.saturating_sub(LONGEST_QUALIFIER));
        let qualifier = QUALIFIER.captures(&text[from..name.start]).and_then(|found| found.name("word"));
        Self {
            qualifier: qualifier.map(|word| word.as_str().to_owned()),
            written: text[qualifier.map_or(name.start, |word| from + word.start())..name.end].to_owned(),
            line: lines.number_at(name.start),
            name: text[name].to_owned(),
        }
    }
}

/// The names that the language's query captures, by where they start. Of several roles, the first counts.
fn names(tree: &Tree, text: &str, language: Language) -> BTreeMap<usize, (Role, Range<usize>)> {
    let mut names = BTreeMap::new();
    let Some(query) = query(language) else { return names };
    let mut cursor = QueryCursor::new();
    cursor.set_max_start_depth(Some(DEEPEST_TAG));
    let mut matches = cursor.matches(query, tree.root_node(), text.as_bytes());
    while let Some(found) = matches.next() {
        let (mut captured, mut arguments) = (None, None);
        for capture in found.captures() {
            match query.capture_names()[capture.index as usize] {
                "call" => captured = Some((Role::Call, capture.node)),
                "base" => captured = Some((Role::Base, capture.node)),
                "variable" => captured = Some((Role::Variable, capture.node)),
                "call.bare" => captured = Some((Role::BareCall, capture.node)),
                "arguments" => arguments = Some(capture.node.start_byte()),
                _ => {}
            }
        }
        if let Some((role, node)) = captured
            && let Some(span) = last_name(node).map(|name| name.byte_range())
            && text.get(span.clone()).is_some_and(|name| !name.is_empty())
            && arguments.is_none_or(|start| matches!(text.get(span.end..start), Some("" | "!")))
        {
            let known = names.entry(span.start).or_insert((role, span));
            known.0 = role.min(known.0);
        }
    }
    names
}

/// The name that an expression ends in, apart from type arguments. `handlers[0]` and `make()` end in none.
fn last_name(mut node: Node) -> Option<Node> {
    let is_type_arguments = |child: &Node| {
        matches!(child.kind(), "::" | "type_arguments" | "type_argument_list" | "template_argument_list")
    };
    while node.named_child_count() > 0 {
        node = node.children(&mut node.walk()).filter(|child| !is_type_arguments(child)).last()?;
    }
    ["identifier", "name", "constant", "word"].iter().any(|kind| node.kind().ends_with(kind)).then_some(node)
}

fn query(language: Language) -> Option<&'static Query> {
    static QUERIES: [OnceLock<Query>; Language::Other as usize] = [const { OnceLock::new() }; _];
    let grammar = language.grammar()?;
    let compile = || Query::new(&grammar, &sources(language).concat()).expect("the query is valid");
    Some(QUERIES[language as usize].get_or_init(compile))
}

fn sources(language: Language) -> &'static [&'static str] {
    const C: &str = include_str!("tags/relations/c.scm");
    const JAVASCRIPT: &str = include_str!("tags/relations/javascript.scm");
    const JSX: &str = include_str!("tags/relations/jsx.scm");
    const TYPESCRIPT: &str = include_str!("tags/relations/typescript.scm");
    match language {
        Language::C => &[C],
        Language::Cpp => &[C, include_str!("tags/relations/cpp.scm")],
        Language::CSharp => &[include_str!("tags/relations/c_sharp.scm")],
        Language::Go => &[include_str!("tags/relations/go.scm")],
        Language::Java => &[include_str!("tags/relations/java.scm")],
        Language::JavaScript => &[JAVASCRIPT, JSX],
        Language::Kotlin => &[include_str!("tags/relations/kotlin.scm")],
        Language::Php => &[include_str!("tags/relations/php.scm")],
        Language::Python => &[include_str!("tags/relations/python.scm")],
        Language::Ruby => &[include_str!("tags/relations/ruby.scm")],
        Language::Rust => &[include_str!("tags/relations/rust.scm")],
        Language::Shell => &[include_str!("tags/relations/shell.scm")],
        Language::Swift => &[include_str!("tags/relations/swift.scm")],
        Language::Tsx => &[JAVASCRIPT, JSX, TYPESCRIPT],
        Language::TypeScript | Language::Component => &[JAVASCRIPT, TYPESCRIPT],
        Language::Other => &[],
    }
}

//! Tagging a syntax tree with its grammar's tag query, after kb's additions in `tags/`.
//!
//! The conventions are those of `tree-sitter tags`: `@definition.KIND` captures a definition and `@name` its name,
//! the first pattern that matches a name wins, and `@ignore` leaves it untagged. kb adds `@receiver` and `@trait`
//! for titles, and `@comment`, `@docstring` and `@attribute`. The queries run on the tree that the chunker has
//! already, which the tree-sitter-tags crate would parse a second time.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use tree_sitter::{CaptureQuantifier, Node, Query, QueryCursor, StreamingIterator, Tree};

use super::definitions::DefinitionKind;
use crate::source::Language;

/// Only generated code nests deeper, and matching it takes time by the square of its depth.
pub const DEEPEST_TAG: u32 = 100;

pub struct Tag<'tree> {
    pub kind: DefinitionKind,
    pub node: Node<'tree>,
    pub name: Node<'tree>,
    /// The type of a method that is written outside it.
    pub receiver: Option<Node<'tree>>,
    /// The trait that the block implements.
    pub implemented: Option<Node<'tree>>,
}

/// The ranges are in reading order.
#[derive(Default)]
pub struct Tags<'tree> {
    pub definitions: Vec<Tag<'tree>>,
    /// With the docstrings.
    pub comments: Vec<Range<usize>>,
    /// The comments and attributes, which belong to whatever follows them.
    pub preambles: Vec<Range<usize>>,
}

pub fn tags<'tree>(tree: &'tree Tree, text: &str, language: Language) -> Tags<'tree> {
    let mut tags = Tags::default();
    let Some(query) = query(language) else { return tags };
    // By where the name ends, which a qualified name shares with its last part.
    let mut named: BTreeMap<usize, (usize, Option<Tag>)> = BTreeMap::new();
    let mut cursor = QueryCursor::new();
    cursor.set_max_start_depth(Some(DEEPEST_TAG));
    let mut matches = cursor.matches(query, tree.root_node(), text.as_bytes());
    while let Some(found) = matches.next() {
        let (mut defined, mut name, mut receiver, mut implemented) = (None, None, None, None);
        for capture in found.captures() {
            let node = capture.node;
            match query.capture_names()[capture.index as usize] {
                "name" => name = Some(node),
                "receiver" => receiver = Some(node),
                "trait" => implemented = Some(node),
                "comment" => {
                    tags.comments.push(node.byte_range());
                    tags.preambles.push(node.byte_range());
                }
                "docstring" => tags.comments.push(node.byte_range()),
                "attribute" => tags.preambles.push(node.byte_range()),
                other => defined = DefinitionKind::of_capture(other).map(|kind| (kind, node)).or(defined),
            }
        }
        let name = name.or_else(|| defined?.1.child_by_field_name("name")).and_then(declared_name);
        if let Some(name) = name
            && named.get(&name.end_byte()).is_none_or(|(pattern, _)| found.pattern_index < *pattern)
        {
            let tag = defined.map(|(kind, node)| Tag { kind, node, name, receiver, implemented });
            named.insert(name.end_byte(), (found.pattern_index, tag));
        }
    }
    tags.definitions = named.into_values().filter_map(|(_, tag)| tag).collect();
    tags.comments.sort_by_key(|range| range.start);
    tags.preambles.sort_by_key(|range| range.start);
    tags
}

/// C buries a name under its pointers, arrays and parameters.
fn declared_name(mut name: Node) -> Option<Node> {
    while name.kind().ends_with("declarator") {
        name = name.child_by_field_name("declarator").or_else(|| name.named_child(0))?;
    }
    Some(name)
}

/// Compiling takes tens of milliseconds, so it waits for the first file in the language.
fn query(language: Language) -> Option<&'static Query> {
    static QUERIES: [OnceLock<Query>; Language::Other as usize] = [const { OnceLock::new() }; _];
    let grammar = language.grammar()?;
    Some(QUERIES[language as usize].get_or_init(|| compile(&grammar, sources(language))))
}

fn compile(grammar: &tree_sitter::Language, sources: &[&str]) -> Query {
    // Three of the grammars also match the comments above a definition, which is slow. kb finds those for all.
    let is_about_docs =
        |line: &&str| line.trim() == "." || line.split_whitespace().any(|word| word == "@doc");
    let lines = sources.iter().flat_map(|source| source.lines()).filter(|line| !is_about_docs(line));
    let mut query = Query::new(grammar, &lines.collect::<Vec<_>>().join("\n")).expect("the query is valid");
    // Their references miss many uses, such as all of C's, so uses are found by name.
    for pattern in 0..query.pattern_count() {
        let mut captures = query.capture_names().iter().zip(query.capture_quantifiers(pattern));
        let is_wanted = captures.any(|(name, quantifier)| {
            *quantifier != CaptureQuantifier::Zero
                && (name.starts_with("definition.")
                    || ["ignore", "comment", "docstring", "attribute"].contains(name))
        });
        if !is_wanted {
            query.disable_pattern(pattern);
        }
    }
    query
}

fn sources(language: Language) -> &'static [&'static str] {
    const C: &str = include_str!("tags/c.scm");
    const JAVASCRIPT: &str = include_str!("tags/javascript.scm");
    match language {
        Language::C => &[C, tree_sitter_c::TAGS_QUERY],
        Language::Cpp => &[include_str!("tags/cpp.scm"), C, tree_sitter_cpp::TAGS_QUERY],
        Language::CSharp => &[include_str!("tags/c_sharp.scm"), tree_sitter_c_sharp::TAGS_QUERY],
        Language::Go => &[include_str!("tags/go.scm"), tree_sitter_go::TAGS_QUERY],
        Language::Java => &[include_str!("tags/java.scm"), tree_sitter_java::TAGS_QUERY],
        Language::JavaScript => &[JAVASCRIPT, tree_sitter_javascript::TAGS_QUERY],
        Language::Kotlin => &[include_str!("tags/kotlin.scm")],
        Language::Php => &[include_str!("tags/php.scm"), tree_sitter_php::TAGS_QUERY],
        Language::Python => &[include_str!("tags/python.scm"), tree_sitter_python::TAGS_QUERY],
        Language::Ruby => &[include_str!("tags/ruby.scm"), tree_sitter_ruby::TAGS_QUERY],
        Language::Rust => &[include_str!("tags/rust.scm"), tree_sitter_rust::TAGS_QUERY],
        Language::Shell => &[include_str!("tags/shell.scm")],
        Language::Swift => &[include_str!("tags/swift.scm")],
        Language::Tsx | Language::TypeScript | Language::Component => &[
            include_str!("tags/typescript.scm"),
            JAVASCRIPT,
            tree_sitter_typescript::TAGS_QUERY,
            tree_sitter_javascript::TAGS_QUERY,
        ],
        Language::Other => &[],
    }
}

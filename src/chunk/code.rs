//! Code divides between the nodes of its syntax tree, as high in the tree as their size allows.

use std::ops::{ControlFlow, Range};
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Point, Tree};

use super::block::Structure;
use super::definitions::{Definition, DefinitionKind, Placed, definitions};
use super::pack::{Cut, pack, size, tidy};
use super::tags::tags;
use super::{CODE_TOKENS, Names, Piece, TITLE_SEPARATOR};
use crate::source::Language;
use crate::text::count_newlines;

/// Larger files are generated, and their trees take forty times their size in memory.
const LARGEST_PARSED: usize = 2 << 20;
/// The parser reports about every hundred steps. Counting these, not seconds, gives every machine
/// the same chunks, and still stops a parse that is lost in error recovery.
const BYTES_PER_PROGRESS_REPORT: usize = 10;
/// Below this depth, which only generated code reaches, lines serve as well as syntax.
pub const DEEPEST_CUT: usize = 40;
const MOST_NAMES_IN_TITLE: usize = 4;

pub fn divide(text: &str, language: Language) -> (Structure, Vec<Piece>) {
    let mut structure = Structure::of_code(text);
    let Some(tree) = parse(text, language) else { return (structure, titled(text, &[], &[])) };
    let tags = tags(&tree, text, language);
    let defined = definitions(&tags, text);
    let mut cuts = Vec::new();
    find_cuts(tree.root_node(), text, &tags.preambles, 0, &mut cuts);
    if language == Language::Component {
        // Its markup and styles share no chunk with its code.
        let edges = tree.included_ranges().into_iter().flat_map(|script| {
            let after = text[script.end_byte..].find('\n').map_or(text.len(), |at| script.end_byte + at + 1);
            [script.start_byte - script.start_point.column, after]
        });
        cuts.extend(edges.map(|offset| Cut { offset, is_firm: true }));
        cuts.sort_by_key(|cut| (cut.offset, !cut.is_firm));
        cuts.dedup_by_key(|cut| cut.offset);
    }
    // A definition that needs several chunks shares none with its neighbours.
    for large in defined.iter().filter(|placed| is_too_large(text, placed.range.clone())) {
        let next = cuts.partition_point(|cut| cut.offset < large.range.end);
        let own = cuts.partition_point(|cut| cut.offset <= large.range.start).checked_sub(1);
        for index in own.into_iter().chain([next]) {
            cuts.get_mut(index).into_iter().for_each(|cut| cut.is_firm = true);
        }
    }
    structure.comments = tags.comments;
    structure.comments.dedup_by(|next, run| {
        let runs_on = text.get(run.end..next.start).is_none_or(|gap| gap.trim_start().is_empty());
        run.end = if runs_on { run.end.max(next.end) } else { run.end };
        runs_on
    });
    (structure, titled(text, &cuts, &defined))
}

pub fn outline(text: &str, language: Language) -> Vec<Definition> {
    let Some(tree) = parse(text, language) else { return Vec::new() };
    definitions(&tags(&tree, text, language), text).into_iter().map(|placed| placed.definition).collect()
}

/// Divides the text at the cuts, and names each piece after the definitions in and around it.
pub fn titled(text: &str, cuts: &[Cut], defined: &[Placed]) -> Vec<Piece> {
    let mut unseen = defined.iter().peekable();
    let mut open: Vec<&Placed> = Vec::new();
    let ranges =
        pack(text, 0..text.len(), cuts, CODE_TOKENS).into_iter().filter_map(|range| tidy(text, range));
    let name = |range: Range<usize>| {
        open.extend(std::iter::from_fn(|| unseen.next_if(|placed| placed.range.start < range.end)));
        open.retain(|placed| placed.range.end > range.start);
        let prominent: Vec<_> =
            open.iter().copied().filter(|placed| is_prominent(&placed.definition)).collect();
        let title = title(if prominent.is_empty() { &open } else { &prominent }, &range);
        let of_code = open.iter().filter(|placed| placed.definition.kind != DefinitionKind::Key);
        let definitions = of_code.map(|placed| placed.definition.clone()).collect();
        (range, Names { title, definitions, ..Names::default() })
    };
    ranges.map(name).collect()
}

/// Fields and one-line constants name a chunk only where nothing else does.
fn is_prominent(definition: &Definition) -> bool {
    let is_value = matches!(definition.kind, DefinitionKind::Constant | DefinitionKind::Variable);
    !definition.kind.is_minor() || (is_value && definition.end_line > definition.name_line)
}

pub fn parse(text: &str, language: Language) -> Option<Tree> {
    let grammar = language.grammar().filter(|_| text.len() <= LARGEST_PARSED)?;
    let mut parser = Parser::new();
    parser.set_language(&grammar).ok()?;
    if language == Language::Component {
        // No ranges at all would stand for the whole text.
        parser.set_included_ranges(Some(&scripts(text)).filter(|scripts| !scripts.is_empty())?).ok()?;
    }
    let mut reports_left = text.len() / BYTES_PER_PROGRESS_REPORT + 100;
    let mut progress = |_: &ParseState| {
        reports_left = reports_left.saturating_sub(1);
        if reports_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut read = |offset: usize, _| text.as_bytes().get(offset..).unwrap_or_default();
    parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut progress)))
}

/// What stands in the `<script>` elements of a component.
fn scripts(text: &str) -> Vec<tree_sitter::Range> {
    static SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
        // An attribute may hold a `>`, as in `generic="T extends Map<K, V>"`.
        Regex::new(r#"(?s)<!--.*?-->|<script(?:\s(?:[^>"']|"[^"]*"|'[^']*')*?)?(?:/>|>(.*?)</script)"#)
            .expect("the pattern is valid")
    });
    let (mut row, mut counted_to) = (0, 0);
    let mut point = |offset: usize| {
        row += count_newlines(&text[counted_to..offset]);
        counted_to = offset;
        Point { row, column: offset - text[..offset].rfind('\n').map_or(0, |at| at + 1) }
    };
    let range = |code: regex::Match| tree_sitter::Range {
        start_byte: code.start(),
        end_byte: code.end(),
        start_point: point(code.start()),
        end_point: point(code.end()),
    };
    SCRIPT.captures_iter(text).filter_map(|script| script.get(1)).map(range).collect()
}

impl Language {
    pub fn grammar(self) -> Option<tree_sitter::Language> {
        let grammar = match self {
            Self::C => tree_sitter_c::LANGUAGE,
            Self::Cpp => tree_sitter_cpp::LANGUAGE,
            Self::CSharp => tree_sitter_c_sharp::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::Kotlin => tree_sitter_kotlin_ng::LANGUAGE,
            Self::Php => tree_sitter_php::LANGUAGE_PHP,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Ruby => tree_sitter_ruby::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Shell => tree_sitter_bash::LANGUAGE,
            Self::Swift => tree_sitter_swift::LANGUAGE,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::TypeScript | Self::Component => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Other => return None,
        };
        Some(grammar.into())
    }
}

pub fn is_too_large(text: &str, range: Range<usize>) -> bool {
    range.len() > CODE_TOKENS && text.get(range).is_some_and(|code| size(code) > CODE_TOKENS)
}

/// Adds a cut before each child that starts a line, and goes on into those too large for a chunk.
fn find_cuts(node: Node, text: &str, preambles: &[Range<usize>], depth: usize, cuts: &mut Vec<Cut>) {
    let is_preamble = |node: Node| {
        let found = preambles.binary_search_by_key(&node.start_byte(), |range| range.start);
        found.is_ok_and(|at| preambles[at].end == node.end_byte())
    };
    // Where the comments and attributes that lead up to the next child began.
    let mut preamble_start = None;
    for child in node.children(&mut node.walk()) {
        let start = preamble_start.unwrap_or(child.start_byte());
        let stays_with_preamble =
            preamble_start.is_some() && (is_preamble(child) || !is_too_large(text, start..child.end_byte()));
        let before = text.get(..child.start_byte()).unwrap_or_default().trim_end_matches([' ', '\t']);
        let starts_line = before.is_empty() || before.ends_with('\n');
        let is_new = cuts.last().is_none_or(|cut| cut.offset < before.len());
        // A closing bracket belongs to the lines above it.
        if starts_line && is_new && child.is_named() && (!stays_with_preamble || before.ends_with("\n\n")) {
            cuts.push(Cut { offset: before.len(), is_firm: false });
        }
        if depth < DEEPEST_CUT && is_too_large(text, child.byte_range()) {
            find_cuts(child, text, preambles, depth + 1, cuts);
        }
        preamble_start = (starts_line && is_preamble(child)).then_some(start);
    }
}

/// The definitions that hold most of the chunk, each inside the last, then the first few side by side within those.
fn title(mut overlapping: &[&Placed], chunk: &Range<usize>) -> String {
    let holds_most = |range: &Range<usize>| {
        range.end.min(chunk.end).saturating_sub(range.start.max(chunk.start)) * 5 >= chunk.len() * 4
    };
    let mut trail = Vec::new();
    while let [outer, inner @ ..] = overlapping
        && trail.len() < DEEPEST_CUT
        && holds_most(&outer.range)
        && inner.iter().all(|placed| placed.definition.depth > outer.definition.depth)
    {
        trail.push(&*outer.definition.title);
        overlapping = inner;
    }
    let (mut siblings, mut depth) = (Vec::new(), usize::MAX);
    for Placed { definition, .. } in overlapping {
        if definition.depth <= depth && !siblings.contains(&&*definition.title) {
            siblings.push(&*definition.title);
        }
        depth = depth.min(definition.depth);
    }
    let siblings = siblings[..siblings.len().min(MOST_NAMES_IN_TITLE)].join(", ");
    trail.extend((!siblings.is_empty()).then_some(&*siblings));
    trail.join(TITLE_SEPARATOR)
}

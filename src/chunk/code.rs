//! Code divides between the nodes of its syntax tree, as high in the tree as their size allows.

use std::ops::{ControlFlow, Range};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::definitions::{Definition, definitions, is_preamble};
use super::pack::{Cut, pack, size, tidy};
use super::{CODE_TOKENS, Names, Piece, TITLE_SEPARATOR};
use crate::source::Language;

/// Larger files are generated, and their trees take forty times their size in memory.
const LARGEST_PARSED: usize = 2 << 20;
/// The parser reports about every hundred steps. Counting these, not seconds, gives every machine
/// the same chunks, and still stops a parse that is lost in error recovery.
const BYTES_PER_PROGRESS_REPORT: usize = 10;
/// Below this depth, which only generated code reaches, lines serve as well as syntax.
pub const DEEPEST_CUT: usize = 40;
const MOST_NAMES_IN_TITLE: usize = 4;

pub fn pieces(text: &str, language: Language) -> Vec<Piece> {
    let tree = parse(text, language);
    let mut cuts = Vec::new();
    let mut defined = Vec::new();
    if let Some(tree) = &tree {
        defined = definitions(tree, text);
        find_cuts(tree.root_node(), text, 0, &mut cuts);
        // A definition that needs several chunks shares none with its neighbours.
        for large in defined.iter().filter(|definition| is_too_large(text, definition.range.clone())) {
            let next = cuts.partition_point(|cut| cut.offset < large.range.end);
            let own = cuts.partition_point(|cut| cut.offset <= large.range.start).checked_sub(1);
            for index in own.into_iter().chain([next]) {
                cuts.get_mut(index).into_iter().for_each(|cut| cut.is_firm = true);
            }
        }
    }
    titled(text, &cuts, &defined)
}

/// Divides the text at the cuts, and names each piece after the definitions in and around it.
pub fn titled(text: &str, cuts: &[Cut], defined: &[Definition]) -> Vec<Piece> {
    let mut unseen = defined.iter().peekable();
    let mut open: Vec<&Definition> = Vec::new();
    let ranges =
        pack(text, 0..text.len(), cuts, CODE_TOKENS).into_iter().filter_map(|range| tidy(text, range));
    let name = |range: Range<usize>| {
        open.retain(|definition| definition.range.end > range.start);
        open.extend(std::iter::from_fn(|| unseen.next_if(|definition| definition.range.start < range.end)));
        let defined_here = open.iter().filter(|d| d.is_symbol && range.contains(&d.name_offset));
        let symbols = defined_here.map(|definition| definition.name.clone()).collect();
        let title = title(&open, &range);
        (range, Names { title, symbols, ..Names::default() })
    };
    ranges.map(name).collect()
}

fn parse(text: &str, language: Language) -> Option<Tree> {
    let grammar = language.grammar().filter(|_| text.len() <= LARGEST_PARSED)?;
    let mut parser = Parser::new();
    parser.set_language(&grammar).ok()?;
    let mut reports_left = text.len() / BYTES_PER_PROGRESS_REPORT + 100;
    let mut progress = |_: &ParseState| {
        reports_left = reports_left.saturating_sub(1);
        if reports_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut read = |offset: usize, _| text.as_bytes().get(offset..).unwrap_or_default();
    parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut progress)))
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
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Other => return None,
        };
        Some(grammar.into())
    }
}

pub fn is_too_large(text: &str, range: Range<usize>) -> bool {
    range.len() > CODE_TOKENS && text.get(range).is_some_and(|code| size(code) > CODE_TOKENS)
}

/// Adds a cut before each child that starts a line, and goes on into those too large for a chunk.
fn find_cuts(node: Node, text: &str, depth: usize, cuts: &mut Vec<Cut>) {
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
            find_cuts(child, text, depth + 1, cuts);
        }
        preamble_start = (starts_line && is_preamble(child)).then_some(start);
    }
}

/// The definitions that hold most of the chunk, then the first few that lie within it.
fn title(overlapping: &[&Definition], chunk: &Range<usize>) -> String {
    let encloses = |definition: &Definition| {
        let shared =
            definition.range.end.min(chunk.end).saturating_sub(definition.range.start.max(chunk.start));
        shared * 5 >= chunk.len() * 4
    };
    let mut trail: Vec<_> = overlapping.iter().filter(|d| encloses(d)).map(|d| d.title.as_str()).collect();
    let mut within = Vec::new();
    let mut named_to = 0;
    for definition in overlapping.iter().filter(|d| !encloses(d)) {
        if definition.range.start >= named_to && !within.contains(&&*definition.title) {
            within.push(&*definition.title);
            named_to = definition.range.end;
        }
    }
    let within = within[..within.len().min(MOST_NAMES_IN_TITLE)].join(", ");
    trail.truncate(DEEPEST_CUT);
    trail.extend((!within.is_empty()).then_some(&*within));
    trail.join(TITLE_SEPARATOR)
}

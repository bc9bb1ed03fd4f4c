//! What a document defines: from a tag to a name, a title and the lines that it takes up.

use std::cmp::Reverse;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use super::tags::{Tag, Tags};
use super::title_part;
use crate::text::{lines_with_ranges, symbol_key, trimmed};

/// A signature with one parameter to a line fits.
const MOST_SIGNATURE_LINES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DefinitionKind {
    Function,
    Method,
    Class,
    Interface,
    /// A struct, an enum or an alias.
    Type,
    Module,
    Macro,
    Constant,
    Variable,
    Field,
    Variant,
    /// A prototype or a signature, whose body is elsewhere.
    Declaration,
    /// A module passes on a name that is defined elsewhere.
    Export,
    /// A block of methods for a type that is defined elsewhere.
    Implementation,
    /// Of JSON, YAML or TOML.
    Key,
    Heading,
}

/// Lines count from 1, ends included. Every chunk stores those that it overlaps, so the stored names are short.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    #[serde(rename = "k")]
    pub kind: DefinitionKind,
    /// Its name, with its type if it is a method that is written outside that: `Pool.drain`.
    #[serde(rename = "t")]
    pub title: String,
    /// How many definitions enclose it.
    #[serde(rename = "d")]
    pub depth: usize,
    /// Where the comments and attributes above it start.
    #[serde(rename = "s")]
    pub start_line: usize,
    #[serde(rename = "n")]
    pub name_line: usize,
    /// The last line of its signature, or of the docstring under that.
    #[serde(rename = "h")]
    pub head_end_line: usize,
    #[serde(rename = "e")]
    pub end_line: usize,
}

/// A definition with its range in the document.
pub struct Placed {
    pub range: Range<usize>,
    pub definition: Definition,
}

impl DefinitionKind {
    /// Reads a capture's name, such as `definition.function`.
    pub(super) fn of_capture(capture: &str) -> Option<Self> {
        let kind = capture.strip_prefix("definition.")?;
        Self::deserialize(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(kind)).ok()
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Whether it is what the name stands for, and no mere announcement, extension or part of the layout.
    pub fn defines_name(self) -> bool {
        !matches!(self, Self::Declaration | Self::Export | Self::Implementation | Self::Key | Self::Heading)
    }

    pub fn is_callable(self) -> bool {
        matches!(self, Self::Function | Self::Method)
    }

    /// Whether it is a detail of the code around it, and has no body.
    pub fn is_minor(self) -> bool {
        matches!(
            self,
            Self::Constant | Self::Variable | Self::Field | Self::Variant | Self::Declaration | Self::Export
        )
    }

    fn has_members(self) -> bool {
        matches!(self, Self::Class | Self::Interface | Self::Type | Self::Implementation)
    }
}

impl Definition {
    /// Without what qualifies it.
    pub fn name(&self) -> &str {
        self.title.rsplit(['.', ':']).next().unwrap_or_default()
    }

    /// The one of [`definition_terms`] that it is indexed under.
    pub fn term(&self) -> Option<String> {
        let [outright, member, announced] = definition_terms(&symbol_key(self.name()));
        match self.kind {
            DefinitionKind::Field | DefinitionKind::Variant => Some(member),
            DefinitionKind::Declaration | DefinitionKind::Export => Some(announced),
            kind => kind.defines_name().then_some(outright),
        }
    }

    /// A key or a heading, which is all head.
    pub(super) fn of_section(
        kind: DefinitionKind,
        title: String,
        depth: usize,
        lines: (usize, usize),
    ) -> Self {
        let (start_line, end_line) = lines;
        Self { kind, title, depth, start_line, name_line: start_line, head_end_line: start_line, end_line }
    }
}

/// The terms for a name's definitions, for the fields and variants of that name, and for its declarations and exports.
/// Whoever asks for the name means the first of these that exists.
pub fn definition_terms(key: &str) -> [String; 3] {
    [key.to_owned(), format!(".{key}"), format!("{key};")]
}

/// Turns offsets into line numbers.
pub struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn of(text: &'a str) -> Self {
        Self { text, starts: lines_with_ranges(text).map(|(range, _)| range.start).collect() }
    }

    fn number_at(&self, offset: usize) -> usize {
        self.starts.partition_point(|&start| start <= offset).max(1)
    }

    fn start_at(&self, offset: usize) -> usize {
        self.starts.get(self.number_at(offset) - 1).copied().unwrap_or_default()
    }

    /// The first and the last line of a range that are not blank.
    pub fn span(&self, range: Range<usize>) -> (usize, usize) {
        let range = self.text.floor_char_boundary(range.start)..self.text.floor_char_boundary(range.end);
        let content = trimmed(self.text, range);
        (self.number_at(content.start), self.number_at(content.end.saturating_sub(1).max(content.start)))
    }
}

/// Every definition but a function's own variables, in the order in which they start.
pub fn definitions(tags: &Tags, text: &str) -> Vec<Placed> {
    let lines = Lines::of(text);
    let mut sorted: Vec<_> = tags.definitions.iter().collect();
    sorted.sort_by_key(|tag| (tag.node.start_byte(), Reverse(tag.node.end_byte())));

    let (mut found, mut open) = (Vec::<Placed>::new(), Vec::<(Node, usize)>::new());
    for tag in sorted {
        let Some(title) = title(tag, text) else { continue };
        // One node may define several names, as `int a, b;` does.
        open.retain(|(outer, _)| outer.end_byte() > tag.node.start_byte() && *outer != tag.node);
        let parent = open.last().map(|&(_, at)| &found[at]);
        let parent_kind = parent.map(|parent| parent.definition.kind);
        let start = start_with_preamble(tag.node.start_byte(), &tags.preambles, &lines);
        let range = start.max(found.last().map_or(0, |last| last.range.start))..tag.node.end_byte();
        let (start_line, end_line) = lines.span(range.clone());
        let definition = Definition {
            kind: kind(tag, &title, parent_kind),
            title,
            depth: open.len(),
            start_line,
            name_line: lines.number_at(tag.name.start_byte()),
            head_end_line: lines.span(start..head_end(tag, &tags.comments, &lines)).1,
            end_line,
        };
        let is_local = definition.kind.is_minor() && parent_kind.is_some_and(DefinitionKind::is_callable);
        // `res.send = function send() {}` is one function.
        let is_repeat = parent.is_some_and(|parent| {
            parent.definition.name() == definition.name()
                && parent.definition.name_line == definition.name_line
                && parent.range.end == range.end
        });
        if !is_local && !is_repeat {
            open.push((tag.node, found.len()));
            found.push(Placed { range, definition });
        }
    }
    found
}

/// The grammars call any type a class, and do not agree on what is a method.
fn kind(tag: &Tag, title: &str, parent: Option<DefinitionKind>) -> DefinitionKind {
    let is_member = parent.is_some_and(DefinitionKind::has_members);
    match tag.kind {
        DefinitionKind::Class
            if !tag.node.kind().contains("class") && !tag.node.kind().contains("object") =>
        {
            DefinitionKind::Type
        }
        kind if kind.is_callable() && (is_member || title.contains(['.', ':'])) => DefinitionKind::Method,
        DefinitionKind::Method if parent == Some(DefinitionKind::Module) => DefinitionKind::Function,
        DefinitionKind::Variable if is_member => DefinitionKind::Field,
        kind => kind,
    }
}

fn title(tag: &Tag, text: &str) -> Option<String> {
    let written = |node: Node| text.get(node.byte_range()).map(without_type_arguments);
    let name = written(tag.name).filter(|name| !name.is_empty() && !name.ends_with(['.', ':']))?;
    Some(title_part(&match (tag.receiver.and_then(written), tag.implemented.and_then(written)) {
        (Some(receiver), _) => format!("{}.{name}", receiver.trim_start_matches('*')),
        (_, Some(implemented)) => format!("{implemented} for {name}"),
        _ => name,
    }))
}

/// `Pool<T>::drain` gives `Pool::drain`.
fn without_type_arguments(name: &str) -> String {
    if name.starts_with(['<', '[']) || name.rsplit(':').next().is_some_and(|own| own.starts_with("operator"))
    {
        return name.to_owned();
    }
    let mut depth = 0_usize;
    let is_outside = |c: &char| {
        let before = depth;
        depth =
            (depth + usize::from(matches!(c, '<' | '['))).saturating_sub(usize::from(matches!(c, '>' | ']')));
        before == 0 && depth == 0
    };
    name.chars().filter(is_outside).collect::<String>().trim().to_owned()
}

/// Where a definition starts, with the words before it on its line and the comments and attributes right above.
fn start_with_preamble(offset: usize, preambles: &[Range<usize>], lines: &Lines) -> usize {
    let text = lines.text;
    let before_on_line = |offset: usize| text.get(lines.start_at(offset)..offset).unwrap_or_default();
    // What stands before it is another statement or its parent, and the comments above are theirs.
    if before_on_line(offset).rfind([';', '{', ',', '(']).is_some() {
        return offset;
    }
    let mut start = lines.start_at(offset);
    while let Some(above) = preambles[..preambles.partition_point(|range| range.start < start)].last() {
        let (own, end) = (text.get(above.clone()).unwrap_or_default(), above.end.min(start));
        let gap = text.get(end..start).unwrap_or_default();
        // A blank line parts a comment from what follows, unless it is marked as documentation.
        let most_line_ends = if own.starts_with("/**") { 2 } else { usize::from(!own.ends_with('\n')) };
        let is_adjacent = gap.trim_start().is_empty() && gap.matches('\n').count() <= most_line_ends;
        // C++ has a keyword before a template's parameters.
        if !is_adjacent || !matches!(before_on_line(above.start).trim(), "" | "template") {
            break;
        }
        start = lines.start_at(above.start);
    }
    start
}

/// Where its signature ends, or the docstring that opens its body.
fn head_end(tag: &Tag, comments: &[Range<usize>], lines: &Lines) -> usize {
    let (text, mut end) = (lines.text, tag.name.start_byte());
    let mut open_brackets = 0;
    for line in text.get(end..).unwrap_or_default().split_inclusive('\n').take(MOST_SIGNATURE_LINES) {
        end += line.len();
        open_brackets += line.matches('(').count() as isize - line.matches(')').count() as isize;
        if open_brackets <= 0 || line.trim_end().ends_with(" {") || end >= tag.node.end_byte() {
            break;
        }
    }
    let next = comments.get(comments.partition_point(|comment| comment.start < end));
    let is_docstring = |comment: &&Range<usize>| {
        comment.end <= tag.node.end_byte()
            && text.get(comment.start..).is_some_and(|own| !own.starts_with(['/', '#']))
            && text.get(end..comment.start).is_some_and(|gap| gap.trim_start().is_empty())
    };
    next.filter(is_docstring).map_or(end, |docstring| docstring.end)
}

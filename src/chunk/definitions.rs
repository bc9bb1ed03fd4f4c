//! What a document defines: from a tag to a name, a title and the lines that it takes up.

use std::cmp::Reverse;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use super::extent::{Lines, head_end, start_with_preamble};
use super::tags::{Tag, Tags};
use super::title_part;
use crate::text::{has_several_words, symbol_key};

/// What ends the term of a definition, of a field or variant, and of a declaration or export.
const TERM_MARKS: [&str; 3] = ["", ".", ";"];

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

    pub fn has_members(self) -> bool {
        matches!(self, Self::Class | Self::Interface | Self::Type | Self::Implementation)
    }
}

impl Definition {
    /// Without what qualifies it.
    pub fn name(&self) -> &str {
        self.title.rsplit(['.', ':']).next().unwrap_or_default()
    }

    /// Whether its name, met elsewhere, is likely to mean it. Any code has a `path` or a `Close` of its own.
    pub fn is_distinctive(&self) -> bool {
        let name = self.name();
        let is_capitalised = name.len() > 1 && name.starts_with(char::is_uppercase);
        self.kind.defines_name()
            && (has_several_words(name) || (is_capitalised && self.kind != DefinitionKind::Method))
    }

    /// Those of [`definition_terms`] that it is indexed under.
    pub fn terms(&self) -> impl Iterator<Item = String> {
        let class = match self.kind {
            DefinitionKind::Field | DefinitionKind::Variant => Some(1),
            DefinitionKind::Declaration | DefinitionKind::Export => Some(2),
            kind => kind.defines_name().then_some(0),
        };
        class
            .into_iter()
            .flat_map(|class| definition_terms(self.name()).skip(class).step_by(TERM_MARKS.len()))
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

/// The terms under which a name's definitions are indexed. Whoever asks for the name means the first that exists:
/// as it is spelled, and then in any case and with any underscores.
pub fn definition_terms(name: &str) -> impl Iterator<Item = String> + use<> {
    let mut spellings = vec![name.replace(|c: char| !c.is_alphanumeric() && c != '_', ""), symbol_key(name)];
    spellings.dedup();
    spellings.into_iter().flat_map(|spelling| TERM_MARKS.map(|mark| format!("{spelling}{mark}")))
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

//! A whole document's definitions, keys or headings.

use super::definitions::{Definition, DefinitionKind};
use super::extent::Lines;
use super::visible::without_markup;
use super::{code, enclosed, front_matter, key_path, light_markup, markup, title_part};
use crate::source::{Document, Enclosure, FileType, Label};

/// In reading order, each after those that enclose it.
pub fn outline(document: &Document) -> Vec<Definition> {
    let text = &document.text;
    let (structure, outline) = match document.file_type {
        FileType::Code(language) => return code::outline(text, language),
        FileType::Data(syntax) => return key_path::outline(text, syntax),
        FileType::Xlsx => {
            let sheets = document.sheets().into_iter().zip(&document.division_starts);
            return sections(text, sheets.map(|((name, _), &start)| (0, start, name.to_owned())));
        }
        file_type if file_type.is_mail() => {
            let heading = |one: Enclosure| {
                let level = usize::from(!matches!(one.label, Label::Message(_)));
                (level, one.range.start, enclosed::name(one.label).to_owned())
            };
            return sections(text, document.enclosures().into_iter().map(heading));
        }
        FileType::Markup(syntax) => light_markup::parse(text, syntax),
        file_type if file_type.reads_as_markdown() => markup::parse(text, &front_matter(text)),
        _ => return Vec::new(),
    };
    let visible = structure.visible.as_deref().unwrap_or(text);
    let headings = outline.headings.into_iter().map(|(level, range)| {
        (level as usize, range.start, without_markup(visible.get(range).unwrap_or_default(), ' '))
    });
    sections(text, headings.filter(|(.., title)| !title.trim().is_empty()))
}

/// Takes each heading's level, offset and text. Its section runs to the next heading that is no deeper.
fn sections(text: &str, headings: impl Iterator<Item = (usize, usize, String)>) -> Vec<Definition> {
    let (lines, headings) = (Lines::of(text), Vec::from_iter(headings));
    let mut levels = Vec::new();
    let section = |(at, (level, start, title)): (usize, &(usize, usize, String))| {
        levels.retain(|outer| outer < level);
        levels.push(*level);
        let next = headings[at + 1..].iter().find(|(next, ..)| next <= level);
        let span = lines.span(*start..next.map_or(text.len(), |(_, end, _)| *end));
        Definition::of_section(DefinitionKind::Heading, title_part(title), levels.len() - 1, span)
    };
    headings.iter().enumerate().map(section).collect()
}

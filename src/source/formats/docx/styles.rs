//! Properties, which a paragraph or a run has of its own or takes from its style.

use std::collections::HashMap;
use std::iter::successors;

use crate::source::formats::xml::Element;

/// Also ends styles that are based on each other.
const LONGEST_INHERITANCE: usize = 16;

pub struct Styles<'a>(HashMap<&'a str, &'a Element>);

impl<'a> Styles<'a> {
    pub fn new(part: &'a Element) -> Self {
        Self(part.all("style").filter_map(|style| Some((style.attribute("styleId")?, style))).collect())
    }

    /// A style, and then those that it is based on.
    pub fn lineage(&self, id: Option<&str>) -> impl Iterator<Item = &'a Element> {
        let get = |id: Option<&str>| self.0.get(id?).copied();
        successors(get(id), move |style| get(style.value("basedOn"))).take(LONGEST_INHERITANCE)
    }

    /// The sets of a paragraph's properties, of which the first to have a property decides.
    pub fn of_paragraph(&self, paragraph: &'a Element) -> Vec<&'a Element> {
        let inherited = self.lineage(style_of(paragraph)).filter_map(|style| style.child("pPr"));
        paragraph.child("pPr").into_iter().chain(inherited).collect()
    }

    /// As [`Self::of_paragraph`], for a run in a paragraph of the given style.
    pub fn of_run(&self, run: &'a Element, paragraph_style: Option<&str>) -> Vec<&'a Element> {
        let own = run.child("rPr");
        let styles =
            self.lineage(own.and_then(|own| own.value("rStyle"))).chain(self.lineage(paragraph_style));
        own.into_iter().chain(styles.filter_map(|style| style.child("rPr"))).collect()
    }

    pub fn heading_level(&self, paragraph: &'a Element) -> Option<usize> {
        let id = style_of(paragraph);
        let outline_level = self.of_paragraph(paragraph).iter().find_map(|set| set.number("outlineLvl"));
        let by_name = |name: &str| match name.to_lowercase().as_str() {
            "title" => Some(1),
            name => name.strip_prefix("heading")?.trim().parse().ok(),
        };
        let level = match outline_level {
            Some(level) => Some(level.saturating_add(1)),
            None => self.lineage(id).next().and_then(|style| style.value("name")).or(id).and_then(by_name),
        };
        // Word has nine levels, and calls body text the tenth.
        level.filter(|level| (1..=9).contains(level)).map(|level| level.min(6) as usize)
    }
}

pub fn style_of(paragraph: &Element) -> Option<&str> {
    paragraph.child("pPr")?.value("pStyle")
}

//! What OpenDocument's styles say that changes a text's meaning: its marks, and the numbers of its items.

use std::collections::HashMap;

use crate::source::formats::marks::{self, Marks, Script};
use crate::source::formats::xml::Element;

/// Styles that inherit in a circle end here.
const LONGEST_LINEAGE: usize = 32;

pub struct Styles<'a> {
    by_name: HashMap<&'a str, &'a Element>,
    lists: HashMap<&'a str, &'a Element>,
    dates: HashMap<&'a str, &'a Element>,
    /// How headings are numbered.
    pub outline: Option<&'a Element>,
}

impl<'a> Styles<'a> {
    pub fn new(shared: &'a Element, content: &'a Element) -> Self {
        let sets =
            [shared.child("styles"), shared.child("automatic-styles"), content.child("automatic-styles")];
        let named = |kind: &'static str| {
            let styles = sets.into_iter().flatten().flat_map(move |set| set.all(kind));
            styles.filter_map(|style| Some((style.attribute("name")?, style))).collect::<HashMap<_, _>>()
        };
        let outline = shared.child("styles").and_then(|set| set.child("outline-style"));
        Self { by_name: named("style"), lists: named("list-style"), dates: named("date-style"), outline }
    }

    /// The style of this name, and those that it inherits from.
    fn lineage(&self, name: Option<&str>) -> impl Iterator<Item = &'a Element> {
        let own = name.and_then(|name| self.by_name.get(name).copied());
        let parent = |style: &&'a Element| self.by_name.get(style.attribute("parent-style-name")?).copied();
        std::iter::successors(own, parent).take(LONGEST_LINEAGE)
    }

    pub fn property(&self, element: &Element, set: &str, name: &str) -> Option<&'a str> {
        self.lineage(element.attribute("style-name")).find_map(|style| style.child(set)?.attribute(name))
    }

    pub fn is_title(&self, paragraph: &Element) -> bool {
        self.lineage(paragraph.attribute("style-name")).any(|style| style.attribute("name") == Some("Title"))
    }

    /// The marks of an element inside one with the `outer` marks. Nothing if it is hidden.
    pub fn marks(&self, element: &Element, outer: Marks) -> Option<Marks> {
        self.marks_of(element.attribute("style-name"), outer)
    }

    pub fn marks_of(&self, style: Option<&str>, outer: Marks) -> Option<Marks> {
        let property =
            |name| self.lineage(style).find_map(|style| style.child("text-properties")?.attribute(name));
        let script = |position: &str| match position.split([' ', '%']).next().unwrap_or_default() {
            "0" => Script::Baseline,
            shift if shift == "sub" || shift.starts_with('-') => Script::Sub,
            _ => Script::Super,
        };
        (property("display") != Some("none")).then(|| Marks {
            is_struck: property("text-line-through-style")
                .or(property("text-line-through-type"))
                .map_or(outer.is_struck, |line| line != "none"),
            script: property("text-position").map_or(outer.script, script),
        })
    }

    /// The parts of the format in which a cell of this style shows a date.
    pub fn date_format(&self, style: Option<&str>) -> &'a [Element] {
        let name = self.lineage(style).find_map(|style| style.attribute("data-style-name"));
        name.and_then(|name| self.dates.get(name).copied()).map_or(&[], |format| &format.children)
    }

    pub fn list(&self, name: &str) -> Option<&'a Element> {
        self.lists.get(name).copied()
    }

    /// The list style that a paragraph's own style names.
    pub fn list_of(&self, paragraph: &Element) -> Option<&'a str> {
        self.lineage(paragraph.attribute("style-name")).find_map(|style| style.attribute("list-style-name"))
    }
}

/// Where a list has got to, at each level down to its last item's.
#[derive(Clone, Default)]
pub struct Counts(Vec<u32>);

impl Counts {
    /// Counts an item, and gives its label, such as "2.1" or "(a)". A bullet's is empty. Levels count from 0.
    pub fn next(&mut self, style: Option<&Element>, level: usize, restart: Option<u32>) -> String {
        let setting = |level: usize, name: &str| {
            let is_its =
                |one: &&Element| one.attribute("level").and_then(|at| at.parse().ok()) == Some(level + 1);
            style?.children.iter().find(is_its)?.attribute(name)
        };
        let number = |level, name| setting(level, name).and_then(|number| number.parse::<u32>().ok());
        let next = self.0.get(level).map(|count| count.saturating_add(1));
        self.0.resize(level, 1);
        self.0.push(restart.or(next).or(number(level, "start-value")).unwrap_or(1));
        let numeral = |level: usize| {
            let format = setting(level, "num-format").filter(|format| !format.is_empty())?;
            Some(marks::numeral(format, self.0[level]))
        };
        if numeral(level).is_none() {
            return String::new();
        }
        let first = (level + 1).saturating_sub(number(level, "display-levels").unwrap_or(1).max(1) as usize);
        let [prefix, suffix] =
            ["num-prefix", "num-suffix"].map(|name| setting(level, name).unwrap_or_default());
        format!("{prefix}{}{suffix}", Vec::from_iter((first..=level).filter_map(numeral)).join("."))
    }
}

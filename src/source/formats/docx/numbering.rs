//! The numbers of clauses, headings and items, which Word does not store but counts as it goes.

use std::collections::{HashMap, HashSet};

use super::styles::{Styles, style_of};
use crate::source::formats::marks::numeral;
use crate::source::formats::xml::Element;

const LEVELS: usize = 9;
/// Word's own limit on the pattern of a label.
const LONGEST_PATTERN: usize = 255;

pub struct Label {
    pub level: usize,
    /// Such as "8.1" or "(a)". Empty for a bullet.
    pub text: String,
}

#[derive(Clone, Copy, Default)]
struct Level<'a> {
    start: u32,
    format: &'a str,
    /// Such as "%1.%2", in which each number stands for the count of a level.
    pattern: &'a str,
    /// Whether all its numbers are in digits, as in "Section 2.1" under "Article II".
    is_legal: bool,
    never_restarts: bool,
    style: Option<&'a str>,
}

struct List<'a> {
    /// Lists that have one definition go on from each other's numbers.
    definition: &'a str,
    levels: [Level<'a>; LEVELS],
    /// The levels that start again where the list first uses them.
    restarts: HashSet<usize>,
}

pub struct Numbering<'a> {
    lists: HashMap<&'a str, List<'a>>,
    counts: HashMap<&'a str, [Option<u32>; LEVELS]>,
}

impl<'a> Numbering<'a> {
    pub fn new(part: &'a Element) -> Self {
        let by_style: HashMap<_, _> = part
            .all("abstractNum")
            .filter_map(|shared| {
                Some((shared.value("styleLink")?, (shared.attribute("abstractNumId")?, levels(shared))))
            })
            .collect();
        let definitions: HashMap<_, _> = part
            .all("abstractNum")
            .filter_map(|own| {
                let id = own.attribute("abstractNumId")?;
                let linked = own.value("numStyleLink").and_then(|style| by_style.get(style).copied());
                Some((id, linked.unwrap_or_else(|| (id, levels(own)))))
            })
            .collect();
        let list = |list: &'a Element| {
            let (definition, mut levels) = *definitions.get(list.value("abstractNumId")?)?;
            let mut restarts = HashSet::new();
            for (index, change) in by_level(list, "lvlOverride") {
                levels[index] = change.child("lvl").map_or(levels[index], Level::new);
                if let Some(start) = change.number("startOverride") {
                    levels[index].start = start;
                    restarts.insert(index);
                }
            }
            Some((list.attribute("numId")?, List { definition, levels, restarts }))
        };
        Self { lists: part.all("num").filter_map(list).collect(), counts: HashMap::new() }
    }

    /// Counts the paragraph, if it is in a list.
    pub fn next_label(&mut self, paragraph: &'a Element, styles: &Styles<'a>) -> Option<Label> {
        let properties = styles.of_paragraph(paragraph);
        let numbering = || properties.iter().filter_map(|set| set.child("numPr"));
        let list = self.lists.get_mut(numbering().find_map(|set| set.value("numId"))?)?;
        let of_style = || {
            list.levels.iter().position(|level| level.style.is_some() && level.style == style_of(paragraph))
        };
        let index = numbering()
            .find_map(|set| set.number("ilvl"))
            .map(|index| index as usize)
            .or_else(of_style)
            .unwrap_or(0);
        let level = *list.levels.get(index)?;

        let counts = self.counts.entry(list.definition).or_default();
        let previous = if list.restarts.remove(&index) { None } else { counts[index] };
        for (other, (count, Level { start, never_restarts, .. })) in
            counts.iter_mut().zip(list.levels).enumerate()
        {
            if other < index {
                count.get_or_insert(start);
            } else if !never_restarts {
                *count = None;
            }
        }
        counts[index] = Some(previous.map_or(level.start, |count| count.saturating_add(1)));

        let mut text = if level.format == "bullet" { String::new() } else { level.pattern.to_owned() };
        for (place, (count, counted)) in (1..).zip(counts.iter().zip(list.levels)) {
            let format = if level.is_legal { "decimal" } else { counted.format };
            text = text.replace(&format!("%{place}"), &formatted(format, count.unwrap_or(counted.start)));
        }
        Some(Label { level: index, text })
    }
}

impl<'a> Level<'a> {
    fn new(level: &'a Element) -> Self {
        Self {
            start: level.number("start").unwrap_or(0),
            format: level.value("numFmt").unwrap_or_default(),
            pattern: level.value("lvlText").filter(|text| text.len() <= LONGEST_PATTERN).unwrap_or_default(),
            is_legal: level.toggle("isLgl") == Some(true),
            never_restarts: level.number("lvlRestart") == Some(0),
            style: level.value("pStyle"),
        }
    }
}

fn levels(definition: &Element) -> [Level<'_>; LEVELS] {
    let mut levels = [Level::default(); LEVELS];
    by_level(definition, "lvl").for_each(|(index, level)| levels[index] = Level::new(level));
    levels
}

fn by_level<'a>(parent: &'a Element, name: &'a str) -> impl Iterator<Item = (usize, &'a Element)> {
    let indexed = parent.all(name).filter_map(|child| Some((child.attribute("ilvl")?.parse().ok()?, child)));
    indexed.filter(|(index, _)| *index < LEVELS)
}

pub fn formatted(format: &str, number: u32) -> String {
    match format {
        "none" | "bullet" => String::new(),
        "decimalZero" => format!("{number:02}"),
        // After z come aa, bb and so on.
        "lowerLetter" | "upperLetter" if (1..=780).contains(&number) => {
            let style = if format == "lowerLetter" { "a" } else { "A" };
            numeral(style, (number - 1) % 26 + 1).repeat(number.div_ceil(26) as usize)
        }
        "lowerRoman" => numeral("i", number),
        "upperRoman" => numeral("I", number),
        "chineseCounting" | "chineseCountingThousand" | "japaneseCounting" | "taiwaneseCountingThousand"
            if (1..100).contains(&number) =>
        {
            let digit =
                |digit: u32| ["", "一", "二", "三", "四", "五", "六", "七", "八", "九"][digit as usize];
            match (number / 10, digit(number % 10)) {
                (0, ones) => ones.to_owned(),
                (1, ones) => format!("十{ones}"),
                (tens, ones) => format!("{}十{ones}", digit(tens)),
            }
        }
        _ => number.to_string(),
    }
}

//! A word processor's paragraphs, headings and lists, written as Markdown.

use std::mem::take;

use super::marks::{self, Marks};
use crate::text::single_spaced;

/// The text of a paragraph, in runs that are each marked in one way.
pub type Runs = Vec<(Marks, String)>;

#[derive(Default)]
pub struct Prose {
    markdown: String,
    /// The level of each open list item, and the column at which its text starts.
    open_items: Vec<(usize, usize)>,
    /// Notes and text boxes. They follow their paragraph, or its whole list, since they would end that.
    asides: String,
}

impl Prose {
    pub fn paragraph(&mut self, runs: &Runs) {
        self.block(&inline(runs));
    }

    pub fn heading(&mut self, level: usize, runs: &Runs) {
        let text = single_spaced(&inline(runs));
        if !text.is_empty() {
            self.block(&format!("{} {text}", "#".repeat(level.clamp(1, 6))));
        }
    }

    /// `label` is such as "3." or "(a)", and is empty for a bullet.
    pub fn item(&mut self, level: usize, label: &str, runs: &Runs) {
        let text = inline(runs);
        if text.is_empty() {
            return;
        }
        self.open_items.retain(|(open, _)| *open < level);
        let indent = self.open_items.last().map_or(0, |(_, column)| *column);
        let is_markdown = label.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u16>().is_ok());
        let (bullet, text) = match is_markdown {
            true => (label, text),
            false => ("-", marks::paragraph(&format!("{} {text}", marks::escaped(label)))),
        };
        self.open_items.push((level, indent + bullet.len() + 1));
        self.markdown += &format!("{}{bullet} {text}\n\n", " ".repeat(indent));
    }

    /// Adds Markdown as it is.
    pub fn block(&mut self, markdown: &str) {
        if markdown.trim().is_empty() {
            return;
        }
        self.open_items.clear();
        let (block, asides) = (markdown.trim_end().to_owned() + "\n\n", take(&mut self.asides));
        // What is still waiting belongs under the heading before this one.
        self.markdown += &if markdown.starts_with('#') { asides + &block } else { block + &asides };
    }

    pub fn aside(&mut self, markdown: &str) {
        if !markdown.trim().is_empty() {
            self.asides += &format!("{}\n\n", markdown.trim());
        }
    }

    pub fn comment(&mut self, markdown: &str) {
        self.aside(&marks::comment(markdown));
    }

    pub fn finish(self) -> String {
        self.markdown + &self.asides
    }
}

fn inline(runs: &Runs) -> String {
    marks::paragraph(&marks::markdown(runs).replace('\t', " ").replace('\u{AD}', ""))
}

/// Headers and footers stand once each, before the first heading, since they belong under none.
pub fn with_margins(mut margins: Vec<String>, body: &str) -> String {
    margins.retain(|text| text.contains(char::is_alphabetic));
    margins.sort_unstable();
    margins.dedup();
    margins.concat() + body
}

/// Without a heading of its own, a slide would fall under the title of the one before it.
pub fn slide(title: &str, is_hidden: bool, content: &str, notes: &str) -> String {
    let title = single_spaced(title);
    if title.is_empty() && content.is_empty() && notes.is_empty() {
        return String::new();
    }
    let title = if title.is_empty() { "Untitled slide" } else { &title };
    let hidden = if is_hidden { " (hidden slide)" } else { "" };
    let notes = if notes.is_empty() { String::new() } else { format!("## Notes\n\n{notes}") };
    format!("# {title}{hidden}\n\n{content}{notes}")
}

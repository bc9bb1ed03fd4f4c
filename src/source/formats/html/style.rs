//! What a page's style sheets strike out, as those of Google Docs' exports and of shops' old prices do.

use std::collections::HashMap;
use std::sync::LazyLock;

use dom_query::{Document, Matcher};
use regex::Regex;

use super::pattern;

/// Tailwind's and Bootstrap's, whose sheets are in other files.
const STRIKING_CLASSES: &str =
    ".line-through, .text-decoration-line-through { text-decoration: line-through }";

static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)/\*.*?\*/"));
static DECORATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?:^|[;\s])text-decoration(?:-line)?\s*:([^;]*)"));
/// The rules within these hold on every screen. Those for print or for one width hold only at times.
static ALWAYS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^@(?:layer\b.*|media\s+(?:[a-z]+\s*,\s*)*(?:only\s+)?(?:screen|all)(?:\s*,.*)?)$")
});
/// One id, one class or the like, or one element's name.
static SELECTOR_PART: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[[^\]]*\]|[#.:]?[\w-]+"));

/// Of the declarations for an element the greatest wins: by `!important`, by being its own, and then by how many ids,
/// classes and names its selector has.
type Precedence = (bool, bool, [usize; 3]);

/// Gives each element that is struck the attribute `data-struck`.
pub fn mark_strikes(page: &Document) {
    let own_sheets = page.select("style:not([media=print])").text();
    let sheets = format!("{STRIKING_CLASSES}{}", COMMENT.replace_all(&own_sheets, ""));
    let mut winners = HashMap::new();
    let mut declare = |node: dom_query::NodeRef, value: &str, is_own: bool, specificity: [usize; 3]| {
        let value = value.to_ascii_lowercase();
        let precedence: Precedence = (value.contains("!important"), is_own, specificity);
        if winners.get(&node.id).is_none_or(|(best, _)| *best <= precedence) {
            winners.insert(node.id, (precedence, value.contains("line-through")));
        }
    };
    // Most sheets strike nothing, and their other decorations then need not be matched.
    let has_strikes = own_sheets.to_ascii_lowercase().contains("line-through");
    for (selectors, declarations) in plain_rules(if has_strikes { &sheets } else { STRIKING_CLASSES }) {
        let Some(value) = decoration(declarations) else { continue };
        // A comma within brackets parts no selectors.
        let is_list = !selectors.contains(['(', '[']);
        for selector in selectors.split(|c| c == ',' && is_list) {
            let Ok(matcher) = Matcher::new(selector.trim()) else { continue };
            page.select_matcher(&matcher)
                .nodes()
                .iter()
                .for_each(|node| declare(*node, value, false, specificity(selector)));
        }
    }
    for node in page.select("[style]").nodes() {
        decoration(&node.attr("style").unwrap_or_default())
            .inspect(|value| declare(*node, value, true, [0; 3]));
    }
    for (id, _) in winners.iter().filter(|(_, (_, is_struck))| *is_struck) {
        page.tree.get(id).inspect(|node| node.set_attr("data-struck", ""));
    }
}

fn decoration(declarations: &str) -> Option<&str> {
    Some(DECORATION.captures_iter(declarations).last()?.get(1)?.as_str())
}

fn specificity(selector: &str) -> [usize; 3] {
    let mut counts = [0; 3];
    for part in SELECTOR_PART.find_iter(selector) {
        counts[match part.as_str().as_bytes()[0] {
            b'#' => 0,
            b'.' | b'[' | b':' => 1,
            _ => 2,
        }] += 1;
    }
    counts
}

/// Each list of selectors with its declarations.
fn plain_rules(sheet: &str) -> Vec<(&str, &str)> {
    let (mut rules, mut open, mut start) = (Vec::new(), Vec::<(&str, bool)>::new(), 0);
    for (at, brace) in sheet.match_indices(['{', '}']) {
        let text = &sheet[std::mem::replace(&mut start, at + 1)..at];
        if brace == "{" {
            // A statement such as `@import` may stand before the selector.
            let head = text.rsplit(';').next().unwrap_or(text).trim();
            let holds = open.last().is_none_or(|(outer, holds)| *holds && ALWAYS.is_match(outer));
            open.push((head, holds));
        } else if let Some((head, true)) = open.pop() {
            rules.push((head, text));
        }
    }
    rules
}

//! What a page's own style sheets strike out, as those of Google Docs' exports and of shops' old prices do.

use dom_query::{Document, Matcher, NodeRef};
use regex::Regex;

/// Gives the struck elements a `style` that says so. Of two rules the later one wins, whatever their specificity.
pub fn inline_strikes(page: &Document) {
    let sheets = page.select("style:not([media=print])").text();
    if !sheets.contains("line-through") {
        return;
    }
    let pattern = |pattern| Regex::new(pattern).expect("the pattern is valid");
    let decoration = pattern(r"(?:^|[;\s])text-decoration(?:-line)?\s*:([^;]*)");
    let sheets = pattern(r"(?s)/\*.*?\*/").replace_all(&sheets, "");
    let mut struck: Vec<NodeRef> = Vec::new();
    for (selector, declarations) in plain_rules(&sheets) {
        let Some(value) = decoration.captures_iter(declarations).last() else { continue };
        let Ok(matcher) = Matcher::new(selector) else { continue };
        struck.retain(|node| !node.is_match(&matcher));
        if value[1].contains("line-through") {
            struck.extend(page.select_matcher(&matcher).nodes());
        }
    }
    for node in struck {
        let own = node.attr("style").unwrap_or_default();
        if !decoration.is_match(&own) {
            node.set_attr("style", &format!("{own};text-decoration:line-through"));
        }
    }
}

/// Each selector with its declarations. Nested rules, such as those under `@media`, hold only at times.
fn plain_rules(sheet: &str) -> Vec<(&str, &str)> {
    let (mut rules, mut depth, mut start) = (Vec::new(), 0_usize, 0);
    for (at, brace) in sheet.match_indices(['{', '}']) {
        depth = if brace == "{" { depth + 1 } else { depth.saturating_sub(1) };
        if depth == 0 {
            let rule = sheet[start..at].split_once('{').filter(|(_, body)| !body.contains('{'));
            // A statement such as `@import` may stand before the selector.
            rules.extend(rule.map(|(head, body)| (head.rsplit(';').next().unwrap_or(head).trim(), body)));
            start = at + 1;
        }
    }
    rules
}

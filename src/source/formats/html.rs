//! The main content of a web page, as Markdown.

use dom_smoothie::Readability;
use htmd::HtmlToMarkdown;
use regex::Regex;

use super::broken;
use crate::source::{Reason, Skip};

/// Browsers flatten what is nested deeper than this.
const DEEPEST_NESTING: usize = 512;
const NEVER_CONTENT: &str =
    "script, style, noscript, template, svg, nav, [role=navigation], body > footer, main[hidden]";

pub fn markdown(html: &str) -> Result<String, Skip> {
    let too_deep =
        || Reason::TooLarge.because(format!("nests elements deeper than the limit of {DEEPEST_NESTING}"));
    // Parsing takes the square of the depth, so the worst is refused by a rough count beforehand.
    if rough_depth(html) > 8 * DEEPEST_NESTING {
        return Err(too_deep());
    }
    let mut page = Readability::new(html, None, None).map_err(|error| broken("HTML", error))?;
    if page.doc.root().descendants_it().any(|node| node.ancestors_it(None).nth(DEEPEST_NESTING).is_some()) {
        return Err(too_deep());
    }
    let title = page.get_article_title().trim().to_owned();
    page.doc.select(NEVER_CONTENT).remove();
    // A page that marks its main content knows better than any heuristic.
    let marked = page.doc.select("main, [role=main]").first();
    let content = if marked.text().trim().is_empty() {
        let body = page.doc.select("body").html();
        page.parse().map_or(body, |article| article.content)
    } else {
        marked.html()
    };
    let converter = HtmlToMarkdown::builder().skip_tags(vec!["img"]).build();
    let markdown = converter.convert(&*content).map_err(|error| broken("HTML", error))?;
    let lacks_title = !title.is_empty() && !markdown.lines().any(|line| line.starts_with("# "));
    Ok(if lacks_title { format!("# {title}\n\n{markdown}") } else { markdown })
}

/// The deepest nesting of the common elements that must be closed.
fn rough_depth(html: &str) -> usize {
    let tags = Regex::new(r"(?i-u)<(/?)(?:div|span|section|blockquote|ul|ol|table)[\s>]")
        .expect("the pattern is valid");
    let depths = tags.captures_iter(html).scan(0_usize, |depth, tag| {
        *depth = if tag[1].is_empty() { *depth + 1 } else { depth.saturating_sub(1) };
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

//! The main content of a web page, as Markdown.

use dom_smoothie::Readability;
use htmd::HtmlToMarkdown;
use regex::Regex;

use super::broken;
use crate::source::{Reason, Skip};
use crate::text::single_spaced;

/// Browsers flatten what is nested deeper than this.
const DEEPEST_NESTING: usize = 512;
const NEVER_CONTENT: &str =
    "script, style, noscript, template, svg, nav, [role=navigation], body > footer, main[hidden]";
const HEADINGS: &str = "h1, h2, h3, h4, h5, h6";
/// A table of data, as against one that lays out a page, in which no cell is marked as a header.
const HEADLESS_TABLE: &str = "table:not(:has(th, table, h1, h2, h3, h4, h5, h6, p, ul, ol, pre))";

pub fn markdown(html: &str) -> Result<String, Skip> {
    let too_deep =
        || Reason::TooLarge.because(format!("nests elements deeper than the limit of {DEEPEST_NESTING}"));
    // Parsing takes the square of the depth, so the worst is refused by a rough count beforehand.
    if rough_depth(html) > 8 * DEEPEST_NESTING {
        return Err(too_deep());
    }
    // XHTML closes these in the opening tag, and to an HTML parser they would swallow the page.
    let self_closed =
        Regex::new(r"(?i)<(?:title|script|style|textarea|iframe)\b[^<>]*/>").expect("the pattern is valid");
    let html = self_closed.replace_all(html, "");
    let mut page = Readability::new(&*html, None, None).map_err(|error| broken("HTML", error))?;
    // Old pages open this on every line and never close it.
    page.doc.select("body").strip_elements(&["font"]);
    if page.doc.root().descendants_it().any(|node| node.ancestors_it(None).nth(DEEPEST_NESTING).is_some()) {
        return Err(too_deep());
    }
    let title = page.get_article_title().trim().to_owned();
    page.doc.select(NEVER_CONTENT).remove();
    page.doc.select(HEADLESS_TABLE).select("tr:first-child > td").rename("th");
    page.doc.select("del, s").after_html(" ");
    let content = main_content(&mut page);
    let converter = HtmlToMarkdown::builder().skip_tags(vec!["img"]).build();
    let markdown = converter.convert(&content).map_err(|error| broken("HTML", error))?;
    let lacks_title = !title.is_empty() && !content.contains("<h1");
    Ok(if lacks_title { format!("# {title}\n\n{markdown}") } else { markdown })
}

fn main_content(page: &mut Readability) -> String {
    // A page that marks its main content knows better than any heuristic.
    let marked = page.doc.select("main, [role=main]").first();
    if !marked.text().trim().is_empty() {
        return marked.html().to_string();
    }
    // Readability is made for news, which has one story under one headline. In a manual it takes short
    // sections, and ones named "Comments" or "Menu", for clutter. Clutter costs less than a lost section.
    let (body, is_one_story) =
        (page.doc.select("body").html().to_string(), page.doc.select("h1").length() <= 1);
    let subheadings = page.doc.select(HEADINGS).filter(":not(h1):has(+ p, + pre, + table, + dl)");
    let sections: Vec<_> = subheadings.iter().map(|heading| single_spaced(&heading.text())).collect();
    let article = page.parse().ok().filter(|article| {
        let text = single_spaced(&article.text_content);
        is_one_story && sections.iter().all(|heading| text.contains(heading))
    });
    article.map_or(body, |article| article.content.to_string())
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
